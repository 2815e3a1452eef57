package v1alpha1

// Analysis withdraws a ramping version whose workflows do worse than the current version's. A workflow
// is bad if it failed, timed out, or is stuck on a failing workflow task.
type Analysis struct {
	// ToleratedIncreasePercentage is by how many percentage points the target's share of bad workflows
	// may exceed the current version's. The default is 2.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ToleratedIncreasePercentage *float64 `json:"toleratedIncreasePercentage,omitempty"`

	// MaxFailurePercentage is a ceiling on the target's share of bad workflows, however the current
	// version does. There is none by default.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxFailurePercentage *float64 `json:"maxFailurePercentage,omitempty"`

	// MinSample is how many workflows must have started on the target in a step before they are judged.
	// The default is 10.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinSample *int32 `json:"minSample,omitempty"`

	// IgnoreWorkflowTypes are counted on neither side. Temporal cannot search for a name that has a
	// double quote, a backslash or a control character.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1000
	// +listType=atomic
	// +optional
	IgnoreWorkflowTypes []string `json:"ignoreWorkflowTypes,omitempty"`

	// OnNoData is what a step does that ends with less than minSample: Proceed (the default), or Hold
	// until there are that many.
	// +optional
	OnNoData NoDataPolicy `json:"onNoData,omitempty"`
}

// NoDataPolicy is what a step does that had too few workflows to judge.
//
// +kubebuilder:validation:Enum=Proceed;Hold
type NoDataPolicy string

// The policies.
const (
	NoDataProceed NoDataPolicy = "Proceed"
	NoDataHold    NoDataPolicy = "Hold"
)

// AnalysisStatus compares the workflows that started during one step: the present one, or the one for
// which the version was withdrawn.
type AnalysisStatus struct {
	// Target counts those on the target version.
	Target WorkflowCounts `json:"target"`

	// Current counts those on the current version.
	Current WorkflowCounts `json:"current"`

	// Estimated is true if so many are stuck on their first task that only a sample was looked at.
	// +optional
	Estimated bool `json:"estimated,omitempty"`

	// BadWorkflows are up to three IDs to open, once the version is withdrawn.
	// +listType=atomic
	// +optional
	BadWorkflows []string `json:"badWorkflows,omitempty"`
}

// WorkflowCounts counts workflows that started on one version.
type WorkflowCounts struct {
	// Started counts all, also those that still run.
	Started int64 `json:"started"`

	// Bad counts those that failed, timed out, or are stuck on a failing workflow task.
	Bad int64 `json:"bad"`
}
