package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// PodState is the state of one pod.
type PodState struct {
	Pod  *corev1.Pod
	Tone Tone
	// State is one word, such as Ready or ImagePullBackOff. Cause is set if the pod is failing.
	State, Cause string
}

// PodsOf returns the pods of one version.
func (w Worker) PodsOf(build string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod corev1.Pod) bool {
		return string(workload.BuildOf(&pod)) != build
	})
}

// PodStates returns the states of one version's pods, worst first.
func (w Worker) PodStates(build string, now time.Time) (states []PodState) {
	for _, pod := range w.PodsOf(build) {
		states = append(states, podState(&pod, now))
	}
	slices.SortFunc(states, func(a, b PodState) int {
		return cmp.Or(cmp.Compare(b.Tone, a.Tone), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	return states
}

func podState(pod *corev1.Pod, now time.Time) PodState {
	switch failure := state.PodNotReadyReason(pod, now); {
	case pod.DeletionTimestamp != nil:
		return PodState{Pod: pod, Tone: Idle, State: "Terminating"}
	case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		return PodState{Pod: pod, Tone: Idle, State: cmp.Or(pod.Status.Reason, string(pod.Status.Phase))}
	case state.PodReady(pod):
		return PodState{Pod: pod, Tone: Good, State: "Ready"}
	case failure.Message != "":
		return PodState{Pod: pod, Tone: Bad, State: failure.Reason, Cause: failure.Message}
	}
	return PodState{Pod: pod, Tone: Moving, State: "Starting"}
}

// Describe returns the pod's cause, or only its state if that cause is already in the text that is shown.
func (p PodState) Describe(shown string) string {
	if strings.Contains(shown, p.Cause) {
		return p.State
	}
	return p.Cause
}
