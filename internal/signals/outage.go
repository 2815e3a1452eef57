package signals

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/temporal"
)

// previousFailsAlike is for a target that does worse than the previous version did before the promotion. An outage that
// began since then looks the same. It reports whether a workflow that still runs on the previous version, or has failed
// there since, has the target's most common error.
func (r *Reader) previousFailsAlike(ctx context.Context, m analysis.Measurement) bool {
	cause := analysis.Commonest(m.Failures, false)
	if cause == nil {
		return false
	}
	alike := func(f analysis.Failure) bool { return cause.Error == "" || analysis.Alike(f, *cause) }
	// A workflow that is slow or times out has no error, so any failure may have the same cause. One is then not enough.
	needed := 1
	if cause.Error == "" {
		needed = 3
	}
	previous := r.Deployment.WorkerVersion(r.Current)
	for _, w := range r.List(ctx, r.On(r.Current)+" AND "+IsRunning, SampleSize) {
		task := r.InspectTask(ctx, w)
		activityAlike := func(a temporal.PendingActivity) bool {
			return a.Failures > 0 && a.RanOn != r.Deployment.WorkerVersion(r.Target) && !r.Ignores(a) &&
				alike(ActivityFailureOf(w, a))
		}
		// An auto-upgrade workflow is listed under the previous version until the target has completed a task of it.
		if task.RoutedTo == previous &&
			(task.Retried && alike(FailureOf(w, task.Error)) || slices.ContainsFunc(task.Activities, activityAlike)) {
			needed--
		}
		if needed == 0 {
			return true
		}
	}
	failedSince := r.On(r.Current) + " AND " + IsFailed + " AND CloseTime >= " + temporal.QuoteTime(r.Since.Time)
	return slices.ContainsFunc(r.List(ctx, failedSince, SampleSize), func(w *Workflow) bool {
		if alike(FailureOf(w, r.LastFailure(ctx, w).Error)) {
			needed--
		}
		return needed == 0
	})
}
