package v1alpha1

// ConfigurationSource says what a change of a ConfigMap or a Secret does to the workers.
//
// +kubebuilder:validation:XValidation:rule="self.kind != 'Secret' || self.policy != 'Versioned'",message="Rollcall never copies a Secret, so a Secret cannot be Versioned; use the policy Restart"
type ConfigurationSource struct {
	// Kind is ConfigMap or Secret.
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	// +required
	Kind string `json:"kind"`

	// Name is the object's name, as the pod template has it. "*" stands for every object of this kind that the pods
	// refer to, and that has no entry of its own.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([*]|[a-z0-9]([a-z0-9.-]*[a-z0-9])?)$')",message="must be the name of an object in this namespace, or \"*\" alone for all that the pods refer to"
	// +required
	Name string `json:"name"`

	// Policy is Versioned or Restart. With Versioned, a change is a new version, and each version keeps its own content.
	// With Restart, a change restarts the pods of every version that refers to the object.
	// +kubebuilder:validation:Enum=Versioned;Restart
	// +required
	Policy ConfigurationPolicy `json:"policy"`
}

// ConfigurationPolicy says what a change of a ConfigMap or a Secret does.
type ConfigurationPolicy string

// The policies.
const (
	ConfigurationVersioned ConfigurationPolicy = "Versioned"
	ConfigurationRestart   ConfigurationPolicy = "Restart"
)

// ConfigurationSnapshot is an immutable copy of a ConfigMap.
type ConfigurationSnapshot struct {
	// Source is the ConfigMap that the spec names.
	Source string `json:"source"`

	// Name is the ConfigMap that the version's pods read instead.
	Name string `json:"name"`
}

// RestartStatus is a restart that a change of a ConfigMap or a Secret has caused.
type RestartStatus struct {
	// Phase is Waiting (for another version, or for Temporal), TryingOnePod, ReplacingPods or Stopped.
	Phase RestartPhase `json:"phase"`

	// Sources are the objects that have changed, such as Secret/database.
	// +listType=atomic
	Sources []string `json:"sources"`
}

// RestartPhase says how far a restart has come.
type RestartPhase string

// The phases of a restart.
const (
	RestartWaiting       RestartPhase = "Waiting"
	RestartTryingOnePod  RestartPhase = "TryingOnePod"
	RestartReplacingPods RestartPhase = "ReplacingPods"
	RestartStopped       RestartPhase = "Stopped"
)
