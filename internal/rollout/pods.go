package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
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
			d.hold(HoldPods, "%s%s", d.target.describeUnready(g), d.credentialHint())
			if g.live() && g.Trouble() == "" && d.Now.Sub(g.Deployment.CreationTimestamp.Time) < watchful {
				d.lookWithin(attentive) // No watch tells of a volume that is missing.
			}
		}
	}
	if dormant == len(d.Spec.Groups) {
		d.hold(HoldPods, "Version %s has replicas: 0, and gets no traffic until a worker of it has polled. Set replicas to 1 or more.", d.Target)
	}
}

// WhyNoPods says of each group without a ready pod why it has none; empty if all have one.
func (v *Version) WhyNoPods() string {
	if len(v.Groups) == 0 {
		return fmt.Sprintf("Version %s has no Deployment here, and no revision to restore one from.", v.Build)
	}
	var sentences []string
	for _, g := range v.Groups {
		if g.Ready() == 0 && (!g.live() || g.Wanted() > 0) {
			sentences = append(sentences, v.describeUnready(g))
		}
	}
	return strings.Join(sentences, " ")
}

func (v *Version) describeUnready(g *Group) string {
	if trouble := g.Trouble(); trouble != "" {
		return fmt.Sprintf("%s has no ready pods: %s.", v.describe(g), trouble)
	}
	return v.describe(g) + " has no ready pods yet."
}

func (v *Version) describe(g *Group) string {
	if g.Name == "" {
		return fmt.Sprintf("Version %s", v.Build)
	}
	return fmt.Sprintf("Group %q of version %s", g.Name, v.Build)
}

func because(trouble string) string {
	if trouble == "" {
		return ""
	}
	return ": " + trouble
}

// Ready is the number of pods that have been ready for minReadySeconds. The Deployment knows that
// time, but its count lags behind pods that die or are about to be scaled away.
func (g *Group) Ready() int32 {
	if !g.live() {
		return 0
	}
	ready := g.count(func(pod *corev1.Pod) bool { return !readySince(pod).IsZero() })
	return min(ready, g.Deployment.Status.AvailableReplicas, g.Wanted())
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

func (g *Group) hasOutdatedPods() bool {
	return g.live() && g.count(g.outdated) > 0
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

// activePods are the version's pods that are neither going away nor over.
func (v *Version) activePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, g := range v.Groups {
		pods = append(pods, g.Pods...)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !active(pod) })
}

func active(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func readySince(pod *corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// Trouble says what keeps the group's pods from being ready; empty if they only need time. It names
// no pod and counts no restarts, so that it reads the same for as long as the cause lasts.
func (g *Group) Trouble() string {
	if g.Deployment == nil {
		return ""
	}
	if !g.live() {
		return fmt.Sprintf("Deployment %s is being deleted, and will be created again", g.Deployment.Name)
	}
	var troubles []string
	for _, pod := range g.Pods {
		if trouble := PodTrouble(pod); trouble != "" && active(pod) && readySince(pod).IsZero() {
			troubles = append(troubles, trouble)
		}
	}
	switch {
	case len(troubles) > 0:
		return slices.Min(troubles)
	case len(g.MissingVolumes) > 0:
		return "a volume needs " + g.MissingVolumes[0] + ", which does not exist"
	}
	return creationTrouble(g.Deployment)
}

var generatedPodName = regexp.MustCompile(`^[Pp]ods? "[^"]*" is (forbidden|invalid): `)

func creationTrouble(deployment *appsv1.Deployment) string {
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "they cannot be created: " + excerpt(generatedPodName.ReplaceAllString(c.Message, ""))
		}
	}
	return ""
}

// PodTrouble says what keeps a pod from being ready; empty if it only needs time.
func PodTrouble(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("they cannot be scheduled (%s)", excerpt(cmp.Or(c.Message, c.Reason)))
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if trouble := containerTrouble(container); trouble != "" {
			return fmt.Sprintf("container %q %s", container.Name, trouble)
		}
	}
	return ""
}

func containerTrouble(c corev1.ContainerStatus) string {
	if c.Ready {
		return ""
	}
	if waiting := c.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff": // The kubelet alternates between the two.
			return fmt.Sprintf("cannot pull %s (ImagePullBackOff)", excerpt(c.Image))
		case "", "ContainerCreating", "PodInitializing", "CrashLoopBackOff":
		default:
			return fmt.Sprintf("cannot start: %s (%s)", excerpt(waiting.Message), waiting.Reason)
		}
	}
	switch exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
	case exit == nil:
		return ""
	case exit.Reason == "OOMKilled":
		return "ran out of memory (OOMKilled); raise its memory limit"
	default:
		return fmt.Sprintf("exits with code %d (CrashLoopBackOff); see kubectl logs --previous", exit.ExitCode)
	}
}

// excerpt cuts text from elsewhere, so that the rest of our message survives.
func excerpt(text string) string { return strings.TrimSuffix(fmt.Sprintf("%.400s", text), ".") }
