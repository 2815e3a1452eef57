package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkerDeployment runs Temporal workers, one Deployment for each version of their pod template.
// It moves new workflows to the newest version, and keeps older ones until their workflows end.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="rollcall.dev/schema-revision=2"
// +kubebuilder:resource:shortName=wd;wdeployment
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name="Current",type=string,JSONPath=`.status.currentVersion.buildID`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.status.targetVersion.buildID`
// +kubebuilder:printcolumn:name="Ramp %",type=number,JSONPath=`.status.targetVersion.rampPercentage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 63",optionalOldSelf=true,message="metadata.name must be at most 63 characters, because it becomes a label value"
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || !self.metadata.name.contains('.')",optionalOldSelf=true,message="metadata.name must not contain '.', which Temporal forbids in a deployment's name; use '-'"
type WorkerDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which workers to run, and how to move from one version of them to the next.
	// +required
	Spec WorkerDeploymentSpec `json:"spec"`

	// Status says which versions serve work, or why work is not served.
	// +kubebuilder:default={}
	// +optional
	Status WorkerDeploymentStatus `json:"status,omitzero"`
}

// WorkerDeploymentList is a list of WorkerDeployments.
//
// +kubebuilder:object:root=true
type WorkerDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkerDeployment `json:"items"`
}

// WorkerDeploymentSpec says which workers to run, and how to move between versions of them.
//
// +kubebuilder:validation:XValidation:rule="[has(self.template), has(self.deployment), has(self.workerGroups)].exists_one(set, set)",message="set exactly one of template, deployment and workerGroups"
// +kubebuilder:validation:XValidation:rule="!has(self.autoscaling) || has(self.autoscaling.mode) && self.autoscaling.mode == 'Recommend' || !(has(self.template) && has(self.replicas) || has(self.deployment) && has(self.deployment.replicas))",message="set autoscaling or replicas, not both"
type WorkerDeploymentSpec struct {
	// Template describes the workers' pods. Any change to it is a new version, unless
	// workerOptions.unsafeCustomBuildID is set.
	// +kubebuilder:validation:XValidation:rule="has(self.spec) && size(self.spec.containers) > 0",message="needs at least one container in spec.containers"
	// +optional
	Template *corev1.PodTemplateSpec `json:"template,omitempty"`

	// Replicas is the number of pods of each version. Omit it with autoscaling, or if another autoscaler sets the count.
	// In the second case, the controller sets the count only to start a version, size it for a step, or scale it to or
	// from zero.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Autoscaling sizes each version by its own load, in place of replicas. It applies to every group that sets
	// neither its own autoscaling nor replicas.
	// +optional
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`

	// MinReadySeconds is how long a pod must be ready to count as available. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// ProgressDeadlineSeconds is how long a rollout may wait before it is Stalled. Time in a step's pauseDuration,
	// in a manual pause or waiting for Manual promotion does not count. The default is 600.
	// +kubebuilder:validation:Minimum=1
	// +optional
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`

	// Deployment describes each version's Deployment. It replaces template. Beside it, replicas, minReadySeconds
	// and progressDeadlineSeconds are ignored. Moving a template here starts no rollout.
	// +optional
	Deployment *DeploymentSpec `json:"deployment,omitempty"`

	// DrainingDeployment overrides settings for a version that gets no new workflows. It applies to every group
	// that does not set its own.
	// +optional
	DrainingDeployment *DrainingDeployment `json:"drainingDeployment,omitempty"`

	// DeploymentLabels are set on the Deployments of all versions and groups, not on their pods. A change starts no
	// rollout.
	// +optional
	DeploymentLabels map[string]string `json:"deploymentLabels,omitempty"`

	// WorkerGroups are several Deployments that are released as one version. Use it instead of template or
	// deployment.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	WorkerGroups []WorkerGroup `json:"workerGroups,omitempty"`

	// Configuration lists the ConfigMaps and Secrets whose changes must reach the workers, and says how.
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +optional
	Configuration []ConfigurationSource `json:"configuration,omitempty"`

	// WorkerOptions says where in Temporal the workers belong.
	// +required
	WorkerOptions WorkerOptions `json:"workerOptions"`

	// Rollout says how a new version gets its traffic.
	// +required
	Rollout Rollout `json:"rollout"`

	// Health configures the checks for stuck workflows and failing activities, which run with or without an analysis.
	// +optional
	Health *Health `json:"health,omitempty"`

	// Sunset says when an old version is stopped and removed.
	// +kubebuilder:default={}
	// +optional
	Sunset Sunset `json:"sunset"`

	// DependsOn names objects in this namespace that must be ready before the gate runs or traffic increases. Pods
	// start without waiting. The annotation knative.dev/dependency adds one more object.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	DependsOn []DependencyReference `json:"dependsOn,omitempty"`
}

