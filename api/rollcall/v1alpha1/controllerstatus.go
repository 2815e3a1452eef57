// Package v1alpha1 holds the rollcall.dev/v1alpha1 kinds.
//
// +kubebuilder:object:generate=true
// +groupName=rollcall.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "rollcall.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ControllerStatus{}, &ControllerStatusList{},
		&CheckProvider{}, &CheckProviderList{}, &ClusterCheckProvider{}, &ClusterCheckProviderList{},
		&Notifier{}, &NotifierList{}, &ClusterNotifier{}, &ClusterNotifierList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// ControllerStatusName names the ControllerStatus, and its Lease, in the controller's namespace.
const ControllerStatusName = "rollcall"

// ControllerStatus reports the health of the controller itself. The controller creates this object. A stopped
// controller cannot update it, so trust it only while the Lease of the same name has not expired.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.versions[?(@.name=="operator")].version`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Progressing",type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ControllerStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is empty: there is nothing to configure.
	// +optional
	Spec ControllerSpec `json:"spec"`

	// Status is the controller's health.
	// +optional
	Status ControllerHealth `json:"status,omitzero"`
}

// ControllerStatusList is a list of ControllerStatuses.
//
// +kubebuilder:object:root=true
type ControllerStatusList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ControllerStatus `json:"items"`
}

// ControllerSpec is empty.
type ControllerSpec struct{}

// ControllerHealth has the same fields as the status of an OpenShift ClusterOperator.
type ControllerHealth struct {
	// Conditions are Available, Progressing, Degraded and Upgradeable, and the conditions they are derived from.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Versions has the entry "operator", which changes only when no pod of an older release is left.
	// +listType=atomic
	// +optional
	Versions []ComponentVersion `json:"versions,omitempty"`

	// RelatedObjects are the objects that a support bundle should collect.
	// +listType=atomic
	// +optional
	RelatedObjects []RelatedObject `json:"relatedObjects,omitempty"`
}

// ComponentVersion is the version of one component.
type ComponentVersion struct {
	// Name is the component's name.
	Name string `json:"name"`

	// Version is the component's version.
	Version string `json:"version"`
}

// RelatedObject names one object, or all objects of a resource.
type RelatedObject struct {
	// Group is the API group; empty for the core group.
	Group string `json:"group"`

	// Resource is the plural name of the kind.
	Resource string `json:"resource"`

	// Namespace is the object's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name; empty for all.
	Name string `json:"name"`
}
