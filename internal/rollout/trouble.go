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

const (
	// slowStart is from when on it is worth saying what a running container has yet to do.
	slowStart = 30 * time.Second
	// An evicted pod is listed until somebody deletes it. After this time it explains nothing any more.
	recentEviction = 5 * time.Minute
)

// NotReadyReason says what keeps the group's pods from being ready; empty if they only need time. It names
// no pod and counts no restarts, so that it reads the same for as long as the cause lasts.
func (g *Group) NotReadyReason(now time.Time) string {
	return cmp.Or(g.failure(now), g.firstOf(func(pod *corev1.Pod) string { return podDelay(pod, now) }), g.eviction(now))
}

// failure is trouble that more time is not expected to end.
func (g *Group) failure(now time.Time) string {
	if g.Deployment == nil {
		return ""
	}
	if !g.Live() {
		return fmt.Sprintf("Deployment %s is being deleted, and will be created again", g.Deployment.Name)
	}
	return cmp.Or(g.firstOf(func(pod *corev1.Pod) string { return podFailure(pod, now) }), g.missingVolume(now), creationFailure(g.Deployment))
}

// firstOf picks among the unready pods by the text, and so in the same way at each look.
func (g *Group) firstOf(describe func(*corev1.Pod) string) (first string) {
	for _, pod := range g.Pods {
		if !active(pod) || PodReady(pod) {
			continue
		}
		if reason := describe(pod); reason != "" && (first == "" || reason < first) {
			first = reason
		}
	}
	return first
}

// missingVolume is what a kubelet tells of only in an event.
func (g *Group) missingVolume(now time.Time) string {
	if i := slices.IndexFunc(g.Missing, func(source workload.Source) bool { return source.Volume }); i >= 0 && g.SlowToStart(now) {
		return fmt.Sprintf("a volume needs %s, which does not exist", g.Missing[i])
	}
	return ""
}

// eviction describes the pod that was last evicted or refused by its node.
func (g *Group) eviction(now time.Time) (reason string) {
	latest := now.Add(-recentEviction)
	for _, pod := range g.Pods {
		ended := pod.CreationTimestamp.Time
		for _, c := range pod.Status.Conditions {
			ended = Later(ended, c.LastTransitionTime.Time)
		}
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && ended.After(latest) {
			latest, reason = ended, fmt.Sprintf("a node ended one of them: %s (%s)", Truncate(pod.Status.Message), Truncate(pod.Status.Reason))
		}
	}
	return reason
}

var generatedPodName = regexp.MustCompile(`^[Pp]ods? "[^"]*" is (forbidden|invalid): `)

func creationFailure(deployment *appsv1.Deployment) string {
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "they cannot be created: " + Truncate(generatedPodName.ReplaceAllString(c.Message, ""))
		}
	}
	return ""
}

// PodNotReadyReason says what keeps a pod from being ready; empty if it only needs time.
func PodNotReadyReason(pod *corev1.Pod, now time.Time) string {
	return cmp.Or(podFailure(pod, now), podDelay(pod, now))
}

func podFailure(pod *corev1.Pod, now time.Time) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("they cannot be scheduled (%s)", Truncate(cmp.Or(c.Message, c.Reason)))
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if failure := containerFailure(c); failure != "" && !c.Ready && !runsLong(c, now) {
			return fmt.Sprintf("container %q %s", c.Name, failure)
		}
	}
	return ""
}

func containerFailure(c corev1.ContainerStatus) string {
	if waiting := c.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff": // The kubelet alternates between the two.
			return fmt.Sprintf("cannot pull %s (ImagePullBackOff)", Truncate(c.Image))
		case "", "ContainerCreating", "PodInitializing", "CrashLoopBackOff":
		case "RunContainerError": // It alternates with StartError, and says the same.
			return fmt.Sprintf("cannot start: %s (StartError)", Truncate(waiting.Message))
		default:
			return fmt.Sprintf("cannot start: %s (%s)", Truncate(waiting.Message), waiting.Reason)
		}
	}
	const killed, terminated = 137, 143
	switch exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
	case exit == nil:
		return ""
	case exit.Reason == "OOMKilled":
		return "ran out of memory (OOMKilled); raise its memory limit"
	case exit.Reason == "StartError", exit.Reason == "ContainerCannotRun":
		// Only then is the message the runtime's. Otherwise the container wrote it, and it may hold a secret.
		return fmt.Sprintf("cannot start: %s (%s)", Truncate(exit.Message), exit.Reason)
	case exit.ExitCode == killed, exit.ExitCode == terminated:
		return fmt.Sprintf("is killed with code %d, as after a failed liveness or startup probe; see kubectl describe pod", exit.ExitCode)
	default:
		return fmt.Sprintf("exits with code %d (CrashLoopBackOff); see kubectl logs --previous", exit.ExitCode)
	}
}

// podDelay says what a pod whose containers run has been waiting for.
func podDelay(pod *corev1.Pod, now time.Time) string {
	for _, c := range pod.Status.InitContainerStatuses {
		if !c.Ready && runsLong(c, now) {
			return fmt.Sprintf("init container %q has not finished, or is not ready; see its log", c.Name)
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
		return fmt.Sprintf("container %q runs, but fails its %s probe", c.Name, probe)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Reason == "ReadinessGatesNotReady" && now.Sub(c.LastTransitionTime.Time) > slowStart {
			return "a readiness gate is not met: " + Truncate(c.Message)
		}
	}
	return ""
}

func runsLong(c corev1.ContainerStatus, now time.Time) bool {
	return c.State.Running != nil && now.Sub(c.State.Running.StartedAt.Time) > slowStart
}

// Truncate cuts text from elsewhere, so that the rest of our message survives.
func Truncate(text string) string {
	return strings.TrimSuffix(strings.TrimSpace(fmt.Sprintf("%.400s", text)), ".")
}
