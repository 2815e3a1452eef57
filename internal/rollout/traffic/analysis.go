package traffic

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// requeueForMeasurements keeps the analysis running, also while something else holds the ramp.
func requeueForMeasurements(s *state.Snapshot) (result plan.Result) {
	if len(s.Windows()) == 0 {
		return result
	}
	for _, signal := range s.Signals() {
		if s.StepMeasurement(signal).Err == nil {
			result.Add(plan.RequeueBy(s, state.Later(s.NextMeasurementAt(signal), s.MeasurementDeferredUntil)))
		}
	}
	return result
}

// checkAnalysis lets a step end only if every signal has measured it after its end.
func checkAnalysis(s *state.Snapshot) plan.Result {
	if len(s.Windows()) == 0 {
		return plan.Result{}
	}
	const what = "the counts for the analysis"
	if err := s.MeasurementError(); err != nil {
		return plan.HoldUnknown(s, what, err)
	}
	_, end := s.CurrentStep()
	for _, signal := range s.Signals() {
		if !s.StepMeasurement(signal).FreshSince(end) {
			// requeueForMeasurements knows when the reading is due, so there is no need to poll for it.
			return plan.Hold(v1alpha1.HoldUnknown, "Waiting for a fresh reading of %s.", what)
		}
	}
	workflows, policy := s.StepMeasurement(analysis.Workflows).Value, s.Spec.Analysis
	switch since := workflows.RetryingSince; {
	case !since.IsZero() && (end.IsZero() || since.Before(end)):
		return plan.Hold(v1alpha1.HoldAnalysis,
			"The step does not end while workflows that started on %s are stuck on their first workflow task.", s.Target,
		).WithAdvice("See the logs of its pods.").ForBuild(s.Target)
	case policy.HoldOnNoData && workflows.Counts.Target.Started < policy.MinSample:
		return plan.Hold(v1alpha1.HoldAnalysis,
			"The step does not end until %d workflows have started on %s, because analysis.onNoData is Hold.",
			policy.MinSample, s.Target)
	}
	return plan.Result{}
}

// checkSearchableQueues refuses a ramp in which the analysis would miss the stuck workflows of a queue.
func checkSearchableQueues(s *state.Snapshot, next state.Route) plan.Result {
	if s.Spec.Analysis == nil || next.Share == state.All && s.TargetShare() == 0 {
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
