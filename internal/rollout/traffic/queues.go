package traffic

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// maxDroppedQueues limits the cost of an idle check, which reads each dropped queue.
const maxDroppedQueues = 20

// compareQueues returns the current version's queues that the target does not poll. skipCheck is set if the only
// difference is in queues that are ignored or named after pods. Temporal would wait for those for ever.
func compareQueues(s *state.Snapshot) (missing []state.Queue, skipCheck bool) {
	polled, current := s.TargetVersion().Queues(), s.Current()
	if current == nil || len(polled) == 0 || !current.Details.Known() {
		return nil, false
	}
	missing = state.Without(current.SharedQueues(), polled)
	hasOwnQueues := current.HasPodQueues() || slices.ContainsFunc(current.Details.Value.Queues, current.Ignores)
	return missing, len(missing) == 0 && hasOwnQueues
}

// checkMissingQueues gives a new version time to register all the queues that the current version has.
func checkMissingQueues(s *state.Snapshot, missing []state.Queue) plan.Result {
	switch current := s.Current(); {
	case current == nil || len(s.TargetVersion().Queues()) == 0:
	case !current.Details.Known():
		return plan.HoldUnknown(s, fmt.Sprintf("the task queues of %s", current.Build), current.Details.Err)
	case len(missing) > 0 && stillRegistering(s):
		return holdWhileRegistering(s, "Version %s does not poll %s yet, as %s does.",
			s.Target, state.ListQueues(missing), current.Build)
	}
	return plan.Result{}
}

// stillRegistering reports whether more queues of the target may still appear.
func stillRegistering(s *state.Snapshot) bool {
	return s.Now.Before(s.TargetVersion().Registration.Value.Created.Add(state.RegistrationTime))
}

func holdWhileRegistering(s *state.Snapshot, format string, args ...any) plan.Result {
	created := s.TargetVersion().Registration.Value.Created
	return plan.Merge(
		plan.Hold(v1alpha1.HoldPollers, format, args...).ForBuild(s.Target),
		plan.RequeueWithBackoff(s, created),
		plan.RequeueIfFuture(s, created.Add(state.RegistrationTime)),
	)
}

func checkQueueConflicts(s *state.Snapshot) plan.Result {
	conflicts, owners := s.QueueConflicts()
	if len(conflicts) == 0 {
		return plan.Result{}
	}
	return plan.Hold(v1alpha1.HoldTaskQueueConflict,
		"Version %s polls %s, which Temporal routes to %s. The version gets no more traffic while that is so.",
		s.Destination().Build, state.ListQueues(conflicts), state.DescribeOwners(owners),
	).WithAdvice("Give each worker deployment its own queues, or promote the version to take the queue over.")
}

func checkQueueMismatch(s *state.Snapshot) plan.Result {
	if !s.SharesNoQueue() {
		return plan.Result{}
	}
	current := s.Current()
	return plan.Hold(v1alpha1.HoldTaskQueueMismatch,
		"Version %s polls %s, and none of the queues of %s: %s. The analysis could not judge it.",
		s.Target, state.ListQueues(s.TargetVersion().Queues()), current.Build, state.ListQueues(current.SharedQueues()),
	).WithAdvice("Correct the queue's name, or promote the version if the change is intended.")
}

// droppedQueues returns the queues of earlier versions that the target does not poll. They are kept in the target's
// record, because tasks can wait on them long after those versions are deleted.
func droppedQueues(s *state.Snapshot) []state.Queue {
	target, before := s.TargetVersion(), s.Current()
	// If the target has only just become current, the records still show which version it replaced.
	wasCurrent := slices.IndexFunc(s.Versions, func(v *state.Version) bool { return v.Record.Current })
	if before == target && wasCurrent >= 0 {
		before = s.Versions[wasCurrent]
	}
	if before == nil || before == target || !before.Details.Known() || len(target.Queues()) == 0 {
		return target.Record.DroppedQueues
	}
	earlier := slices.Concat(before.SharedQueues(), state.Without(before.Record.DroppedQueues, before.Queues()))
	dropped := slices.DeleteFunc(state.Without(earlier, target.Queues()), target.Ignores)
	return state.SortQueues(dropped[:min(len(dropped), maxDroppedQueues)])
}
