package observe

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
)

// countsOnly is a provider that sets nothing but its counts.
type countsOnly struct{}

func (countsOnly) Measure(context.Context, analysis.Query) (m analysis.Measurement, _ *state.Error) {
	m.Counts.Target, m.Counts.Current = analysis.Counts{Started: 100, Bad: 15}, analysis.Counts{Started: 300}
	return m, nil
}

func TestProviderNeedsToSetOnlyItsCounts(t *testing.T) {
	began, policy := time.Now(), analysis.Policy{Tolerance: 0.02, Ceiling: 1}
	got := measureWindow(t.Context(), countsOnly{}, analysis.Query{Window: analysis.Window{Share: 25}})
	if !got.FreshSince(began) || got.Value.Share != 25 || policy.Judge(got.Value.Counts) != analysis.WorseThanCurrent {
		t.Errorf("got %+v", got)
	}
}
