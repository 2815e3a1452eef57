package v1alpha1

// Analysis compares a new version with the current version, and withdraws the new version if it does worse. It looks
// for workflows that fail or get stuck, and for activities and Nexus handlers that keep failing.
//
// +kubebuilder:validation:XValidation:rule="!has(self.onFailureAfterPromotion) || has(self.afterPromotion)",fieldPath=".onFailureAfterPromotion",message="needs afterPromotion, such as 10m"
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

	// MaxDurationIncreasePercentage is by how many percent the target's workflows may take longer than the current
	// version's. With 100, they may take twice as long. By default, durations are not compared.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	// +optional
	MaxDurationIncreasePercentage *int32 `json:"maxDurationIncreasePercentage,omitempty"`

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

	// Checks are more signals, from Prometheus or from a webhook.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// OnNoData says what happens when a step ends with fewer than minSample workflows, or with a Prometheus check that
	// has no data: Proceed (the default), or Hold until there is enough.
	// +optional
	OnNoData NoDataPolicy `json:"onNoData,omitempty"`

	// AfterPromotion is how long the analysis goes on after the version has become current, such as 10m. The version
	// is compared with the recent results of the previous version, which keeps its pods. Ready waits for this time.
	// +optional
	AfterPromotion Duration `json:"afterPromotion,omitempty"`

	// OnFailureAfterPromotion says what happens if the analysis fails after the promotion: RollBack (the default), or
	// Report, which only makes the object Degraded.
	// +optional
	OnFailureAfterPromotion FailurePolicy `json:"onFailureAfterPromotion,omitempty"`
}

// FailurePolicy says what happens when the analysis of a current version fails.
//
// +kubebuilder:validation:Enum=RollBack;Report
type FailurePolicy string

// The policies for a failure.
const (
	FailureRollBack FailurePolicy = "RollBack"
	FailureReport   FailurePolicy = "Report"
)

// NoDataPolicy says what happens when a step ends with too few workflows to compare.
//
// +kubebuilder:validation:Enum=Proceed;Hold
type NoDataPolicy string

// The policies.
const (
	NoDataProceed NoDataPolicy = "Proceed"
	NoDataHold    NoDataPolicy = "Hold"
)

// AnalysisStatus compares two versions during one step: the step in progress, or the step in which the version was
// withdrawn. The time after the promotion counts as a step.
type AnalysisStatus struct {
	// Target counts the workflows that started on the target version.
	Target WorkflowCounts `json:"target"`

	// Current counts the workflows that started on the current version. After the promotion, it counts the recent
	// workflows of the previous version.
	Current WorkflowCounts `json:"current"`

	// Estimated is true if so many workflows are stuck on their first task that only a sample was checked.
	// +optional
	Estimated bool `json:"estimated,omitempty"`

	// BadWorkflows are the IDs of up to three bad workflows, set when the version is withdrawn.
	// +listType=atomic
	// +optional
	BadWorkflows []string `json:"badWorkflows,omitempty"`

	// Signals has the counts and the result of each signal.
	// +listType=atomic
	// +optional
	Signals []SignalStatus `json:"signals,omitempty"`

	// Cause is the most common error of the target, set when the analysis fails.
	// +optional
	Cause *Failure `json:"cause,omitempty"`
}

// SignalStatus is what one signal of the analysis has measured.
type SignalStatus struct {
	// Name is workflows, activities, replays, activityTasks, nexusTasks, duration or checks/NAME. Later releases may
	// add signals.
	Name string `json:"name"`

	// Result is Pass, Fail, NoData or Unreachable. Pass means that the signal has found nothing wrong so far.
	Result SignalResult `json:"result"`

	// Target is what the signal counted on the target version.
	Target SignalCounts `json:"target"`

	// Current is what the signal counted on the version that the target is compared with.
	Current SignalCounts `json:"current"`

	// Message says why the signal has no data, or why its counts did not fail the analysis.
	// +optional
	Message string `json:"message,omitempty"`

	// Check is set for a check, which has no counts.
	// +optional
	Check *CheckStatus `json:"check,omitempty"`
}

// SignalResult is the result of one signal.
type SignalResult string

// The results of a signal.
const (
	SignalPass        SignalResult = "Pass"
	SignalFail        SignalResult = "Fail"
	SignalNoData      SignalResult = "NoData"
	SignalUnreachable SignalResult = "Unreachable"
)

// SignalCounts counts workflows or tasks of one version.
type SignalCounts struct {
	// Total is how many the signal has checked.
	Total int64 `json:"total"`

	// Bad is how many of those were bad.
	Bad int64 `json:"bad"`
}

// Failure is one example of an error in a worker.
type Failure struct {
	// WorkflowID is a workflow that has the error.
	// +optional
	WorkflowID string `json:"workflowID,omitempty"`

	// WorkflowType is the type of that workflow.
	// +optional
	WorkflowType string `json:"workflowType,omitempty"`

	// ActivityType is set if an activity has the error.
	// +optional
	ActivityType string `json:"activityType,omitempty"`

	// Error is the start of the error message. It is absent with spec.health.omitErrorMessages.
	// +optional
	Error string `json:"error,omitempty"`
}

// WorkflowCounts counts workflows that started on one version.
type WorkflowCounts struct {
	// Started counts all workflows, including running ones.
	Started int64 `json:"started"`

	// Bad counts workflows that failed, timed out, or are stuck on a failing workflow task.
	Bad int64 `json:"bad"`
}
