package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// holdForPods waits for a ready pod in every group that is meant to have one.
func (d *decision) holdForPods() {
	var dormant int
	for _, group := range d.Spec.Groups {
		g := d.target.Include(group.Name)
		if replicas := group.Spec.Replicas; replicas != nil && *replicas == 0 {
			dormant++
		} else if g.Ready() == 0 {
			d.hold(HoldPods, "%s%s", d.target.DescribeNotReady(g, d.Now), d.CredentialHint())
			if g.Live() && g.NotReadyReason(d.Now) == "" && d.Now.Sub(g.Deployment.CreationTimestamp.Time) < SlowPollInterval {
				d.lookWithin(NormalPollInterval) // No watch tells of a volume that is missing.
			}
		}
	}
	if dormant == len(d.Spec.Groups) {
		d.hold(HoldPods, "Version %s has replicas: 0, and gets no traffic until a worker of it has polled. Set replicas to 1 or more.", d.Target)
	}
}

// WhyNoPods says of each group without a ready pod why it has none; empty if all have one.
func (v *Version) WhyNoPods(now time.Time) string {
	if len(v.Groups) == 0 {
		return fmt.Sprintf("Version %s has no Deployment here, and no revision of ours to restore one from.", v.Build)
	}
	var sentences []string
	for _, g := range v.Groups {
		if g.Ready() == 0 && (!g.Live() || g.Wanted() > 0) {
			sentences = append(sentences, v.DescribeNotReady(g, now))
		}
	}
	return strings.Join(sentences, " ")
}

func (v *Version) DescribeNotReady(g *Group, now time.Time) string {
	if reason := g.NotReadyReason(now); reason != "" {
		return fmt.Sprintf("%s has no ready pods: %s.", v.Describe(g), reason)
	}
	return v.Describe(g) + " has no ready pods yet."
}

func (v *Version) Describe(g *Group) string {
	if g.Name == "" {
		return fmt.Sprintf("Version %s", v.Build)
	}
	return fmt.Sprintf("Group %q of version %s", g.Name, v.Build)
}

func Suffix(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + reason
}

// Ready is the number of pods that have been ready for minReadySeconds. The Deployment knows that
// time, but its count lags behind pods that die or are about to be scaled away.
func (g *Group) Ready() int32 {
	if !g.Live() {
		return 0
	}
	return min(g.count(PodReady), g.Deployment.Status.AvailableReplicas, g.Wanted())
}

func (g *Group) running() int32 {
	return g.count(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	})
}

// SlowToStart reports whether a pod has been pending long enough to ask why.
func (g *Group) SlowToStart(now time.Time) bool {
	const usualStart = 2 * time.Second
	return g.count(func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending && now.Sub(pod.CreationTimestamp.Time) > usualStart
	}) > 0
}

// mayHavePolled reports whether a poll at t can have come from a worker in this pod that is still there.
// The worker is taken to be the template's first container, but a later poll shows that it is not.
func (g *Group) mayHavePolled(pod *corev1.Pod, t time.Time) bool {
	if t.Before(pod.CreationTimestamp.Time) {
		return false
	}
	return g.Deployment == nil || !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		// The time is cut to the second.
		return c.Name == g.Deployment.Spec.Template.Spec.Containers[0].Name && c.State.Running == nil && exit != nil && t.Before(exit.FinishedAt.Add(time.Second))
	})
}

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

// ActivePods are the version's pods that are neither going away nor over.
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

func readySince(pod *corev1.Pod) time.Time {
	if i := slices.IndexFunc(pod.Status.Conditions, isReady); i >= 0 {
		return pod.Status.Conditions[i].LastTransitionTime.Time
	}
	return time.Time{}
}
