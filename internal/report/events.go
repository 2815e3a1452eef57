package report

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// Event is one transition.
type Event struct {
	Warning bool
	Reason  v1alpha1.Reason
	Message string
}

// maxEventMessage is the most that the events API takes.
const maxEventMessage = 1024

// Events are the transitions between two statuses. Since they depend on nothing else, a restart
// repeats none, and a state that merely lasts has none.
func Events(before, after v1alpha1.WorkerDeploymentStatus) []Event {
	var events eventList
	for _, answer := range newAnswers(before, after) {
		if answer.Accepted {
			events.add(false, verbReasons[answer.Verb], answer.Message)
		} else {
			events.add(true, v1alpha1.ReasonRequestRefused, answer.Message)
		}
	}
	events.target(before, after)
	events.deprecated(before, after)
	events.conditions(conditions.Transitions(before.Conditions, after.Conditions), before, after)
	for _, problem := range after.Problems {
		if !hasProblem(before, problem) {
			events.add(true, problem.Reason, problem.Message)
		}
	}
	return events
}

var verbReasons = map[v1alpha1.Verb]v1alpha1.Reason{
	v1alpha1.VerbPause: v1alpha1.ReasonPaused, v1alpha1.VerbResume: v1alpha1.ReasonResumed,
	v1alpha1.VerbPromote: v1alpha1.ReasonPromoted, v1alpha1.VerbRetry: v1alpha1.ReasonRetried,
	v1alpha1.VerbAbort: v1alpha1.ReasonAbortRequested, v1alpha1.VerbRollback: v1alpha1.ReasonRollbackRequested,
}

type eventList []Event

func (l *eventList) add(warning bool, reason v1alpha1.Reason, message string) {
	*l = append(*l, Event{warning, reason, conditions.Clean(message, maxEventMessage)})
}

func (l *eventList) normal(reason v1alpha1.Reason, format string, args ...any) {
	l.add(false, reason, fmt.Sprintf(format, args...))
}

func (l *eventList) target(before, after v1alpha1.WorkerDeploymentStatus) {
	target, old := after.TargetVersion, ptr.Deref(before.TargetVersion, v1alpha1.TargetVersion{})
	if target == nil {
		return
	}
	if old.BuildID == "" && target.Status != v1alpha1.VersionNotRegistered && target.Status != "" {
		return // A status that was rebuilt shows what happened long ago.
	}
	retargeted := old.BuildID != target.BuildID
	if is := listedAs(after, old.BuildID).Status; old.RampPercentage != nil && is != v1alpha1.VersionRamping && is != v1alpha1.VersionCurrent {
		l.normal(v1alpha1.ReasonRampChanged, "Version %s no longer gets new workflows.", old.BuildID)
	}
	if retargeted {
		old = v1alpha1.TargetVersion{Version: listedAs(before, target.BuildID)}
	}
	if old.Deployment == nil && target.Deployment != nil {
		l.normal(v1alpha1.ReasonVersionCreated, "Created Deployment %s for version %s.", target.Deployment.Name, target.BuildID)
	}
	for _, run := range target.TestWorkflows {
		i := slices.IndexFunc(old.TestWorkflows, func(r v1alpha1.TestWorkflow) bool { return r.RunID == run.RunID })
		if retargeted && run.Status != v1alpha1.WorkflowRunning {
			continue // A version that returns brings its verdict along.
		}
		if i < 0 {
			l.normal(v1alpha1.ReasonGateWorkflowStarted, "Started gate workflow %q.", run.WorkflowID)
		}
		if run.Status == v1alpha1.WorkflowCompleted && (i < 0 || old.TestWorkflows[i].Status != run.Status) {
			l.normal(v1alpha1.ReasonGateWorkflowPassed, "Gate workflow %q passed.", run.WorkflowID)
		}
	}
	if share := target.RampPercentage; share != nil && !ptr.Equal(share, old.RampPercentage) {
		l.normal(v1alpha1.ReasonRampChanged, "Version %s gets %g%% of new workflows.", target.BuildID, *share)
	}
}

