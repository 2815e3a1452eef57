package heartbeats

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

type activityProvider struct{ history }

func (p *activityProvider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	m := p.measure(ctx, r, state.Activity, r.Share.Fraction())
	m.BadMeans = "activity tasks failed"
	if r.Fails(m) {
		explain(ctx, r, &m)
	}
	return m
}

// explain looks for the activities that fail on the target, because heartbeats have neither types nor errors. It
// excuses the target if they fail on purpose, or if they belong to the target's own workflows. The signal "activities"
// counts those by workflow, which is more exact.
func explain(ctx context.Context, r *signals.Reader, m *analysis.Measurement) {
	target := r.Deployment.WorkerVersion(r.Target)
	// The workflows can belong to any deployment. Those that wait for a failing activity stay open, so they are common
	// among the open ones.
	query := signals.IsRunning + " AND StartTime < " + temporal.QuoteTime(time.Now().Add(-3*time.Second))
	var ignored, own int
	for _, w := range r.List(ctx, query, 2*signals.SampleSize) {
		found := r.Inspect(ctx, w)
		for _, activity := range signals.FailingActivities(found) {
			switch {
			case activity.RanOn != target:
			case r.Ignores(activity):
				ignored++
			case found.RoutedTo == target && !signals.StartOf(w).Before(r.RoutedSince),
				r.Deployment.IsGate(w.GetExecution().GetWorkflowId()):
				own++
			default:
				m.Failures = append(m.Failures, signals.ActivityFailureOf(w, activity))
			}
		}
	}
	switch {
	case len(m.Failures) > ignored+own:
	case ignored > own, own == 0 && len(r.Policy.IgnoredActivities) > 0:
		m.Excused, m.Note = true, "The failures may be those of spec.health.ignoreActivityTypes."
	case own > 0 || r.Count(ctx, r.StartedOn(r.Target)) > 0:
		m.Excused, m.Note = true, `The failures may be in the target's own workflows, which "activities" counts.`
	}
}
