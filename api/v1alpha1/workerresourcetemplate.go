package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// WorkerResourceTemplate gives each Deployment of a WorkerDeployment its own copy of an object, such
// as an autoscaler or a disruption budget.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="rollcall.dev/schema-revision=2"
// +kubebuilder:resource:shortName=wrt
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Worker deployment",type=string,JSONPath=`.spec.workerDeploymentRef.name`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.template.kind`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type WorkerResourceTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to copy, and for which Deployments.
	// +required
	Spec WorkerResourceTemplateSpec `json:"spec"`

	// Status lists the copies.
	// +kubebuilder:default={}
	// +optional
	Status WorkerResourceTemplateStatus `json:"status,omitzero"`
}

// WorkerResourceTemplateList is a list of WorkerResourceTemplates.
//
// +kubebuilder:object:root=true
type WorkerResourceTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkerResourceTemplate `json:"items"`
}

// WorkerResourceTemplateSpec says what to copy, and for which Deployments.
//
// +kubebuilder:validation:XValidation:rule="has(self.workerDeploymentRef) != has(self.temporalWorkerDeploymentRef)",message="set workerDeploymentRef, and do not also set the older temporalWorkerDeploymentRef"
// +kubebuilder:validation:XValidation:rule="(has(self.workerDeploymentRef) ? self.workerDeploymentRef.name : self.temporalWorkerDeploymentRef.name) == (has(oldSelf.workerDeploymentRef) ? oldSelf.workerDeploymentRef.name : oldSelf.temporalWorkerDeploymentRef.name)",message="workerDeploymentRef.name cannot be changed; create another template"
// +kubebuilder:validation:XValidation:rule="!has(self.workerGroup) || !has(self.workerGroups)",message="set workerGroup or workerGroups, not both"
type WorkerResourceTemplateSpec struct {
	// WorkerDeploymentRef names the WorkerDeployment. It cannot be changed.
	// +optional
	WorkerDeploymentRef *WorkerDeploymentReference `json:"workerDeploymentRef,omitempty"`

	// TemporalWorkerDeploymentRef is the old name of workerDeploymentRef.
	// +optional
	TemporalWorkerDeploymentRef *WorkerDeploymentReference `json:"temporalWorkerDeploymentRef,omitempty"`

	// Template is a namespaced object of an allowed kind, without name or namespace. Leave
	// scaleTargetRef, targetRef or selector.matchLabels as {}, to have it filled in.
	// +kubebuilder:validation:EmbeddedResource
	// +kubebuilder:pruning:PreserveUnknownFields
	// +required
	Template runtime.RawExtension `json:"template"`

	// VersionStatuses limits the copies to versions that have one of these statuses.
	// +kubebuilder:validation:items:Enum=NotRegistered;Created;Inactive;Ramping;Current;Draining;Drained
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	VersionStatuses []VersionStatus `json:"versionStatuses,omitempty"`

	// WorkerGroups limits the copies to the Deployments of these groups. A WorkerDeployment without groups counts
	// as the group "default".
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	WorkerGroups []string `json:"workerGroups,omitempty"`

	// WorkerGroup limits the copies to the Deployments of one group. It is the same as workerGroups with one name.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	WorkerGroup string `json:"workerGroup,omitempty"`

	// MetricLabels are the labels to add to the selector of each external metric. The default is all three. Set it
	// to [] to add none, and use tokens in your own labels.
	// +kubebuilder:validation:MaxItems=3
	// +listType=set
	// +optional
	MetricLabels *[]MetricLabel `json:"metricLabels,omitempty"` // A pointer tells an empty list from none.
}

// MetricLabel is a label that selects the series of one version. Its name in double braces is a token.
//
// +kubebuilder:validation:Enum=temporal_worker_deployment_name;temporal_worker_build_id;temporal_namespace
type MetricLabel string

// The metric labels.
const (
	MetricLabelDeploymentName MetricLabel = "temporal_worker_deployment_name"
	MetricLabelBuildID        MetricLabel = "temporal_worker_build_id"
	MetricLabelNamespace      MetricLabel = "temporal_namespace"
)

// WorkerDeploymentReference names a WorkerDeployment in the same namespace.
type WorkerDeploymentReference struct {
	// Name is the WorkerDeployment's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +required
	Name string `json:"name"`
}

// WorkerResourceTemplateStatus lists the copies.
type WorkerResourceTemplateStatus struct {
	// ObservedGeneration is the generation that this status describes; -1 before the first reconcile.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and the conditions it is derived from.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Warnings are likely mistakes in the spec. They change no condition.
	// +listType=atomic
	// +optional
	Warnings []Warning `json:"warnings,omitempty"`

	// Versions has an entry for each copy.
	// +listType=atomic
	// +optional
	Versions []TemplateCopy `json:"versions,omitempty"`
}

// TemplateCopy is one resource that was rendered from a template.
type TemplateCopy struct {
	// BuildID is the version that the copy is for.
	BuildID string `json:"buildID"`

	// WorkerGroup is the group that the copy is for, if there are groups.
	// +optional
	WorkerGroup string `json:"workerGroup,omitempty"`

	// APIVersion is the copy's API version.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind is the copy's kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// ResourceName is the copy's name.
	// +optional
	ResourceName string `json:"resourceName,omitempty"`

	// LastAppliedGeneration is the template's generation that the copy last matched.
	// +optional
	LastAppliedGeneration int64 `json:"lastAppliedGeneration,omitempty"`

	// LastAppliedHash is the hash of the content that was last applied.
	// +optional
	LastAppliedHash string `json:"lastAppliedHash,omitempty"`

	// ApplyError is why the copy could not be applied or removed.
	// +optional
	ApplyError string `json:"applyError,omitempty"`

	// LastTransitionTime is when this entry last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}
