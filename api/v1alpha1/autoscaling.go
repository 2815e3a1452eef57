package v1alpha1

// Autoscaling sizes each version by its own load.
//
// +kubebuilder:validation:XValidation:rule="self.?minReplicas.orValue(1) <= self.maxReplicas",message="minReplicas must not be above maxReplicas"
type Autoscaling struct {
	// MinReplicas is the least number of pods of each version. With 0, an idle version sleeps. The default is 1.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// MaxReplicas is the largest number of pods of each version.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +required
	MaxReplicas int32 `json:"maxReplicas"`

	// TargetUtilizationPercentage is the largest share of the slots that should be in use. The default is 80.
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=100
	// +optional
	TargetUtilizationPercentage *int32 `json:"targetUtilizationPercentage,omitempty"`

	// DrainTime is the time within which the added pods should work off a backlog. The default is 1m.
	// +optional
	DrainTime Duration `json:"drainTime,omitempty"`

	// StabilizationWindow is how long the load must stay lower before pods are removed. The default is 30s.
	// +optional
	StabilizationWindow Duration `json:"stabilizationWindow,omitempty"`

	// IdleTimeout is how long a version must have had no work before it sleeps. The default is 5m.
	// +optional
	IdleTimeout Duration `json:"idleTimeout,omitempty"`

	// SlotsPerPod is how many tasks of one queue a pod can run at once. The default is what the workers report,
	// unless that is their SDK's default.
	// +kubebuilder:validation:Minimum=1
	// +optional
	SlotsPerPod *int32 `json:"slotsPerPod,omitempty"`

	// Mode is Scale, or Recommend to only report the size. The default is Scale.
	// +optional
	Mode AutoscalingMode `json:"mode,omitempty"`
}

// AutoscalingMode says whether Rollcall acts on the size that it computes.
//
// +kubebuilder:validation:Enum=Scale;Recommend
type AutoscalingMode string

// The modes.
const (
	AutoscalingScale     AutoscalingMode = "Scale"
	AutoscalingRecommend AutoscalingMode = "Recommend"
)

// AutoscalingStatus is the size of one group of one version. It is updated when replicas or the reasons of the limits
// change.
type AutoscalingStatus struct {
	// WorkerGroup is the group, if there are groups.
	// +optional
	WorkerGroup string `json:"workerGroup,omitempty"`

	// Replicas is the number of pods that Rollcall has chosen, or recommends.
	Replicas int32 `json:"replicas"`

	// Message is the load at the time of that choice.
	Message string `json:"message"`

	// Limits say what keeps the size from following the load.
	// +listType=atomic
	// +optional
	Limits []AutoscalingLimit `json:"limits,omitempty"`
}

// AutoscalingLimit is one thing that keeps the size from following the load.
type AutoscalingLimit struct {
	// Reason is the kind of limit.
	Reason Reason `json:"reason"`

	// Message describes the limit, and what to do about it.
	Message string `json:"message"`
}

// ReservedReplicas is the least number of pods that one group needs for a rollout. Rollcall raises the minimum of the
// group's rendered autoscaler to it.
type ReservedReplicas struct {
	// WorkerGroup is the group, if there are groups.
	// +optional
	WorkerGroup string `json:"workerGroup,omitempty"`

	// Replicas is the number of pods.
	Replicas int32 `json:"replicas"`
}
