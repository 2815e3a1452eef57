package v1alpha1

// Analysis compares a ramping version with the current version, and withdraws the ramping version if it has a
// higher share of bad workflows. A workflow is bad if it failed, timed out, or is stuck on a failing workflow
// task.
type Analysis struct {
	// ToleratedIncreasePercentage is by how many percentage points the target's share of bad workflows
	// may exceed the current version's. The default is 2.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ToleratedIncreasePercentage *float64 `json:"toleratedIncreasePercentage,omitempty"`

	// MaxFailurePercentage is an upper limit on the target's share of bad workflows, regardless of the current
	// version's share. By default there is no limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxFailurePercentage *float64 `json:"maxFailurePercentage,omitempty"`

	// MinSample is how many workflows must start on the target in a step before the versions are compared. The
	// default is 10.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinSample *int32 `json:"minSample,omitempty"`

	// IgnoreWorkflowTypes are not counted for either version. Temporal cannot search for a name that has a double
	// quote, a backslash or a control character.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1000
	// +listType=atomic
	// +optional
	IgnoreWorkflowTypes []string `json:"ignoreWorkflowTypes,omitempty"`

	// OnNoData says what happens when a step ends with fewer than minSample workflows: Proceed (the default), or
	// Hold until there are enough.
	// +optional
	OnNoData NoDataPolicy `json:"onNoData,omitempty"`
}

// NoDataPolicy says what happens when a step ends with too few workflows to compare.
//
// +kubebuilder:validation:Enum=Proceed;Hold
type NoDataPolicy string

// The policies.
const (
	NoDataProceed NoDataPolicy = "Proceed"
	NoDataHold    NoDataPolicy = "Hold"
)

// AnalysisStatus compares the workflows that started during one step: the step in progress, or the step in which
// the version was withdrawn.
type AnalysisStatus struct {
	// Target counts the workflows on the target version.
	Target WorkflowCounts `json:"target"`

	// Current counts the workflows on the current version.
	Current WorkflowCounts `json:"current"`

	// Estimated is true if so many workflows are stuck on their first task that only a sample was checked.
	// +optional
	Estimated bool `json:"estimated,omitempty"`

	// BadWorkflows are the IDs of up to three bad workflows, set when the version is withdrawn.
	// +listType=atomic
	// +optional
	BadWorkflows []string `json:"badWorkflows,omitempty"`
}

// WorkflowCounts counts workflows that started on one version.
type WorkflowCounts struct {
	// Started counts all workflows, including running ones.
	Started int64 `json:"started"`

	// Bad counts workflows that failed, timed out, or are stuck on a failing workflow task.
	Bad int64 `json:"bad"`
}
