package kube

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/pkg/dependency"
)

// WorkerDeploymentKind is the kind that the type WorkerDeployment is registered as.
var WorkerDeploymentKind = v1alpha1.GroupVersion.WithKind("WorkerDeployment")

// WorkerDeployment is a v1alpha1.WorkerDeployment whose spec is not decoded yet. The CRD's schema accepts some values
// that Go cannot parse. In a typed list, one such value would stop the informer for every object.
type WorkerDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage                 `json:"spec"`
	Status            v1alpha1.WorkerDeploymentStatus `json:"status"`
}

// WorkerDeploymentList is a list of WorkerDeployment.
type WorkerDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []WorkerDeployment `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (in *WorkerDeployment) DeepCopyObject() runtime.Object {
	return &WorkerDeployment{in.TypeMeta, *in.ObjectMeta.DeepCopy(), slices.Clone(in.Spec), *in.Status.DeepCopy()}
}

// DeepCopyObject implements runtime.Object.
func (in *WorkerDeploymentList) DeepCopyObject() runtime.Object {
	out := &WorkerDeploymentList{in.TypeMeta, *in.ListMeta.DeepCopy(), make([]WorkerDeployment, len(in.Items))}
	for i := range in.Items {
		out.Items[i] = *in.Items[i].DeepCopyObject().(*WorkerDeployment)
	}
	return out
}

// NoStatusYet reports whether no controller has written a status.
func (in *WorkerDeployment) NoStatusYet() bool { return len(in.Status.Conditions) == 0 }

// ParseSpec parses the whole spec. That hashes the pod templates, so keep the result for the generation.
func (in *WorkerDeployment) ParseSpec() state.Spec {
	return state.ParseStoredSpec(in.ObjectMeta, in.Spec)
}

// ParseLocation parses only where the workers are in Temporal, and how to delete them.
func (in *WorkerDeployment) ParseLocation() state.Spec {
	var part struct {
		WorkerOptions v1alpha1.WorkerOptions `json:"workerOptions"`
		Sunset        v1alpha1.Sunset        `json:"sunset"`
	}
	_ = kjson.Unmarshal(in.Spec, &part) // These fields hold only strings. A bad value stays empty.
	return state.ParseSpec(&v1alpha1.WorkerDeployment{
		ObjectMeta: in.ObjectMeta,
		Spec:       v1alpha1.WorkerDeploymentSpec{WorkerOptions: part.WorkerOptions, Sunset: part.Sunset},
	})
}

// ParseGroupSizes parses only the name, the replicas and the autoscaling of each group. It decodes no pod template.
func (in *WorkerDeployment) ParseGroupSizes() []workload.Group {
	type size struct {
		Replicas *int32 `json:"replicas"`
	}
	var part struct {
		size
		Deployment   *size                 `json:"deployment"`
		Autoscaling  *v1alpha1.Autoscaling `json:"autoscaling"`
		WorkerGroups []struct {
			Name        string                `json:"name"`
			Deployment  size                  `json:"deployment"`
			Autoscaling *v1alpha1.Autoscaling `json:"autoscaling"`
		} `json:"workerGroups"`
	}
	_ = kjson.Unmarshal(in.Spec, &part) // A bad value stays empty.
	spec := v1alpha1.WorkerDeploymentSpec{Replicas: part.Replicas, Autoscaling: part.Autoscaling}
	if part.Deployment != nil {
		spec.Deployment = &v1alpha1.DeploymentSpec{Replicas: part.Deployment.Replicas}
	}
	for _, group := range part.WorkerGroups {
		spec.WorkerGroups = append(spec.WorkerGroups, v1alpha1.WorkerGroup{
			Name: group.Name, Autoscaling: group.Autoscaling,
			Deployment: v1alpha1.DeploymentSpec{Replicas: group.Deployment.Replicas},
		})
	}
	return state.ParseGroups(spec)
}

// ParseDependsOn parses only spec.dependsOn.
func (in *WorkerDeployment) ParseDependsOn() []dependency.Reference {
	var part struct {
		DependsOn []dependency.Reference `json:"dependsOn"`
	}
	_ = kjson.Unmarshal(in.Spec, &part) // This field holds only strings. A bad value stays empty.
	return part.DependsOn
}
