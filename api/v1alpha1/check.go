package v1alpha1

// Check asks Prometheus or a webhook about the new version, once in each window.
type Check struct {
	// Name identifies the check in the status.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')",message="must have only lower-case letters, digits and '-', such as error-rate"
	// +required
	Name string `json:"name"`

	// ProviderRef names the object that has the address.
	// +required
	ProviderRef ProviderReference `json:"providerRef"`

	// Prometheus is the query and its limits. Omit it for a provider of the type Webhook.
	// +optional
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`

	// Window is the time that each result covers, from 5s to 1h. The default is 1m.
	// +optional
	Window Duration `json:"window,omitempty"`

	// BadWindows is after how many results of Fail, with no Pass between them, the check has failed. The default is 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	BadWindows *int32 `json:"badWindows,omitempty"`

	// OnFailure is Withdraw (the default), Hold (until a window passes) or Report (which only makes the object Degraded).
	// +kubebuilder:validation:Enum=Withdraw;Hold;Report
	// +optional
	OnFailure CheckFailurePolicy `json:"onFailure,omitempty"`
}

// CheckFailurePolicy says what happens when a check has failed.
type CheckFailurePolicy string

// The policies for a failed check.
const (
	CheckWithdraw CheckFailurePolicy = "Withdraw"
	CheckHold     CheckFailurePolicy = "Hold"
	CheckReport   CheckFailurePolicy = "Report"
)

// ProviderReference names a CheckProvider or a ClusterCheckProvider.
type ProviderReference struct {
	// Kind is CheckProvider (the default), which is in the same namespace, or ClusterCheckProvider.
	// +kubebuilder:validation:Enum=CheckProvider;ClusterCheckProvider
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name is the provider's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')",message="must be the name of a provider, and not an address"
	// +required
	Name string `json:"name"`
}

// PrometheusCheck is one query, which is run for each of the two versions, and the limits for its value.
//
// +kubebuilder:validation:XValidation:rule="[has(self.preset), has(self.template), has(self.query)].exists_one(set, set)",message="set exactly one of preset, template and query"
// +kubebuilder:validation:XValidation:rule="has(self.preset) || has(self.maxIncreasePercentage) || has(self.maxIncrease) || has(self.max) || has(self.min)",message="set a limit: maxIncreasePercentage, maxIncrease, max or min"
type PrometheusCheck struct {
	// Preset is ActivityErrors (the share of attempts that fail, from 0 to 1) or ActivityLatency (their mean duration in
	// seconds). Without a limit, they have maxIncrease 0.05 and maxIncreasePercentage 100.
	// +kubebuilder:validation:Enum=ActivityErrors;ActivityLatency
	// +optional
	Preset CheckPreset `json:"preset,omitempty"`

	// Template names one of the provider's queries.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Template string `json:"template,omitempty"`

	// Query is PromQL that gives one number. It may have the tokens {{namespace}}, {{pods}}, {{buildID}} and {{window}}.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2000
	// +optional
	Query string `json:"query,omitempty"`

	// MaxIncreasePercentage is by how many percent the target's value may exceed the current version's.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxIncreasePercentage *float64 `json:"maxIncreasePercentage,omitempty"`

	// MaxIncrease is the same in the value's own unit. If both are set, they add up.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxIncrease *float64 `json:"maxIncrease,omitempty"`

	// Max is the highest value that the target may have.
	// +optional
	Max *float64 `json:"max,omitempty"`

	// Min is the lowest value that the target may have.
	// +optional
	Min *float64 `json:"min,omitempty"`
}

// CheckPreset is a query that works with the metrics of Temporal's SDKs.
type CheckPreset string

// The presets.
const (
	PresetActivityErrors  CheckPreset = "ActivityErrors"
	PresetActivityLatency CheckPreset = "ActivityLatency"
)

// CheckStatus has the details of a check's last window.
type CheckStatus struct {
	// Query is the query for the target, with its tokens replaced.
	// +optional
	Query string `json:"query,omitempty"`

	// TargetValue is the target's value, as a decimal number.
	// +optional
	TargetValue string `json:"targetValue,omitempty"`

	// CurrentValue is the value of the version that the target is compared with.
	// +optional
	CurrentValue string `json:"currentValue,omitempty"`

	// BadWindows counts the results of Fail since the last Pass.
	// +optional
	BadWindows int32 `json:"badWindows,omitempty"`
}

// CheckRun is the result of "rollcall check".
type CheckRun struct {
	// Request is the value of the annotation that asked for it.
	Request string `json:"request"`

	// Results has one entry for each check.
	// +listType=atomic
	// +optional
	Results []SignalStatus `json:"results,omitempty"`
}
