package workflows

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
		onV2  = "TemporalWorkerDeploymentVersion = 'shop/orders:v2'"
		since = " AND StartTime >= '2026-01-05T12:00:00Z'"
		until = " AND StartTime < '2026-01-05T12:01:00Z'"
	)
	start := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	ended := func(q *analysis.Query) { q.Until = start.Add(time.Minute) }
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
			onV2 + since + " AND WorkflowType NOT IN ('A', 'B')",
		},
	} {
		m := measuring{deployment: temporal.Deployment{Name: "shop/orders"}, query: analysis.Query{Queues: []string{"it's"}}}
		m.query.Since.Time = start
		if c.change(&m.query); m.selectOn(c.build) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, m.selectOn(c.build), c.want)
		}
	}
}
