package traffic

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// checkConnection is for a routing that could not be read.
func checkConnection(s *state.Snapshot) plan.Result {
	if err := s.Routing.Err; err.Missing() {
		return plan.Hold(v1alpha1.HoldConnection, "%v.", err).ForObject(s.CauseOfRoutingError())
	}
	return plan.HoldUnknown(s, "the routing from Temporal", s.Routing.Err).ForObject(s.CauseOfRoutingError())
}

// checkCanStart holds a target whose Deployments cannot be created.
func checkCanStart(s *state.Snapshot) plan.Result {
	if err := s.TargetVersion().TemplateErr; err != nil {
		return plan.Hold(v1alpha1.HoldInvalidSpec, "The API server refuses the pod template: %v.", err)
	}
	if !s.TargetOverVersionLimit() {
		return plan.Result{}
	}
	return plan.Hold(v1alpha1.HoldVersionLimit,
		"Version %s is not started, because %d versions still have work or pods, which is the limit.",
		s.Target, s.Settings.VersionLimit,
	).WithAdvice("Let old workflows end, or shorten sunset.scaledownDelay.")
}

// checkRecord holds a target whose record could not be parsed, because that record may have withdrawn it.
func checkRecord(s *state.Snapshot) plan.Result {
	target := s.TargetVersion()
	if target.Record.Unreadable == "" {
		return plan.Result{}
	}
	return plan.Hold(v1alpha1.HoldRecordUnreadable, "%s", target.DescribeUnreadableRecord()).
		WithAdvice("If the version is good, retry its rollout.")
}

func checkPause(s *state.Snapshot) plan.Result {
	if !s.TargetVersion().Record.Steering.Paused {
		return plan.Result{}
	}
	return plan.Hold(v1alpha1.HoldPaused, "The rollout of %s is paused.", s.Target)
}

// CheckDependencies returns a hold for each dependency that is not ready.
func CheckDependencies(s *state.Snapshot) (result plan.Result) {
	for _, dependency := range s.NotReadyDependencies() {
		result.Add(plan.Hold(v1alpha1.HoldDependency, "%s", dependency.Readiness.Message).ForObject(dependency.Object))
	}
	return result
}

// finishedJobs returns the Jobs that have completed for the target. A Job is removed from the list only when it runs
// again, or when the spec no longer names it.
func finishedJobs(s *state.Snapshot) []string {
	var finished []string
	recorded := s.TargetVersion().Record.FinishedJobs
	for _, dependency := range s.Dependencies {
		if dependency.Finished || !dependency.Seen && slices.Contains(recorded, dependency.Key) {
			finished = append(finished, dependency.Key)
		}
	}
	slices.Sort(finished)
	return slices.Compact(finished)
}
