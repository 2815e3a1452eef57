package v1alpha1

// Health configures how the controller looks at the workflows and activities of every version.
type Health struct {
	// DisableChecks turns off the checks that report WorkflowsStuck and ActivitiesFailing. An analysis still runs.
	// +optional
	DisableChecks bool `json:"disableChecks,omitempty"`

	// IgnoreActivityTypes are activities that fail on purpose, such as one that polls by failing. Neither the checks
	// nor an analysis count their failures.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1000
	// +listType=atomic
	// +optional
	IgnoreActivityTypes []string `json:"ignoreActivityTypes,omitempty"`

	// OmitErrorMessages keeps the error messages of workflows, activities and gates out of the status and the events.
	// Set it if those messages may contain private data.
	// +optional
	OmitErrorMessages bool `json:"omitErrorMessages,omitempty"`
}
