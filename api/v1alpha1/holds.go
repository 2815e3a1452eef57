package v1alpha1

// Hold is one thing that a rollout waits for.
type Hold struct {
	// Type says what kind of thing that is. Later releases may add types.
	Type HoldType `json:"type"`

	// Message says what the controller saw.
	Message string `json:"message"`

	// Advice says what a person can do about it.
	// +optional
	Advice string `json:"advice,omitempty"`

	// Verb is the steering request that ends the hold, if there is one.
	// +optional
	Verb Verb `json:"verb,omitempty"`

	// BuildID is the version whose pods or workers are the cause.
	// +optional
	BuildID string `json:"buildID,omitempty"`

	// Object is the Kubernetes object that is the cause: a dependency, a Connection, a Secret or a ConfigMap.
	// +optional
	Object *HoldObject `json:"object,omitempty"`

	// Approval says who may end a hold of the type Approval.
	// +optional
	Approval *Approval `json:"approval,omitempty"`

	// WorkflowID is the workflow that is the cause.
	// +optional
	WorkflowID string `json:"workflowID,omitempty"`
}

// HoldObject names an object in the WorkerDeployment's namespace, or a ClusterConnection.
type HoldObject struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`

	// Kind is the object's kind.
	Kind string `json:"kind"`

	// Name is the object's name.
	Name string `json:"name"`
}

// HoldType is a kind of thing that a rollout can wait for. docs/holds.md explains each.
type HoldType string

// The types of hold.
const (
	HoldInvalidSpec           HoldType = "InvalidSpec"
	HoldManagedElsewhere      HoldType = "ManagedElsewhere"
	HoldConfigurationChanging HoldType = "ConfigurationChanging"
	HoldConfigurationMissing  HoldType = "ConfigurationMissing"
	HoldVersionLimit          HoldType = "VersionLimit"
	HoldAborted               HoldType = "Aborted"
	HoldAnalysisFailed        HoldType = "AnalysisFailed"
	HoldRecordUnreadable      HoldType = "RecordUnreadable"
	HoldGateFailed            HoldType = "GateFailed"
	HoldDeleting              HoldType = "Deleting"
	HoldConnection            HoldType = "Connection"
	HoldUnknown               HoldType = "Unknown"
	HoldPaused                HoldType = "Paused"
	HoldDependency            HoldType = "Dependency"
	HoldPods                  HoldType = "Pods"
	HoldPollers               HoldType = "Pollers"
	HoldTaskQueueConflict     HoldType = "TaskQueueConflict"
	HoldTaskQueueMismatch     HoldType = "TaskQueueMismatch"
	HoldGateInput             HoldType = "GateInput"
	HoldGate                  HoldType = "Gate"
	HoldCapacity              HoldType = "Capacity"
	HoldManual                HoldType = "Manual"
	HoldCheck                 HoldType = "Check"
	HoldApproval              HoldType = "Approval"
	HoldAnalysis              HoldType = "Analysis"
	HoldStep                  HoldType = "Step"
	HoldVerifying             HoldType = "Verifying"
)
