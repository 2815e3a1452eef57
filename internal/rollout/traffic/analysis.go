package traffic

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// requeueForMeasurements keeps the analysis running, also while something else holds the ramp.
func requeueForMeasurements(s *state.Snapshot) plan.Result {
	if len(s.Windows()) == 0 || s.StepMeasurement(analysis.Workflows).Err != nil {
		return plan.Result{}
	}
	return plan.RequeueBy(s, state.Later(s.NextMeasurementAt(), s.MeasurementDeferredUntil))
}

// heartbeatWait is how long after its start a step waits for heartbeats. They come once a minute, and one from the
// current version must follow one from the target.
const heartbeatWait = 150 * time.Second

// checkAnalysis lets a step end only if every signal has measured it up to its end.
func checkAnalysis(s *state.Snapshot) plan.Result {
	if len(s.Windows()) == 0 {
		return plan.Result{}
	}
	start, end := s.AnalysedStep()
	if result := checkMeasured(s, end); len(result.Holds) > 0 {
		return result
	}
	workflows, policy := s.StepMeasurement(analysis.Workflows).Value, s.AnalysisPolicy()
	enough, expected := policy.HasData(workflows), false
	if workflows.Counts.Target.Started+workflows.Counts.Current.Started == 0 {
		for _, signal := range s.Signals() {
			m := s.StepMeasurement(signal).Value
			enough, expected = enough || policy.HasData(m), expected || m.Expected
		}
	}
	waitUntil := start.Add(heartbeatWait)
	switch since := workflows.RetryingSince; {
	case !since.IsZero() && (end.IsZero() || since.Before(end)):
		return plan.Hold(v1alpha1.HoldAnalysis,
			"The analysis goes on while workflows that started on %s are stuck on their first workflow task.", s.Target,
		).WithAdvice("See the logs of its pods.").ForBuild(s.Target)
	case expected && !end.IsZero() && s.Now.Before(waitUntil):
		return plan.Merge(plan.RequeueIfFuture(s, waitUntil), plan.Hold(v1alpha1.HoldAnalysis,
			"No workflow has started on either version, so the analysis waits up to %s for the workers' heartbeats.",
			state.FormatDuration(heartbeatWait)))
	case policy.HoldOnNoData && s.Verifying() &&
		workflows.Counts.Target.Started > 0 && workflows.Counts.Current.Started == 0:
		return plan.Hold(v1alpha1.HoldAnalysis,
			"Version %s has no recent workflows to compare with, and analysis.onNoData is Hold.", s.Baseline(),
		).WithAdvice("To accept the version, run: %s", s.RollcallCommand(v1alpha1.VerbPromote))
	case policy.HoldOnNoData && !enough:
		return plan.Hold(v1alpha1.HoldAnalysis,
			"The analysis goes on until %d workflows have started on %s, or its heartbeats show enough tasks, "+
				"because analysis.onNoData is Hold.", policy.MinSample, s.Target)
	}
	return plan.Result{}
}

// checkMeasured holds until the workflows have been counted after end. The other signals lag behind anyway, so their
// last regular measurement is enough.
func checkMeasured(s *state.Snapshot, end time.Time) plan.Result {
	const what = "the counts for the analysis"
	if err := s.MeasurementError(); err != nil {
		return plan.HoldUnknown(s, what, err)
	}
	stale := func(signal analysis.Signal) bool {
		return !s.StepMeasurement(signal).FreshSince(end.Add(-analysis.LongestInterval))
	}
	if !s.StepMeasurement(analysis.Workflows).FreshSince(end) || slices.ContainsFunc(s.Signals(), stale) {
		// requeueForMeasurements knows when the reading is due, so there is no need to poll for it.
		return plan.Hold(v1alpha1.HoldUnknown, "Waiting for a fresh reading of %s.", what)
	}
	return plan.Result{}
}

// checkSearchableQueues refuses a rollout in which the analysis would miss the stuck workflows of a queue.
func checkSearchableQueues(s *state.Snapshot, next state.Route) plan.Result {
	ramps := next.Share < state.All || s.TargetShare() > 0
	if s.Spec.Analysis == nil || !ramps && s.TargetVersion().Record.Replaces == "" {
		return plan.Result{}
	}
	names := slices.DeleteFunc(s.TargetVersion().WorkflowQueues(), state.Searchable)
	if len(names) == 0 {
		return plan.Result{}
	}
	return plan.Hold(v1alpha1.HoldInvalidSpec,
		"spec.rollout.analysis cannot find stuck workflows on the task queue %.200q: its name %s.",
		names[0], state.NotSearchable,
	).WithAdvice("Rename the queue, or add it to spec.workerOptions.ignoreTaskQueues.")
}
