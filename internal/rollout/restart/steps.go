package restart

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// step is the state of a version's restart. phase is empty once all pods are restarted.
type step struct {
	plan.Result
	phase   v1alpha1.RestartPhase
	failure string
}

// advance works on one group at a time. It starts one pod, waits until that pod polls, and then replaces the others.
func advance(s *state.Snapshot, v *state.Version, restart *state.Restart) step {
	for _, g := range v.Groups {
		if !affects(restart, g) {
			continue
		}
		restarted, others := g.RestartedPods()
		switch {
		case !hasBegun(g, restart):
			trial := workload.BeginTrial(g.Deployment, restart.Annotation(), s.Now)
			return step{Result: update(v, g, trial), phase: v1alpha1.RestartTryingOnePod}
		case workload.InTrial(g.Deployment):
			return awaitPoll(s, v, g, restart.Failure)
		case others > 0:
			return awaitReplacement(s, restarted)
		}
	}
	return step{}
}

func awaitPoll(s *state.Snapshot, v *state.Version, g *state.Group, earlierFailure string) step {
	trial := workload.TrialOf(g.Deployment)
	restarted, _ := g.RestartedPods()
	// The pollers on another server are not read.
	works := func(pod *corev1.Pod) bool { return s.PodPolls(v, pod) || v.OnOldConnection && state.PodReady(pod) }
	overruled := g.Deployment.Spec.Template.Annotations[workload.AnnotationRestartedAt] != trial.RestartedAt
	if overruled || slices.ContainsFunc(restarted.Pods, works) {
		return step{Result: update(v, g, workload.PassTrial(g.Deployment)), phase: v1alpha1.RestartReplacingPods}
	}
	return step{
		Result: plan.RequeueWithBackoff(s, trial.Since.Time), phase: v1alpha1.RestartTryingOnePod,
		failure: cmp.Or(earlierFailure, whyNoPoll(s, v, restarted, trial.Since.Time)),
	}
}

// whyNoPoll is empty while the pod of a trial may only need more time.
func whyNoPoll(s *state.Snapshot, v *state.Version, restarted *state.Group, since time.Time) string {
	longReady := func(pod *corev1.Pod) bool { return state.PodReady(pod) && !s.Recent(state.ReadySince(pod)) }
	switch reason := restarted.Failure(s.Now); {
	case restarted.Deployment.Spec.Paused:
		return fmt.Sprintf("Deployment %s is paused", restarted.Deployment.Name)
	case reason != "" && (restarted.Crashes() || !s.Recent(since)):
		return "its first new pod is not ready: " + reason
	case s.FirstQueueError(v.Queues()) != nil:
	case slices.ContainsFunc(restarted.Pods, longReady) && s.PollersNamePods(v):
		return "its first new pod is ready, but does not poll"
	case slices.ContainsFunc(restarted.Pods, longReady):
		return "its first new pod is ready, but Temporal shows neither a poller with that pod's name nor a new heartbeat"
	case s.Now.Sub(since) >= s.Spec.ProgressDeadline:
		return "its first new pod has not polled within the progress deadline" + state.Suffix(restarted.NotReadyReason(s.Now))
	}
	return ""
}

// awaitReplacement fails if the rolling update has started no pod for as long as the progress deadline.
func awaitReplacement(s *state.Snapshot, restarted *state.Group) step {
	next := step{Result: plan.RequeueWithin(s, state.SlowPollInterval), phase: v1alpha1.RestartReplacingPods}
	isNew := func(pod *corev1.Pod) bool { return s.Now.Sub(pod.CreationTimestamp.Time) < s.Spec.ProgressDeadline }
	reason := restarted.NotReadyReason(s.Now)
	if !slices.ContainsFunc(restarted.Pods, isNew) && (len(restarted.Pods) > 0 || reason != "") {
		next.failure = "its rolling update makes no progress" + state.Suffix(reason)
	}
	return next
}

func update(v *state.Version, g *state.Group, to *appsv1.Deployment) plan.Result {
	return plan.Do(plan.UpdateDeployment{Subject: plan.Of(v), Group: g.Name, From: g.Deployment, To: to})
}
