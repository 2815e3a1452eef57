package traffic

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

func checkStep(s *state.Snapshot) plan.Result {
	i, end := s.CurrentStep()
	if !s.Now.Before(end) {
		return plan.Result{}
	}
	return plan.Merge(
		plan.Hold(v1alpha1.HoldStep, "Version %s gets %g%% of new workflows: step %d of %d, which lasts %s.%s",
			s.Target, s.TargetShare(), i+1, len(s.Spec.Steps), state.FormatDuration(s.Spec.Steps[i].Pause), nexusNote(s)),
		plan.RequeueIfFuture(s, end),
	)
}

// progressWait returns since when the rollout has made no progress. It is zero while the deadline does not run. The
// time starts again with each generation of the spec, and after each intended wait.
func progressWait(s *state.Snapshot, d Decision) state.Wait {
	if !deadlineRuns(s, d) {
		return state.Wait{}
	}
	if wait := s.TargetVersion().Record.Wait; wait.Generation == s.Spec.Generation && !wait.Since.IsZero() {
		return wait
	}
	return state.Wait{Since: state.MicroTime(s.Now), Generation: s.Spec.Generation}
}

func deadlineRuns(s *state.Snapshot, d Decision) bool {
	stopsDeadline := func(hold v1alpha1.Hold) bool { return RuleOf(hold).StopsDeadline || RuleOf(hold).Stalls }
	switch target := s.TargetVersion(); {
	case d.Complete:
		return len(s.NotReadyDependencies()) > 0
	case slices.ContainsFunc(d.Holds, stopsDeadline):
		return false
	case !s.Routing.Known() && !d.Held(v1alpha1.HoldConnection):
		// An outage does not stop a running deadline. It starts none for a rollout that was complete, or that was
		// waiting for a person.
		waitedForPerson := target.Record.Steering.Paused || target.Withdrawn() || s.Spec.Manual() && target.HasRevision ||
			slices.ContainsFunc(s.StoredStatus.Holds,
				func(hold v1alpha1.Hold) bool { return hold.Type == v1alpha1.HoldApproval })
		return target.Record.Wait != state.Wait{} || !target.Record.Current && !waitedForPerson
	}
	return true
}
