package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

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
		if trouble := PodTrouble(pod); trouble != "" && active(pod) && !PodReady(pod) {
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
