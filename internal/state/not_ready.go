package state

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

const (
	// slowStart is how long a running container may be unready before a message names its probe.
	slowStart = 30 * time.Second
	// An evicted pod stays listed until somebody deletes it. After recentEviction it is no longer given as a cause.
	recentEviction = 5 * time.Minute
)

// NotReadyReason says why a pod is not ready. It is empty for a pod that only needs more time.
type NotReadyReason struct {
	// Reason is one word, such as ImagePullBackOff.
	Reason string
	// Message names no pod and counts no restarts, so it stays the same for as long as the cause does.
	Message string
}

// CrashLoopBackOff is the Reason for a container that exits by itself.
const CrashLoopBackOff = "CrashLoopBackOff"

func notReady(reason, format string, args ...any) NotReadyReason {
	return NotReadyReason{reason, fmt.Sprintf(format, args...)}
}

// WhyNoPods has a sentence for each group without a ready pod. It is empty if every group has one.
func (v *Version) WhyNoPods(now time.Time) string {
	if len(v.Groups) == 0 {
		return fmt.Sprintf("Version %s has no Deployment in this cluster, and no ControllerRevision to restore one from.",
			v.Build)
	}
	var sentences []string
	for _, g := range v.Groups {
		if g.Ready() == 0 && (!g.Live() || g.Wanted() > 0) {
			sentences = append(sentences, v.DescribeNotReady(g, now))
		}
	}
	return strings.Join(sentences, " ")
}

// DescribeNotReady says that a group has no ready pod, and why.
func (v *Version) DescribeNotReady(g *Group, now time.Time) string {
	if reason := g.NotReadyReason(now); reason != "" {
		return fmt.Sprintf("%s has no ready pods: %s.", v.Describe(g), reason)
	}
	return v.Describe(g) + " has no ready pods yet."
}

// Describe names a group at the start of a sentence.
func (v *Version) Describe(g *Group) string {
	if g.Name == "" {
		return fmt.Sprintf("Version %s", v.Build)
	}
	return fmt.Sprintf("Group %q of version %s", g.Name, v.Build)
}

// NotReadyReason says why the group's pods are not ready. It is empty if they only need more time.
func (g *Group) NotReadyReason(now time.Time) string {
	return cmp.Or(g.Failure(now), g.firstMessage(podDelay, now), g.eviction(now))
}

// Failure returns a cause that waiting is not expected to fix.
func (g *Group) Failure(now time.Time) string {
	if g.Deployment == nil {
		return ""
	}
	if !g.Live() {
		return fmt.Sprintf("Deployment %s is being deleted, and will be created again", g.Deployment.Name)
	}
	return cmp.Or(g.firstMessage(podFailure, now), g.missingVolume(now), creationFailure(g.Deployment))
}

// firstMessage returns the alphabetically first message of any unready pod, so that every reconcile picks the same one.
func (g *Group) firstMessage(describe func(*corev1.Pod, time.Time) NotReadyReason, now time.Time) (first string) {
	for _, pod := range g.Pods {
		if !active(pod) || PodReady(pod) {
			continue
		}
		if reason := describe(pod, now).Message; reason != "" && (first == "" || reason < first) {
			first = reason
		}
	}
	return first
}

// missingVolume finds a cause that the kubelet reports only in an event.
func (g *Group) missingVolume(now time.Time) string {
	i := slices.IndexFunc(g.Missing, func(source workload.Source) bool { return source.Volume })
	if i >= 0 && g.SlowToStart(now) {
		return fmt.Sprintf("a volume needs %s, which does not exist", g.Missing[i])
	}
	return ""
}

