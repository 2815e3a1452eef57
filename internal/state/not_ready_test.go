package state_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
)

func TestWhyAPodIsNotReady(t *testing.T) {
	running := func(since time.Duration) corev1.ContainerState {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(Ago(since))}}
	}
	ended := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: "no such file"},
		}
	}
	worker := func(c corev1.ContainerStatus) corev1.PodStatus {
		c.Name = "worker"
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c}}
	}
	evicted := func(since time.Duration) corev1.PodStatus {
		return corev1.PodStatus{
			Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on resource: memory. ",
			Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, LastTransitionTime: metav1.NewTime(Ago(since))}},
		}
	}
	var cases []Case
	for name, c := range map[string]struct {
		status corev1.PodStatus
		says   string
	}{
		"it has just started": {worker(corev1.ContainerStatus{State: running(time.Second)}), "no ready pods yet"},
		"its readiness probe fails": {
			worker(corev1.ContainerStatus{State: running(time.Minute), Started: new(true)}),
			`"worker" runs, but fails its readiness probe`,
		},
		"also long after a crash": {
			worker(corev1.ContainerStatus{State: running(time.Hour), LastTerminationState: ended(1, "Error")}),
			"readiness probe",
		},
		"its startup probe fails": {
			worker(corev1.ContainerStatus{State: running(time.Minute), Started: new(false)}), "startup probe",
		},
		"its liveness probe fails": {worker(corev1.ContainerStatus{LastTerminationState: ended(137, "Error")}), "liveness"},
		"its command does not exist": {
			worker(corev1.ContainerStatus{LastTerminationState: ended(128, "StartError")}),
			"cannot start: no such file (StartError)",
		},
		"its own last words": {
			worker(corev1.ContainerStatus{LastTerminationState: ended(3, "Error")}),
			`"worker" exits with code 3 (CrashLoopBackOff); see`,
		},
		"it was evicted":          {evicted(time.Second), "low on resource: memory (Evicted)"},
		"it was evicted long ago": {evicted(time.Hour), "no ready pods yet"},
		"an init container never ends": {
			corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "wait", State: running(time.Minute)}}},
			`init container "wait" has not finished`,
		},
		"a readiness gate": {
			corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Reason: "ReadinessGatesNotReady",
				Message: "lb is False"}}}, "readiness gate is not met: lb is False",
		},
	} {
		cases = append(cases, Case{Name: name, Holds: Held(v1alpha1.HoldPods), Says: c.says, Arrange: func(s Scene) {
			pod := s.V("v2").Pods(0, 1).Groups[0].Pods[0]
			pod.Status, pod.CreationTimestamp.Time = c.status, Ago(2*time.Hour)
		}})
	}
	Run(t, cases)
}
