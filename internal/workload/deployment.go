package workload

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// GroupName names a worker group. A spec without groups is one group with the empty name.
type GroupName string

// Group is a set of identical pods. Every version has one Deployment for each of its groups.
type Group struct {
	Name GroupName
	// Field is the path in the manifest of the object that holds the group's template, such as spec.deployment.
	Field string
	// Spec has no selector, and its template is exactly as the user wrote it, until WithSnapshots changes it.
	Spec appsv1.DeploymentSpec
	// DrainingReplicas, if set, replaces Spec.Replicas in a version that gets no new workflows.
	DrainingReplicas *int32
	// Autoscaling is nil unless Rollcall computes the group's size.
	Autoscaling *v1alpha1.Autoscaling
	// Labels are set on the Deployment, and not on its pods.
	Labels map[string]string
}

// ScaledByRollcall reports whether Rollcall sets the group's replicas from its load.
func (g Group) ScaledByRollcall() bool {
	return g.Autoscaling != nil && g.Autoscaling.Mode != v1alpha1.AutoscalingRecommend
}

// Render returns the Deployment of one group of one version.
func (w Worker) Render(build BuildID, group Group, connection v1alpha1.ConnectionSpec) *appsv1.Deployment {
	spec := group.Spec.DeepCopy()
	selector := w.Selector(build, group.Name)
	spec.Selector = &metav1.LabelSelector{MatchLabels: selector}
	spec.Template.ObjectMeta = metav1.ObjectMeta{
		Labels: labels.Merge(spec.Template.Labels, selector),
		Annotations: labels.Merge(spec.Template.Annotations, map[string]string{
			AnnotationTemplateHash: TemplateHash(&group.Spec.Template),
		}),
	}
	w.connect(&spec.Template, build, connection)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       w.Namespace,
			Name:            w.DeploymentName(build, group.Name),
			Labels:          labels.Merge(group.Labels, selector),
			Annotations:     maps.Clone(spec.Template.Annotations),
			OwnerReferences: []metav1.OwnerReference{w.OwnerReference()},
		},
		Spec: *spec,
	}
}

// OwnerReference returns the controller reference to set on an object that w owns.
func (w Worker) OwnerReference() metav1.OwnerReference {
	owner := &metav1.ObjectMeta{Name: w.Name, UID: w.UID}
	return *metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind("WorkerDeployment"))
}

// Sanitize returns the fields that are needed to create a Deployment again, except for the owner and the replica
// count. The result shares memory with the original.
func Sanitize(deployment *appsv1.Deployment) *appsv1.Deployment {
	sanitized := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   deployment.Namespace,
			Name:        deployment.Name,
			Labels:      deployment.Labels,
			Annotations: maps.Clone(deployment.Annotations),
		},
		Spec: deployment.Spec,
	}
	sanitized.Spec.Replicas = nil
	delete(sanitized.Annotations, "deployment.kubernetes.io/revision")
	delete(sanitized.Annotations, corev1.LastAppliedConfigAnnotation)
	delete(sanitized.Annotations, AnnotationRecord)
	return sanitized
}