// eviction describes the pod that its node last evicted or rejected.
func (g *Group) eviction(now time.Time) (reason string) {
	latest := now.Add(-recentEviction)
	for _, pod := range g.Pods {
		ended := pod.CreationTimestamp.Time
		for _, c := range pod.Status.Conditions {
			ended = Later(ended, c.LastTransitionTime.Time)
		}
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && ended.After(latest) {
			latest = ended
			reason = fmt.Sprintf("a node stopped a pod: %s (%s)", Truncate(pod.Status.Message), Truncate(pod.Status.Reason))
		}
	}
	return reason
}

var generatedPodName = regexp.MustCompile(`^[Pp]ods? "[^"]*" is (forbidden|invalid): `)

func creationFailure(deployment *appsv1.Deployment) string {
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "pods cannot be created: " + Truncate(generatedPodName.ReplaceAllString(c.Message, ""))
		}
	}
	return ""
}

// PodNotReadyReason says why one pod is not ready.
func PodNotReadyReason(pod *corev1.Pod, now time.Time) NotReadyReason {
	return cmp.Or(podFailure(pod, now), podDelay(pod, now))
}

func podFailure(pod *corev1.Pod, now time.Time) NotReadyReason {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return notReady("Unschedulable", "pods cannot be scheduled (%s)", Truncate(cmp.Or(c.Message, c.Reason)))
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if failure := containerFailure(c); failure.Message != "" && !c.Ready && !runsLong(c, now) {
			return notReady(failure.Reason, "container %q %s", c.Name, failure.Message)
		}
	}
	return NotReadyReason{}
}

func containerFailure(c corev1.ContainerStatus) NotReadyReason {
	cannotStart := func(reason, message string) NotReadyReason {
		return notReady(reason, "cannot start: %s (%s)", Truncate(message), reason)
	}
	if waiting := c.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff": // The kubelet alternates between the two.
			return notReady("ImagePullBackOff", "cannot pull %s (ImagePullBackOff)", Truncate(c.Image))
		case "", "ContainerCreating", "PodInitializing", CrashLoopBackOff:
		case "RunContainerError": // The kubelet alternates between this and StartError, with the same message.
			return cannotStart("StartError", waiting.Message)
		default:
			return cannotStart(waiting.Reason, waiting.Message)
		}
	}
	const killed, terminated = 137, 143
	switch exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
	case exit == nil:
		return NotReadyReason{}
	case exit.Reason == "OOMKilled":
		return notReady(exit.Reason, "ran out of memory (OOMKilled); raise its memory limit")
	case exit.Reason == "StartError", exit.Reason == "ContainerCannotRun":
		// Only these messages come from the container runtime. The container writes all others, which may hold a secret.
		return cannotStart(exit.Reason, exit.Message)
	case exit.ExitCode == killed, exit.ExitCode == terminated:
		return notReady("Killed",
			"is killed with code %d, as after a failed liveness or startup probe; see kubectl describe pod", exit.ExitCode)
	default:
		return notReady(CrashLoopBackOff, "exits with code %d (CrashLoopBackOff); see kubectl logs --previous", exit.ExitCode)
	}
}

// podDelay says what a pod with running containers has been waiting for.
func podDelay(pod *corev1.Pod, now time.Time) NotReadyReason {
	for _, c := range pod.Status.InitContainerStatuses {
		if !c.Ready && runsLong(c, now) {
			return notReady("InitNotFinished", "init container %q has not finished, or is not ready; see its log", c.Name)
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.Ready || !runsLong(c, now) {
			continue
		}
		probe := "readiness"
		if c.Started != nil && !*c.Started {
			probe = "startup"
		}
		return notReady("ProbeFailing", "container %q runs, but fails its %s probe", c.Name, probe)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Reason == "ReadinessGatesNotReady" &&
			now.Sub(c.LastTransitionTime.Time) > slowStart {
			return notReady(c.Reason, "a readiness gate is not met: %s", Truncate(c.Message))
		}
	}
	return NotReadyReason{}
}

func runsLong(c corev1.ContainerStatus, now time.Time) bool {
	return c.State.Running != nil && now.Sub(c.State.Running.StartedAt.Time) > slowStart
}
