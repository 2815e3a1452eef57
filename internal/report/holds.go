package report

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/pkg/conditions"
)

const (
	maxHolds      = 20
	maxWorkflowID = 1000
)

// holds returns status.holds. They stay as stored while the conditions of the rollout do.
func (r *reporter) holds(stage stage) []v1alpha1.Hold {
	if stage.unchanged {
		return r.stored.Holds
	}
	holds := r.Plan.Holds
	if r.Plan.Complete {
		holds = traffic.CheckDependencies(r.Snapshot).Holds // These do not hold the traffic any more, but they hold Ready.
	}
	holds = slices.Clone(holds[:min(len(holds), maxHolds)])
	for i := range holds {
		holds[i].Message = conditions.Clean(holds[i].Message, maxMessage)
		holds[i].WorkflowID = conditions.Clean(holds[i].WorkflowID, maxWorkflowID)
	}
	return holds
}

// held returns the stage for a plan with holds. The first hold gives the reason.
func (r *reporter) held(available metav1.Condition) stage {
	s, first := r.Snapshot, r.Plan.Holds[0]
	rule := traffic.RuleOf(first)
	st := stage{complete: metav1.ConditionFalse, reason: rule.Reason, progressing: rule.Progressing}
	if rule.Stalls {
		st.stalled = rule.Reason
	}
	var note string
	switch routing := s.Routing.Value; {
	case s.Spec.Deletion != nil:
		st.message = "This object is being deleted, so its spec will not take effect. "
	case first.Type == v1alpha1.HoldAnalysis && s.Verifying():
		st.reason, st.progressing = v1alpha1.ReasonVerifying, v1alpha1.ReasonVerifying
	case first.Type == v1alpha1.HoldStep, first.Type == v1alpha1.HoldVerifying:
		note = strings.TrimSpace(r.missingQueuesNote())
	case first.Type == v1alpha1.HoldManual && routing.Ramping == s.Target, r.waitsForStepGate():
		st.reason, st.progressing = v1alpha1.ReasonRamping, v1alpha1.ReasonRamping
	case first.Type == v1alpha1.HoldManual, first.Type == v1alpha1.HoldGateInput:
	case routing.Ramping == s.Target && routing.Share > 0:
		note = fmt.Sprintf("The ramp stays at %g%%.", routing.Share)
	case routing.Current != s.Target && routing.Share == 0 && available.Reason == string(v1alpha1.ReasonActivePollers):
		note = fmt.Sprintf("%s still serves all traffic.", routing.Current)
	}
	st.message += traffic.DescribeHolds(s, r.holdsToDescribe(), note)
	return st
}

// waitsForStepGate reports whether the first hold is the gate of a step, which is a normal part of a ramp.
func (r *reporter) waitsForStepGate() bool {
	gate := r.Snapshot.ActiveGate()
	return r.Plan.Holds[0].Type == v1alpha1.HoldGate && gate != nil && gate.Step != 0
}

// holdsToDescribe picks the holds for the message of a condition: those with the same reason as the first. The gate of
// a step is described together with its step.
//
// A withdrawal is shown even behind an invalid spec. The holds after it say what its rollback waits for.
func (r *reporter) holdsToDescribe() (picked []v1alpha1.Hold) {
	first, afterWithdrawal := r.Plan.Holds[0], false
	for _, hold := range r.Plan.Holds {
		if hold.Type == v1alpha1.HoldAborted || hold.Type == v1alpha1.HoldAnalysisFailed ||
			hold.Type == v1alpha1.HoldGateFailed && r.Snapshot.TargetVersion().Withdrawn() {
			afterWithdrawal = first.Type == hold.Type || first.Type == v1alpha1.HoldInvalidSpec
		}
		if afterWithdrawal || hold.Type == v1alpha1.HoldDeleting || hold.Type == v1alpha1.HoldStep && r.waitsForStepGate() ||
			traffic.RuleOf(hold).Reason == traffic.RuleOf(first).Reason {
			picked = append(picked, hold)
		}
	}
	return picked
}
