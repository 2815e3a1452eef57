package traffic

import (
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// checkApproval holds a step until a person approves it. A promotion passes only a step that anybody may approve.
func checkApproval(s *state.Snapshot, promoted bool) (hold plan.Result) {
	const waits = "Version %s gets %g%% of new workflows, and needs the approval of %s."
	switch due := s.DueApproval(); {
	case due != nil:
		hold = plan.Hold(v1alpha1.HoldApproval, waits, s.Target, s.TargetShare(), state.DescribeApprovers(due.Groups))
		hold.Holds[0].Approval = &v1alpha1.Approval{Groups: due.Groups}
		if !s.NamesVerified {
			hold.Holds[0].Message += " That cannot be enforced, because the admission policy rollcall-requester is not " +
				"installed, or the controller may not read it."
		}
	case s.StepNeedsApproval() && !promoted && !s.RollingBack():
		hold = plan.Hold(v1alpha1.HoldApproval, waits, s.Target, s.TargetShare(), state.DescribeApprovers(nil))
	}
	return hold
}
