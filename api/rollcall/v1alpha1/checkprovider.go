package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelEndpoint must be "true" on each Secret that a provider or a notifier names. The controller sends no other Secret
// anywhere.
const LabelEndpoint = "rollcall.dev/endpoint"

// CheckProvider is a Prometheus server or a webhook for the checks of its namespace. Its address must be public and
// use HTTPS, unless the administrator allows it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CheckProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the provider is, and how it may be used.
	// +required
	Spec CheckProviderSpec `json:"spec"`
}

// CheckProviderList is a list of CheckProviders.
//
// +kubebuilder:object:root=true
type CheckProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CheckProvider `json:"items"`
}

// ClusterCheckProvider is a CheckProvider for the namespaces that it lists. It may have any address. Its Secret is in
// the controller's namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterCheckProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the provider is, and how it may be used.
	// +required
	Spec ClusterCheckProviderSpec `json:"spec"`
}

// ClusterCheckProviderList is a list of ClusterCheckProviders.
//
// +kubebuilder:object:root=true
type ClusterCheckProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterCheckProvider `json:"items"`
}

// CheckProviderSpec describes a Prometheus server or a webhook.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) || has(self.secretRef)",message="set url, or a secretRef whose Secret has the key url"
// +kubebuilder:validation:XValidation:rule="self.type != 'Webhook' || has(self.secretRef)",message="a Webhook needs a secretRef whose Secret has the key signingKey"
type CheckProviderSpec struct {
	// Type is Prometheus or Webhook.
	// +kubebuilder:validation:Enum=Prometheus;Webhook
	// +required
	Type ProviderType `json:"type"`

	// URL is the address. For Prometheus, leave out /api/v1. A url in the Secret takes precedence.
	// +kubebuilder:validation:MaxLength=2000
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^ ]+$')",message="must start with https:// or http://, and have no spaces"
	// +optional
	URL string `json:"url,omitempty"`

	// SecretRef names a Secret with any of the keys url, token, signingKey and ca.crt.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// Templates are queries that checks can name.
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=name
	// +optional
	Templates []QueryTemplate `json:"templates,omitempty"`
}

// ClusterCheckProviderSpec also says who may use the provider.
type ClusterCheckProviderSpec struct {
	CheckProviderSpec `json:",inline"`

	// Namespaces may use the provider. "*" stands for all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +required
	Namespaces []string `json:"namespaces"`

	// AllowQueries lets those namespaces run their own queries, and so read any metric of the server. By default they
	// can run only the templates and the presets.
	// +optional
	AllowQueries bool `json:"allowQueries,omitempty"`
}

// ProviderType is a kind of server that checks can ask.
type ProviderType string

// The types of provider.
const (
	ProviderPrometheus ProviderType = "Prometheus"
	ProviderWebhook    ProviderType = "Webhook"
)

// QueryTemplate is a query with a name.
type QueryTemplate struct {
	// Name is the name that checks use.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +required
	Name string `json:"name"`

	// Query is PromQL that gives one number. It may have the tokens {{namespace}}, {{pods}}, {{buildID}} and {{window}}.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2000
	// +required
	Query string `json:"query"`
}

// SecretReference names a Secret with the label rollcall.dev/endpoint=true.
type SecretReference struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')",message="must be the name of a Secret, without a namespace"
	// +required
	Name string `json:"name"`
}
