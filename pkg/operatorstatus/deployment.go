package operatorstatus

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/pkg/conditions"
)

const deploymentProgressing, deploymentDegraded = "Deployment" + Progressing, "Deployment" + Degraded

// ObserveRollout reads the rollout state of the Deployment that runs a pod, which should be the caller's own
// pod. It returns the inputs DeploymentProgressing and DeploymentDegraded. It returns the version only when no
// pod of another template is left. If the process does not run in a Deployment's pod, no rollout is reported.
//
// The reader should not be a cache. It needs permission to get pods, ReplicaSets and Deployments, and to list
// pods.
func ObserveRollout(ctx context.Context, reader client.Reader, pod client.ObjectKey, version string) Observation {
	own, deployment, err := findDeployment(ctx, reader, pod)
	var pods corev1.PodList
	if deployment != nil {
		selector := client.MatchingLabels(deployment.Spec.Selector.MatchLabels)
		err = reader.List(ctx, &pods, client.InNamespace(pod.Namespace), selector)
	}
	if err != nil {
		const message = "The controller's own Deployment cannot be read."
		return Observation{Inputs: []metav1.Condition{
			conditions.Unknown(deploymentProgressing, conditions.ReasonNoData, message),
			conditions.Unknown(deploymentDegraded, "Unreadable", message),
		}}
	}
	progressing := conditions.False(deploymentProgressing, conditions.ReasonAsExpected, "")
	degraded := conditions.False(deploymentDegraded, conditions.ReasonAsExpected, "")
	if deployment != nil && midRollout(own, deployment, pods.Items) {
		version = ""
		progressing = conditions.True(deploymentProgressing, "RollingOut",
			fmt.Sprintf("Deployment %s is replacing its pods.", deployment.Name))
		stuck := func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }
		if slices.ContainsFunc(deployment.Status.Conditions, stuck) {
			degraded = conditions.True(deploymentDegraded, "ProgressDeadlineExceeded",
				fmt.Sprintf("Deployment %s is stuck. See why its new pods are not ready.", deployment.Name))
		}
	}
	return Observation{Inputs: []metav1.Condition{progressing, degraded}, Version: version}
}

// midRollout reports whether pods of more than one template exist. Scaling and pod restarts do not count,
// because they do not change the version.
func midRollout(own *corev1.Pod, deployment *appsv1.Deployment, pods []corev1.Pod) bool {
	const label = appsv1.DefaultDeploymentUniqueLabelKey
	if deployment.Status.UpdatedReplicas < deployment.Status.Replicas {
		return true
	}
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		terminated := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		return !terminated && pod.Labels[label] != "" && pod.Labels[label] != own.Labels[label]
	})
}

// findDeployment returns no Deployment, and no error, for a pod that has none or does not exist.
func findDeployment(
	ctx context.Context, reader client.Reader, key client.ObjectKey,
) (*corev1.Pod, *appsv1.Deployment, error) {
	pod, replicaSet, deployment := &corev1.Pod{}, &appsv1.ReplicaSet{}, &appsv1.Deployment{}
	for _, link := range []struct {
		object    client.Object
		ownerKind string
	}{{pod, "ReplicaSet"}, {replicaSet, "Deployment"}} {
		if err := reader.Get(ctx, key, link.object); apierrors.IsNotFound(err) {
			return nil, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
		owner := metav1.GetControllerOf(link.object)
		if owner == nil || owner.Kind != link.ownerKind {
			return nil, nil, nil
		}
		key.Name = owner.Name
	}
	if err := reader.Get(ctx, key, deployment); err != nil {
		return nil, nil, err
	}
	return pod, deployment, nil
}
