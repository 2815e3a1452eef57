package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	temporalv1alpha1 "github.com/rollcall/rollcall/api/v1alpha1"
)

// ConditionDelivering is False while a notifier cannot send, or its receiver does not accept a message.
const ConditionDelivering temporalv1alpha1.ConditionType = "Delivering"

// AnnotationTest on a notifier asks for a sample message. Each new value sends one.
const AnnotationTest = "rollcall.dev/test"

// Notifier sends messages about the WorkerDeployments in its namespace. Its address must be public and use HTTPS,
// unless the administrator allows it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Notifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where to send which events.
	// +required
	Spec NotifierSpec `json:"spec"`

	// Status says whether messages arrive, and which have been delivered.
	// +kubebuilder:default={}
	// +optional
	Status NotifierStatus `json:"status,omitzero"`
}

// NotifierList is a list of Notifiers.
//
// +kubebuilder:object:root=true
type NotifierList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Notifier `json:"items"`
}

// ClusterNotifier sends messages about the WorkerDeployments in all namespaces. It may have any address. Its Secret is
// in the controller's namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterNotifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where to send which events.
	// +required
	Spec ClusterNotifierSpec `json:"spec"`

	// Status says whether messages arrive, and which have been delivered.
	// +kubebuilder:default={}
	// +optional
	Status NotifierStatus `json:"status,omitzero"`
}

// ClusterNotifierList is a list of ClusterNotifiers.
//
// +kubebuilder:object:root=true
type ClusterNotifierList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterNotifier `json:"items"`
}

// NotifierSpec says where to send which events.
type NotifierSpec struct {
	// Type is Slack, Teams or Webhook.
	// +kubebuilder:validation:Enum=Slack;Teams;Webhook
	// +required
	Type NotifierType `json:"type"`

	// SecretRef names a Secret with the key url, and optionally signingKey, token and ca.crt.
	// +required
	SecretRef SecretReference `json:"secretRef"`

	// Selector selects WorkerDeployments by their labels. The default is all.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Events are those to send: Started, NeedsApproval, Completed, Withdrawn, Stalled, Unavailable, WorkflowsStuck and
	// Recovered. The default is all.
	// +kubebuilder:validation:MinItems=1
	// +listType=set
	// +optional
	Events []temporalv1alpha1.NoticeEvent `json:"events,omitempty"`
}

// ClusterNotifierSpec can also select namespaces.
type ClusterNotifierSpec struct {
	NotifierSpec `json:",inline"`

	// NamespaceSelector selects namespaces by their labels. The default is all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// NotifierType is a format of messages.
type NotifierType string

// The types of notifier.
const (
	NotifierSlack   NotifierType = "Slack"
	NotifierTeams   NotifierType = "Teams"
	NotifierWebhook NotifierType = "Webhook"
)

// NotifierStatus says whether messages arrive, and which have been delivered.
type NotifierStatus struct {
	// ObservedGeneration is the generation that this status describes; -1 before the first reconcile.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Delivering, and Ready, which follows it. They say why nothing arrives.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// LastDeliveredAt is when the receiver last accepted a message.
	// +optional
	LastDeliveredAt *metav1.Time `json:"lastDeliveredAt,omitempty"`

	// DeliveredUntil is a time up to which all notices have been delivered.
	// +optional
	DeliveredUntil *metav1.MicroTime `json:"deliveredUntil,omitempty"`

	// Delivered has the IDs of the later notices that have been delivered too.
	// +listType=atomic
	// +optional
	Delivered []string `json:"delivered,omitempty"`

	// Test is the result of the last sample message.
	// +optional
	Test *TestStatus `json:"test,omitempty"`
}

// TestStatus is the result of a sample message.
type TestStatus struct {
	// Request is the value of the annotation that asked for it.
	Request string `json:"request"`

	// Delivered is false while the controller keeps trying. Ready says why.
	Delivered bool `json:"delivered"`
}