// DependencyReference names an object of any namespaced kind except Secret.
//
// +kubebuilder:validation:XValidation:rule="self.apiVersion != 'v1' || self.kind != 'Secret'",message="a Secret cannot be a dependency"
type DependencyReference struct {
	// APIVersion is as in the object's manifest, such as batch/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$')",message="must be as in a manifest, such as batch/v1"
	// +required
	APIVersion string `json:"apiVersion"`

	// Kind is as in the object's manifest, such as Job.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][A-Za-z0-9-]*$')",message="must be as in a manifest, such as Job"
	// +required
	Kind string `json:"kind"`

	// Name is the object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^/% ]+$')",message="must be the name of an object in this namespace, without the namespace"
	// +required
	Name string `json:"name"`
}

// WorkerOptions says where in Temporal the workers belong.
type WorkerOptions struct {
	// ConnectionRef names the Connection to the Temporal server. A change applies only to the target version. Older
	// versions keep the Connection that they started with.
	// +required
	ConnectionRef ConnectionReference `json:"connectionRef"`

	// TemporalNamespace is the Temporal namespace that the workers poll. It cannot be changed.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1000
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed, because open workflows would be left without workers; create another WorkerDeployment"
	// +kubebuilder:validation:XValidation:rule="self == self.trim()",message="must not start or end with white space"
	// +required
	TemporalNamespace string `json:"temporalNamespace"`

	// UnsafeCustomBuildID replaces the build ID that is computed from the template. While it stays the same, a
	// template change updates the existing Deployment in place, with no gate and no ramp.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?$')",message="must be a label value such as 2.4.0: letters, digits, '.', '_' and '-', with a letter or digit at each end"
	// +optional
	UnsafeCustomBuildID string `json:"unsafeCustomBuildID,omitempty"`

	// IgnoreTaskQueues are patterns for temporary per-worker queues, such as host-*, where * matches any text.
	// Matching queues cause no alarm, never block a rollout and get no gate. A queue whose name contains a pod's
	// name is ignored automatically.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1000
	// +listType=atomic
	// +optional
	IgnoreTaskQueues *[]string `json:"ignoreTaskQueues,omitempty"` // A pointer keeps WorkerOptions comparable.
}

// ConnectionReference names a Connection or a ClusterConnection.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.objectRef)",message="set exactly one of name and objectRef"
type ConnectionReference struct {
	// Name is the name of a Connection in the WorkerDeployment's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// ObjectRef names a Connection or a ClusterConnection.
	// +optional
	ObjectRef *ConnectionObjectReference `json:"objectRef,omitempty"`
}