func (l *eventList) deprecated(before, after v1alpha1.WorkerDeploymentStatus) {
	was, is := Listed(before), Listed(after)
	for _, build := range slices.Sorted(maps.Keys(was)) {
		old, v := was[build], is[build]
		if after.TargetVersion != nil && after.TargetVersion.BuildID == string(build) {
			continue
		}
		if v.Status == v1alpha1.VersionDrained && old.Status != v.Status && old.Status != "" {
			l.normal(v1alpha1.ReasonVersionDrained, "No open workflow is pinned to version %s any more.", build)
		}
		if old.Pods != nil && old.Pods.Wanted > 0 && v.Pods != nil && v.Pods.Wanted == 0 && v.Status != v1alpha1.VersionCurrent {
			l.normal(v1alpha1.ReasonVersionScaledDown, "Stopped the pods of version %s.", build)
		}
		if old.Deployment != nil && v.Deployment == nil {
			l.normal(v1alpha1.ReasonVersionDeleted, "Deployment %s of version %s is deleted.", old.Deployment.Name, build)
		}
	}
}

func (l *eventList) conditions(changed []metav1.Condition, before, after v1alpha1.WorkerDeploymentStatus) {
	// A new target that is current within one pass, or stalls as the last did, changes no condition.
	if was, is := before.TargetVersion, after.TargetVersion; was != nil && is != nil && was.BuildID != is.BuildID {
		changed = conditions.Transitions(slices.DeleteFunc(slices.Clone(before.Conditions), func(c metav1.Condition) bool {
			return c.Type == string(v1alpha1.ConditionRolloutComplete) || c.Type == string(v1alpha1.ConditionStalled)
		}), after.Conditions)
	}
	for _, c := range changed {
		conditionType, reason := v1alpha1.ConditionType(c.Type), v1alpha1.Reason(c.Reason)
		previous := find(before, conditionType)
		switch {
		case conditionType == v1alpha1.ConditionStalled,
			conditionType == v1alpha1.ConditionConnectionHealthy && c.Status == metav1.ConditionFalse,
			conditionType == v1alpha1.ConditionAvailable && reason == v1alpha1.ReasonNoActivePollers,
			conditionType == v1alpha1.ConditionDependenciesReady && isDependencyFailure(c, previous),
			conditionType == v1alpha1.ConditionRolloutComplete && (reason == v1alpha1.ReasonTaskQueueConflict || reason == v1alpha1.ReasonTaskQueueMismatch),
			conditionType == v1alpha1.ConditionRolloutComplete && reason == v1alpha1.ReasonPlanGenerationFailed:
			l.add(true, reason, c.Message)
		case conditionType == v1alpha1.ConditionRolloutComplete && c.Status == metav1.ConditionTrue && previous.Status != "",
			conditionType == v1alpha1.ConditionAvailable && reason == v1alpha1.ReasonActivePollers && previous.Reason == string(v1alpha1.ReasonNoActivePollers),
			conditionType == v1alpha1.ConditionConnectionHealthy && c.Status == metav1.ConditionTrue && previous.Status == metav1.ConditionFalse:
			l.add(false, reason, c.Message)
		}
	}
}

// isDependencyFailure is false for a dependency that merely goes from one reason of its own to the next.
func isDependencyFailure(c, previous metav1.Condition) bool {
	ours := []v1alpha1.Reason{v1alpha1.ReasonReferenceError, v1alpha1.ReasonDependencyCycle, v1alpha1.ReasonDependencyForbidden, v1alpha1.ReasonDependencyGetFailed}
	return slices.Contains(ours, v1alpha1.Reason(c.Reason)) || (c.Status == metav1.ConditionFalse && previous.Status != metav1.ConditionFalse)
}

func listedAs(status v1alpha1.WorkerDeploymentStatus, build string) v1alpha1.Version {
	return Listed(status)[rollout.BuildID(build)].Version
}
