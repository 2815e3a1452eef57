package signals

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// The end-to-end tests send these queries to a real server. This test pins which workflows each one selects.
func TestQuerySelectsOneVersionInOneWindow(t *testing.T) {
	const (
		onV1  = "TemporalWorkerDeploymentVersion = 'shop/orders:v1'"
		onV2  = "TemporalWorkerDeploymentVersion = 'shop/orders:v2'"
		since = " AND StartTime >= '2026-01-05T12:00:00Z'"
		until = " AND StartTime < '2026-01-05T12:01:00Z'"
	)
	start := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	ended := func(q *analysis.Query) { q.Until = start.Add(time.Minute) }
	promoted := func(q *analysis.Query) { q.Promoted, q.Policy.AfterPromotion = true, time.Hour }
	for name, c := range map[string]struct {
		build  state.BuildID
		change func(*analysis.Query)
		want   string
	}{
		"the running step": {"v2", func(*analysis.Query) {}, onV2 + since},
		"an earlier step":  {"v2", ended, onV2 + since + until + " AND TemporalWorkflowVersioningBehavior = 'Pinned'"},
		"unversioned workers": {
			"", ended, `TemporalWorkerDeploymentVersion IS NULL AND TaskQueue IN ('it\'s')` + since + until,
		},
		"ignored types": {
			"v2", func(q *analysis.Query) { q.Policy.IgnoredTypes = []string{"A", "B"} },
			onV2 + " AND WorkflowType NOT IN ('A', 'B')" + since,
		},
		"the target after the promotion": {"v2", promoted, onV2 + since},
		"the previous version after the promotion": {
			"v1", promoted, onV1 + " AND StartTime >= '2026-01-05T11:00:00Z' AND StartTime < '2026-01-05T12:00:00Z'",
		},
	} {
		r := Reader{
			Deployment: temporal.Deployment{Name: "shop/orders"},
			Query:      analysis.Query{Target: "v2", Current: "v1", Queues: []string{"it's"}},
		}
		r.Since.Time = start
		if c.change(&r.Query); r.StartedOn(c.build) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, r.StartedOn(c.build), c.want)
		}
	}
}
