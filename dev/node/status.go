package node

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (p *pod) wait(ctx context.Context, reason, message string) {
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	if !equality.Semantic.DeepEqual(state, p.container.State) {
		p.container.State, p.container.Ready = state, false
		p.report(ctx)
	}
}

func (p *pod) report(ctx context.Context) {
	status := corev1.PodStatus{Phase: corev1.PodPending}
	if p.container.State.Running != nil || p.container.RestartCount > 0 {
		status.Phase = corev1.PodRunning
	}
	ready := corev1.ConditionFalse
	if p.container.Ready {
		ready = corev1.ConditionTrue
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: p.CreationTimestamp},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
	}
	for i, container := range p.Spec.Containers {
		state := p.container
		if i > 0 {
			waiting := &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
			state = corev1.ContainerStatus{State: corev1.ContainerState{Waiting: waiting}}
			if p.container.Ready {
				state = corev1.ContainerStatus{State: p.container.State, Ready: true}
			}
		}
		state.Name, state.Image = container.Name, container.Image
		status.ContainerStatuses = append(status.ContainerStatuses, state)
	}
	p.write(ctx, status)
}

func (p *pod) reportUnschedulable(ctx context.Context) {
	p.write(ctx, corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		LastTransitionTime: metav1.Now(),
		Message:            "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
	}}})
}

// write tries until it succeeds or the pod ends.
func (p *pod) write(ctx context.Context, status corev1.PodStatus) {
	patch, _ := json.Marshal(struct { // A status always encodes.
		Status corev1.PodStatus `json:"status"`
	}{status})
	for {
		pods := p.api.CoreV1().Pods(p.Namespace)
		_, err := pods.Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		if err == nil || !pause(ctx, retryPause) {
			return
		}
	}
}
