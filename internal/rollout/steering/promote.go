package steering

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/state"
)

// promote ends the current step, or the analysis after the promotion. It also allows the version to take task queues
// from other worker deployments.
func promote(s *state.Snapshot, r Request) (Decision, error) {
	record, target := targetRecord(s), s.TargetVersion()
	if r.Step != nil && *r.Step != s.TargetShare() {
		return refuse("the request is for the step of %g%%, and %s is not at that step", *r.Step, s.Target)
	}
	if s.Verifying() || target.Record.ReportedVerdict != nil && !target.Withdrawn() && !s.RollingOut() {
		message := fmt.Sprintf("Version %s is accepted, and its analysis has ended.", s.Target)
		return Decision{Record: record, AcceptsVersion: true, message: message}, nil
	}
	conflicts, owners := s.QueueConflicts()
	record.TakesQueuesFrom = slices.Concat(record.TakesQueuesFrom, owners)
	waitsForPerson := s.Spec.Manual() || len(conflicts) > 0 || s.SharesNoQueue() || record.Steering.Paused

	switch err := cmp.Or(requireRollout(s), requireOurRouting(s)); {
	case len(conflicts) > 0 && target.Withdrawn():
		// It is a rollback that waits for the queues. The target stays withdrawn.
		return accept(record, "Version %s may take %s over.", s.Destination().Build, state.ListQueues(conflicts))
	case err != nil:
		return Decision{}, err
	case gateFailed(s):
		return refuse(`the gate of %s has failed; "rollcall retry" runs it again`, s.Target)
	case !r.Full && s.TargetShare() == 0 && !waitsForPerson:
		return refuse(
			`no step of %s has begun; "rollcall why" says what it waits for, and --full skips the steps ahead`, s.Target)
	}
	approvals, err := approve(s, r)
	if err != nil {
		return Decision{}, err
	}
	record.Approvals = approvals
	record.Steering = state.Steering{Promotion: &state.Promotion{From: s.TargetShare(), Full: r.Full}}
	promoted := target.Record
	promoted.SteeringRecord = record
	return accept(record, "Promoted. As soon as its workers, gate and dependencies allow, Rollcall will %s.",
		s.WithTargetRecord(promoted).NextRoute())
}

// approve returns the required approvals, with that of the present step given.
func approve(s *state.Snapshot, r Request) ([]state.RequiredApproval, error) {
	all, due := s.RequiredApprovals(), s.DueApproval()
	switch {
	case due == nil:
		return all, nil
	case !slices.Contains(due.Groups, r.Group):
		return nil, fmt.Errorf("only %s may approve the step of %g%%", state.DescribeApprovers(due.Groups), due.Share)
	case r.Step == nil:
		return nil, fmt.Errorf("this approval must name its step, with step=%g", s.TargetShare())
	}
	all[slices.IndexFunc(all, func(a state.RequiredApproval) bool { return a.Share == due.Share })].Approved = true
	return all, nil
}
