package report

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// stage is where the rollout stands. RolloutComplete, Progressing and Stalled are views of it.
type stage struct {
	// unchanged means that the three stay as stored, because a read has only just failed.
	unchanged bool

	complete metav1.ConditionStatus
	reason   v1alpha1.Reason
	message  string
	// progressing is Progressing's reason, if what is awaited comes by itself.
	progressing v1alpha1.Reason
	// stalled is Stalled's reason, if a person must act.
	stalled v1alpha1.Reason
}

var holdReasons = map[rollout.HoldKind]v1alpha1.Reason{
	rollout.HoldInvalid:        v1alpha1.ReasonInvalidSpec,
	rollout.HoldManager:        v1alpha1.ReasonManagedElsewhere,
	rollout.HoldVersionLimit:   v1alpha1.ReasonVersionLimitReached,
	rollout.HoldAborted:        v1alpha1.ReasonAborted,
	rollout.HoldAnalysisFailed: v1alpha1.ReasonAnalysisFailed,
	rollout.HoldRecord:         v1alpha1.ReasonRecordUnreadable,
	rollout.HoldMismatch:       v1alpha1.ReasonTaskQueueMismatch,
	rollout.HoldPaused:         v1alpha1.ReasonPaused,
	rollout.HoldAnalysis:       v1alpha1.ReasonRamping,
	rollout.HoldGateFailed:     v1alpha1.ReasonGateWorkflowFailed,
	rollout.HoldDeleting:       v1alpha1.ReasonDeleting,
	rollout.HoldDependency:     v1alpha1.ReasonWaitingForDependencies,
	rollout.HoldPods:           v1alpha1.ReasonWaitingForPollers,
	rollout.HoldPollers:        v1alpha1.ReasonWaitingForPollers,
	rollout.HoldCapacity:       v1alpha1.ReasonWaitingForPollers,
	rollout.HoldConflict:       v1alpha1.ReasonTaskQueueConflict,
	rollout.HoldGateInput:      v1alpha1.ReasonPlanGenerationFailed,
	rollout.HoldGate:           v1alpha1.ReasonWaitingForPromotion,
	rollout.HoldManual:         v1alpha1.ReasonWaitingForPromotion,
	rollout.HoldStep:           v1alpha1.ReasonRamping,
}

func (r *reporter) stage(connection, available, dependencies metav1.Condition) stage {
	plan := r.Plan
	var st stage
	switch failure := r.blockingFailure(); {
	case plan.Complete && dependencies.Status == metav1.ConditionTrue:
		return r.done()
	case plan.Complete:
		st = stage{complete: metav1.ConditionTrue, progressing: v1alpha1.ReasonWaitingForDependencies, message: dependencies.Message}
	case len(plan.Holds) > 0 && plan.Holds[0].Kind.NeedsPerson():
		st = r.held(available)
		st.progressing, st.stalled = "", st.reason
		return st
	case plan.Held(rollout.HoldDeleting):
		return stage{complete: metav1.ConditionFalse, reason: v1alpha1.ReasonDeleting, message: plan.Holds[0].Message}
	case plan.Held(rollout.HoldConnection, rollout.HoldUnknown):
		st = r.whileUnreadable(connection)
	case failure != nil:
		st = stage{complete: metav1.ConditionFalse, reason: v1alpha1.ReasonPlanExecutionFailed, message: failure.Message}
	case len(plan.Holds) > 0:
		st = r.held(available)
	default:
		st = r.aboutToRoute()
	}
	if plan.Overdue && !st.unchanged {
		st.stalled = v1alpha1.ReasonProgressDeadlineExceeded
	}
	return st
}

func (r *reporter) done() stage {
	message := fmt.Sprintf("Version %s is current.", r.Snapshot.Target)
	return stage{complete: metav1.ConditionTrue, reason: v1alpha1.ReasonRolloutComplete, message: message + r.missingQueuesNote()}
}

func (r *reporter) missingQueuesNote() string {
	if len(r.Plan.MissingQueues) == 0 {
		return ""
	}
	return fmt.Sprintf(" It does not poll %s, as an earlier version did.", rollout.ListQueues(r.Plan.MissingQueues))
}

