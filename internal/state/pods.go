package state

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// Ready is the number of pods that have been ready for minReadySeconds. Only the Deployment's status knows about that
// time, but its count is late for pods that die or are about to be scaled down. So this takes the smaller count.
func (g *Group) Ready() int32 {
	if !g.Live() {
		return 0
	}
	return min(g.count(PodReady), g.Deployment.Status.AvailableReplicas, g.Wanted())
}

func (g *Group) running() int32 {
	return g.count(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running != nil
		})
	})
}

// SlowToStart reports whether a pod has been Pending for longer than usual.
func (g *Group) SlowToStart(now time.Time) bool {
	const usualStart = 2 * time.Second
	return g.count(func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending && now.Sub(pod.CreationTimestamp.Time) > usualStart
	}) > 0
}

// mayHavePolled reports whether a poll at t can have come from a worker that still runs in this pod. It assumes that
// the worker is the template's first container. A poll after that container's exit shows that it is another one.
func (g *Group) mayHavePolled(pod *corev1.Pod, t time.Time) bool {
	if t.Before(pod.CreationTimestamp.Time) {
		return false
	}
	return g.Deployment == nil || !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		// FinishedAt is rounded down to the second.
		return c.Name == g.Deployment.Spec.Template.Spec.Containers[0].Name && c.State.Running == nil && exit != nil &&
			t.Before(exit.FinishedAt.Add(time.Second))
	})
}

// HasOutdatedPods reports whether a pod was created from an older template or Connection than its Deployment has now.
func (g *Group) HasOutdatedPods() bool {
	return g.Live() && g.count(g.outdated) > 0
}

func (g *Group) outdated(pod *corev1.Pod) bool {
	want := g.Deployment.Spec.Template.Annotations
	return pod.Annotations[workload.AnnotationTemplateHash] != want[workload.AnnotationTemplateHash] ||
		pod.Annotations[workload.AnnotationConnectionHash] != want[workload.AnnotationConnectionHash]
}

func (g *Group) count(matches func(*corev1.Pod) bool) (n int32) {
	for _, pod := range g.Pods {
		if active(pod) && matches(pod) {
			n++
		}
	}
	return n
}

// ActivePods returns the version's pods that are not terminating, failed or succeeded.
func (v *Version) ActivePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, g := range v.Groups {
		pods = append(pods, g.Pods...)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !active(pod) })
}

func active(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

// PodReady reports whether a pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, isReady)
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

// LastPodReady is when the last of the version's pods became ready.
func (v *Version) LastPodReady() (t time.Time) {
	for _, pod := range v.ActivePods() {
		t = Later(t, ReadySince(pod))
	}
	return t
}

// ReadySince is zero for a pod that is not ready.
func ReadySince(pod *corev1.Pod) time.Time {
	if i := slices.IndexFunc(pod.Status.Conditions, isReady); i >= 0 {
		return pod.Status.Conditions[i].LastTransitionTime.Time
	}
	return time.Time{}
}

// CrashingLimit is the fraction of a group's pods in CrashLoopBackOff at which the version counts as down.
const CrashingLimit = 0.5

// CrashingFraction is the largest fraction of crashing pods in any group.
func (v *Version) CrashingFraction() (worst float64) {
	for _, g := range v.Groups {
		worst = max(worst, g.crashingFraction())
	}
	return worst
}

// crashingFraction leaves out the pod of a restart's trial. If only that pod crashes, the version is not at fault.
func (g *Group) crashingFraction() float64 {
	crashing := g.count(func(pod *corev1.Pod) bool { return crashLoops(pod) && !g.isTrialPod(pod) })
	return min(float64(crashing)/float64(max(g.Wanted(), 1)), 1)
}

// Crashes reports whether any of the group's pods is in a crash loop.
func (g *Group) Crashes() bool { return g.count(crashLoops) > 0 }

func crashLoops(pod *corev1.Pod) bool {
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		return c.RestartCount >= 2 && c.State.Waiting != nil && c.State.Waiting.Reason == CrashLoopBackOff
	})
}