// ConnectionObjectReference names a Connection or a ClusterConnection by its kind.
type ConnectionObjectReference struct {
	// APIGroup is temporal.io.
	// +kubebuilder:validation:Enum=temporal.io
	// +optional
	APIGroup string `json:"apiGroup,omitempty"`

	// Kind is Connection or ClusterConnection.
	// +kubebuilder:validation:Enum=Connection;ClusterConnection
	// +required
	Kind string `json:"kind"`

	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`
}

// Strategy is a way to move traffic to a new version.
//
// +kubebuilder:validation:Enum=Manual;AllAtOnce;Progressive
type Strategy string

// The strategies.
const (
	StrategyManual      Strategy = "Manual"
	StrategyAllAtOnce   Strategy = "AllAtOnce"
	StrategyProgressive Strategy = "Progressive"
)

// Rollout says how a new version gets its traffic.
//
// +kubebuilder:validation:XValidation:rule="self.strategy != 'Progressive' || (has(self.steps) && size(self.steps) > 0)",fieldPath=".steps",message="the strategy Progressive needs at least one step, such as {rampPercentage: 10, pauseDuration: 5m}"
// +kubebuilder:validation:XValidation:rule="!has(self.analysis) || self.strategy == 'Progressive' || (self.strategy == 'AllAtOnce' && has(self.analysis.afterPromotion))",fieldPath=".analysis",message="needs the strategy Progressive, or AllAtOnce together with analysis.afterPromotion"
type Rollout struct {
	// Strategy is Manual (a person moves the traffic), AllAtOnce (the new version becomes current as soon as it
	// works) or Progressive (the new version goes through the steps first).
	// +required
	Strategy Strategy `json:"strategy"`

	// Steps are the shares of new workflows that a Progressive rollout goes through, in rising order.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:XValidation:rule="self.map(s, s.rampPercentage).isSorted() && self.all(a, self.exists_one(b, b.rampPercentage == a.rampPercentage))",message="rampPercentage must rise from each step to the next"
	// +listType=atomic
	// +optional
	Steps []Step `json:"steps,omitempty"`

	// Gate is a workflow that must succeed on a new version before the version gets any traffic.
	// +optional
	Gate *Gate `json:"gate,omitempty"`

	// Analysis withdraws a new version that does worse than the current version. Set it to {} to use the defaults.
	// +optional
	Analysis *Analysis `json:"analysis,omitempty"`

	// RollbackWindow is the time after a version is replaced in which a return to that version skips the gate and
	// the steps. The default is 1h; 0s disables this.
	// +optional
	RollbackWindow Duration `json:"rollbackWindow,omitempty"`
}

// Step sends a share of the traffic to the new version, for a fixed time or until a person approves.
//
// +kubebuilder:validation:XValidation:rule="has(self.pauseDuration) || has(self.approval)",fieldPath=".pauseDuration",message="is required in a step without approval, such as 5m"
type Step struct {
	// RampPercentage is the share of new workflows that start on the new version, from 1 to 99.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	// +required
	RampPercentage int32 `json:"rampPercentage"`

	// PauseDuration is how long the step lasts, such as 5m: at least 30s.
	// +kubebuilder:validation:XValidation:rule="self.matches('^0*[1-9][0-9]*d') || (self.matches('^([0-9]{1,9}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('30s'))",message="must be a duration of at least 30s in the units s, m, h or d, such as 5m; write a week as 7d"
	// +optional
	PauseDuration Duration `json:"pauseDuration,omitempty"`

	// Approval holds the step after its pauseDuration, until somebody runs "rollcall promote". Set it to {} to let
	// anybody approve.
	// +optional
	Approval *Approval `json:"approval,omitempty"`

	// Gate is a workflow that runs on the new version during this step. The step does not end before it succeeds,
	// and its failure withdraws the version.
	// +optional
	Gate *Gate `json:"gate,omitempty"`
}

// Approval says who may end a step.
type Approval struct {
	// Groups are Kubernetes groups. If set, only their members may approve, and a running rollout cannot skip the step.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	Groups []string `json:"groups,omitempty"`
}

// Gate is a workflow that tests a new version. It runs once on each of the version's workflow
// task queues, pinned to the version.
//
// +kubebuilder:validation:XValidation:rule="!has(self.inputFrom) || !has(dyn(self).input)",message="set input or inputFrom, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.encoding) || !self.encoding.startsWith('binary/') || has(self.inputFrom)",message="a binary encoding needs inputFrom"
// +kubebuilder:validation:XValidation:rule="!has(self.encoding) || self.encoding != 'binary/protobuf' || (has(self.messageType) && size(self.messageType) > 0)",message="binary/protobuf needs messageType, such as orders.v1.SmokeTestRequest"
type Gate struct {
	// WorkflowType is the type of the workflow to start.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1000
	// +required
	WorkflowType string `json:"workflowType"`

	// Input is the workflow's argument: any JSON, up to 256 KiB.
	// +optional
	Input *apiextensionsv1.JSON `json:"input,omitempty"`

	// InputFrom reads the workflow's argument from a ConfigMap or a Secret instead.
	// +optional
	InputFrom *GateInputSource `json:"inputFrom,omitempty"`

	// Encoding is the payload encoding of the argument: json/plain (the default), json/protobuf, binary/plain or
	// binary/protobuf. The binary encodings need inputFrom.
	// +optional
	Encoding Encoding `json:"encoding,omitempty"`

	// MessageType is the full name of the protobuf message. binary/protobuf needs it.
	// +kubebuilder:validation:MaxLength=1000
	// +optional
	MessageType string `json:"messageType,omitempty"`

	// TaskQueues limits the gate to these workflow queues. The version must poll each of them.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1000
	// +listType=set
	// +optional
	TaskQueues *[]string `json:"taskQueues,omitempty"` // A pointer keeps Gate comparable.

	// Timeout is how long one run may take before it fails, such as 5m. The default is 1h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
}

// Encoding is the encoding of a Temporal payload.
//
// +kubebuilder:validation:Enum="json/plain";"json/protobuf";"binary/plain";"binary/protobuf"
type Encoding string

// The encodings.
const (
	EncodingJSON           Encoding = "json/plain"
	EncodingProtobufJSON   Encoding = "json/protobuf"
	EncodingBinary         Encoding = "binary/plain"
	EncodingProtobufBinary Encoding = "binary/protobuf"
)

// GateInputSource is a key that holds a gate's argument.
//
// +kubebuilder:validation:XValidation:rule="has(self.configMapKeyRef) != has(self.secretKeyRef)",message="set exactly one of configMapKeyRef and secretKeyRef"
type GateInputSource struct {
	// ConfigMapKeyRef is a key of a ConfigMap in the WorkerDeployment's namespace.
	// +optional
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`

	// SecretKeyRef is a key of a Secret in the WorkerDeployment's namespace.
	// +optional
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`
}

// Sunset says when an old version is stopped and removed.
type Sunset struct {
	// ScaledownDelay is how long a version keeps its pods after its last pinned workflow has ended,
	// such as 90s, 1h30m or 7d.
	// +kubebuilder:default="1h"
	// +optional
	ScaledownDelay Duration `json:"scaledownDelay,omitempty"`

	// DeleteDelay is how long a version's Deployment stays after its pods were stopped, such as
	// 90s, 1h30m or 7d.
	// +kubebuilder:default="24h"
	// +optional
	DeleteDelay Duration `json:"deleteDelay,omitempty"`

	// WakeOnQuery starts a stopped version when one of its finished workflows is queried, and stops it again when it is
	// idle. It costs four calls to Temporal a minute for each stopped version.
	// +optional
	WakeOnQuery bool `json:"wakeOnQuery,omitempty"`

	// DeletionPolicy says what deleting the WorkerDeployment does: Drain (the default) waits for pinned workflows,
	// Force does not wait, and Orphan leaves pods and routing unchanged. It may be changed while the deletion
	// waits.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// DeletionPolicy is what deleting a WorkerDeployment does.
//
// +kubebuilder:validation:Enum=Drain;Force;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionDrain  DeletionPolicy = "Drain"
	DeletionForce  DeletionPolicy = "Force"
	DeletionOrphan DeletionPolicy = "Orphan"
)