// held gives the weightiest hold's reason, and the messages of all that share it.
func (r *reporter) held(available metav1.Condition) stage {
	first := r.Plan.Holds[0]
	st := stage{complete: metav1.ConditionFalse, reason: holdReasons[first.Kind], progressing: holdReasons[first.Kind]}
	var sentences []string
	for _, hold := range r.Plan.Holds {
		// An invalid spec must not hide that its rollout was withdrawn meanwhile.
		if holdReasons[hold.Kind] == st.reason || first.Kind == rollout.HoldInvalid && (hold.Kind == rollout.HoldAborted || hold.Kind == rollout.HoldAnalysisFailed) {
			sentences = append(sentences, hold.Message)
		}
	}
	st.message = strings.Join(sentences, " ")
	if first.Kind == rollout.HoldPaused {
		st.progressing = ""
	}
	routing := r.Snapshot.Routing.Value
	switch {
	case first.Kind == rollout.HoldStep:
		st.message += r.missingQueuesNote()
	case first.Kind == rollout.HoldManual && routing.Ramping == r.Snapshot.Target:
		st.reason, st.progressing = v1alpha1.ReasonRamping, v1alpha1.ReasonRamping
	case first.Kind == rollout.HoldGateInput:
		st.progressing = v1alpha1.ReasonWaitingForDependencies
	case first.Kind == rollout.HoldManual, r.Snapshot.Spec.Deletion != nil:
	case routing.Ramping == r.Snapshot.Target && routing.Share > 0:
		st.message += fmt.Sprintf(" The ramp stays at %g%%.", routing.Share)
	case routing.Current != r.Snapshot.Target && routing.Share == 0 && available.Reason == string(v1alpha1.ReasonActivePollers):
		st.message += fmt.Sprintf(" %s still serves all traffic.", routing.Current)
	}
	return st
}

// whileUnreadable is the stage while something that the decision needs cannot be read.
func (r *reporter) whileUnreadable(connection metav1.Condition) stage {
	s, stored := r.Snapshot, r.storedCondition(v1alpha1.ConditionRolloutComplete)
	sameSpec := stored.Status != "" && stored.ObservedGeneration == s.Spec.Generation
	st := stage{complete: metav1.ConditionFalse, reason: v1alpha1.ReasonPlanGenerationFailed, message: r.Plan.Holds[0].Message}
	noError, disproved := len(s.ReadErrors()) == 0, stored.Status == metav1.ConditionTrue && s.RollingOut()
	switch {
	case sameSpec && !disproved && (r.inGracePeriod() || noError && s.Now.Sub(r.WaitingSince) < rollout.FailureGracePeriod):
		return stage{unchanged: true}
	case r.inGracePeriod() || noError:
		// What was true of the last generation, or a while ago, says nothing of the present.
		st.complete, st.reason, st.progressing = metav1.ConditionUnknown, v1alpha1.ReasonWaitingForPollers, v1alpha1.ReasonWaitingForPollers
	case sameSpec && stored.Status == metav1.ConditionTrue && !s.Routing.Known() && !r.Plan.Overdue:
		st = stage{complete: stored.Status, reason: v1alpha1.Reason(stored.Reason), message: stored.Message}
	case connection.Status == metav1.ConditionFalse:
		st.reason, st.message = v1alpha1.Reason(connection.Reason), connection.Message
	}
	if r.Plan.Held(rollout.HoldConnection) && st.complete != metav1.ConditionTrue {
		st.progressing = v1alpha1.ReasonWaitingForDependencies
	}
	// A verdict that was reached does not lapse, nor is it announced again, because we cannot look.
	if stalled := r.storedCondition(v1alpha1.ConditionStalled); sameSpec && stalled.Status != "" &&
		stalled.Reason != string(v1alpha1.ReasonProgressDeadlineExceeded) && !r.retried() {
		return stage{unchanged: true}
	}
	return st
}

// retried reports whether a person has ended a stall since the stored status.
func (r *reporter) retried() bool {
	return slices.ContainsFunc(newAnswers(r.stored, v1alpha1.WorkerDeploymentStatus{Answers: r.Snapshot.Answers()}), func(a v1alpha1.Answer) bool {
		return a.Verb == v1alpha1.VerbRetry && a.Accepted
	})
}

// aboutToRoute is the stage between a pass that could not finish a write and the next. If that goes on, the
// write's failure is reported.
func (r *reporter) aboutToRoute() stage {
	if stored := r.storedCondition(v1alpha1.ConditionRolloutComplete); stored.Status == metav1.ConditionFalse &&
		stored.ObservedGeneration == r.Snapshot.Spec.Generation && r.storedCondition(v1alpha1.ConditionStalled).Status == "" && !r.Plan.Overdue {
		return stage{unchanged: true}
	}
	next := "clear the ramp"
	if r.Snapshot.RollingOut() {
		next = r.Plan.Route.String()
	}
	return stage{
		complete: metav1.ConditionFalse, reason: v1alpha1.ReasonWaitingForPromotion, progressing: v1alpha1.ReasonWaitingForPromotion,
		message: "About to " + next + ".",
	}
}

// blockingFailure is a failed write that keeps the rollout from going on.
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
