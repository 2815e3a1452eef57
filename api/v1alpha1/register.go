// Package v1alpha1 holds the temporal.io/v1alpha1 kinds, and the conditions and reasons that they report.
//
// +kubebuilder:object:generate=true
// +groupName=temporal.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "temporal.io", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&WorkerDeployment{}, &WorkerDeploymentList{},
		&Connection{}, &ConnectionList{},
		&ClusterConnection{}, &ClusterConnectionList{},
		&WorkerResourceTemplate{}, &WorkerResourceTemplateList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
