package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkerGroup is a set of identical pods. All groups of a version share one build ID, and are rolled out and
// removed together.
//
// +kubebuilder:validation:XValidation:rule="!has(self.autoscaling) || has(self.autoscaling.mode) && self.autoscaling.mode == 'Recommend' || !has(self.deployment.replicas)",message="set autoscaling or deployment.replicas, not both"
type WorkerGroup struct {
	// Name is a DNS label of at most 24 characters, and not "default".
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="self != 'default' && self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')",message="must be a DNS label such as gpu, and not default"
	// +required
	Name string `json:"name"`

	// Deployment describes the group's Deployment in each version.
	// +required
	Deployment DeploymentSpec `json:"deployment"`

	// Autoscaling sizes the group in each version by its own load, in place of deployment.replicas.
	// +optional
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`

	// DrainingDeployment overrides the group's settings in a version that gets no new workflows.
	// +optional
	DrainingDeployment *DrainingDeployment `json:"drainingDeployment,omitempty"`

	// DeploymentLabels are set on the group's Deployments, in addition to spec.deploymentLabels. A change starts no
	// rollout.
	// +optional
	DeploymentLabels map[string]string `json:"deploymentLabels,omitempty"`
}

// DeploymentSpec is the spec of a Deployment. Only a change to the template creates a new version. Other fields are
// updated in place.
type DeploymentSpec struct {
	// Template describes the pods.
	// +kubebuilder:validation:XValidation:rule="has(self.spec) && size(self.spec.containers) > 0",message="needs at least one container in spec.containers"
	// +required
	Template corev1.PodTemplateSpec `json:"template"`

	// Replicas is the number of pods of each version. Omit it if an autoscaler sets the count.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Selector is ignored, because each version needs a selector of its own.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Strategy is how pods are replaced within one version.
	// +optional
	Strategy appsv1.DeploymentStrategy `json:"strategy,omitzero"`

	// MinReadySeconds is how long a pod must be ready to count as available. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// RevisionHistoryLimit is the number of old ReplicaSets to keep. The default is 10.
	// +kubebuilder:validation:Minimum=0
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Paused pauses the Deployment. A Deployment that is created paused starts no pods.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// ProgressDeadlineSeconds is how long a rollout may wait before it is Stalled. With several groups, the largest
	// value applies. The default is 600.
	// +kubebuilder:validation:Minimum=1
	// +optional
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
}

// DrainingDeployment overrides settings for a version that gets no new workflows.
type DrainingDeployment struct {
	// Replicas is the number of pods. At least one pod stays while the version may have work. It is ignored if an
	// autoscaler sets the count.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
}
