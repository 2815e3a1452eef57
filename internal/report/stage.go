package report

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// stage is the state of the rollout. The conditions RolloutComplete, Progressing and Stalled all come from it.
type stage struct {
	// unchanged means that those three conditions stay as they are stored, because a read has only just failed.
	unchanged bool

	complete metav1.ConditionStatus
	reason   v1alpha1.Reason
	message  string
	// progressing is the reason of Progressing=True, if that should be True.
	progressing v1alpha1.Reason
	// stalled is the reason of Stalled, if a person must act.
	stalled v1alpha1.Reason
}

func (r *reporter) stage(connection, available, dependencies metav1.Condition) stage {
	decided := r.Plan
	var st stage
	switch failure := r.blockingFailure(); {
	case decided.Complete && dependencies.Status == metav1.ConditionTrue:
		return r.done()
	case decided.Complete:
		st = stage{
			complete: metav1.ConditionTrue, progressing: v1alpha1.ReasonWaitingForDependencies, message: dependencies.Message,
		}
	case len(decided.Holds) > 0 && traffic.RuleOf(decided.Holds[0]).Stalls, decided.Held(v1alpha1.HoldDeleting):
		return r.held(available)
	case decided.Held(v1alpha1.HoldConnection, v1alpha1.HoldUnknown):
		st = r.whileUnreadable(connection)
	case failure != nil:
		st = stage{complete: metav1.ConditionFalse, reason: v1alpha1.ReasonPlanExecutionFailed, message: failure.Message}
	case len(decided.Holds) > 0:
		st = r.held(available)
	default:
		st = r.aboutToRoute()
	}
	if decided.Overdue && !st.unchanged {
		st.stalled = v1alpha1.ReasonProgressDeadlineExceeded
	}
	return st
}

func (r *reporter) done() stage {
	message := fmt.Sprintf("Version %s is current.", r.Snapshot.Target)
	return stage{
		complete: metav1.ConditionTrue, reason: v1alpha1.ReasonRolloutComplete, message: message + r.missingQueuesNote(),
	}
}

func (r *reporter) missingQueuesNote() string {
	if len(r.Plan.MissingQueues) == 0 {
		return ""
	}
	return fmt.Sprintf(" It does not poll %s, as an earlier version did.", state.ListQueues(r.Plan.MissingQueues))
}

// whileUnreadable is the stage while something that the decision needs cannot be read.
func (r *reporter) whileUnreadable(connection metav1.Condition) stage {
	s, stored := r.Snapshot, r.storedCondition(v1alpha1.ConditionRolloutComplete)
	sameSpec := stored.Status != "" && stored.ObservedGeneration == s.Spec.Generation
	st := stage{
		complete: metav1.ConditionFalse, reason: v1alpha1.ReasonPlanGenerationFailed, message: r.Plan.Holds[0].Message,
	}
	noError, disproved := len(s.ReadErrors()) == 0, stored.Status == metav1.ConditionTrue && s.RollingOut()
	switch {
	case sameSpec && !disproved && (r.inGracePeriod() || noError && s.Now.Sub(r.WaitingSince) < state.FailureGracePeriod):
		return stage{unchanged: true}
	case r.inGracePeriod() || noError:
		// The stored conditions are about an earlier generation, or are too old to keep.
		st.complete = metav1.ConditionUnknown
		st.reason, st.progressing = v1alpha1.ReasonWaitingForPollers, v1alpha1.ReasonWaitingForPollers
	case sameSpec && stored.Status == metav1.ConditionTrue && !s.Routing.Known() && !r.Plan.Overdue:
		st = stage{complete: stored.Status, reason: v1alpha1.Reason(stored.Reason), message: stored.Message}
	case connection.Status == metav1.ConditionFalse:
		st.reason, st.message = v1alpha1.Reason(connection.Reason), connection.Message
	}
	if r.Plan.Held(v1alpha1.HoldConnection) && st.complete != metav1.ConditionTrue {
		st.progressing = v1alpha1.ReasonWaitingForDependencies
	}
	// A stall stays while we cannot read. Otherwise it would end, and then get a second event.
	if stalled := r.storedCondition(v1alpha1.ConditionStalled); sameSpec && stalled.Status != "" &&
		stalled.Reason != string(v1alpha1.ReasonProgressDeadlineExceeded) && !r.retried() {
		return stage{unchanged: true}
	}
	return st
}

// retried reports whether a person has ended a stall since the stored status.
func (r *reporter) retried() bool {
	next := v1alpha1.WorkerDeploymentStatus{Answers: steering.Answers(r.Snapshot)}
	return slices.ContainsFunc(newAnswers(r.stored, next), func(a v1alpha1.Answer) bool {
		return a.Verb == v1alpha1.VerbRetry && a.Accepted
	})
}

// aboutToRoute is the stage while a write of the routing is due, and has not succeeded yet. If it keeps failing, the
// failure is reported instead.
func (r *reporter) aboutToRoute() stage {
	if stored := r.storedCondition(v1alpha1.ConditionRolloutComplete); stored.Status == metav1.ConditionFalse &&
		stored.ObservedGeneration == r.Snapshot.Spec.Generation &&
		r.storedCondition(v1alpha1.ConditionStalled).Status == "" && !r.Plan.Overdue {
		return stage{unchanged: true}
	}
	next := "clear the ramp"
	if r.Snapshot.RollingOut() {
		next = r.Plan.Route.String()
	}
	return stage{
		complete: metav1.ConditionFalse, reason: v1alpha1.ReasonWaitingForPromotion,
		progressing: v1alpha1.ReasonWaitingForPromotion,
		message:     "About to " + next + ".",
	}
}

// blockingFailure returns a failed write that keeps the rollout from continuing, or nil.
func (r *reporter) blockingFailure() *v1alpha1.Problem {
	failures := r.failures()
	i := slices.IndexFunc(failures, func(p v1alpha1.Problem) bool {
		return p.BuildID == string(r.Snapshot.Target) && p.Reason != v1alpha1.ReasonMetadataUpdateFailed
	})
	if i < 0 {
		return nil
	}
	return &failures[i]
}
