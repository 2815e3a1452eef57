package controller

import (
	stdjson "encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// Stored is a WorkerDeployment whose spec stays undecoded until its own pass. A schema
// admits values that Go cannot parse, and one of those in a typed list would stop the informer for
// every object.
type Stored struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              stdjson.RawMessage              `json:"spec"`
	Status            v1alpha1.WorkerDeploymentStatus `json:"status"`
}

type StoredList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Stored `json:"items"`
}

func (in *Stored) DeepCopyObject() runtime.Object {
	return &Stored{in.TypeMeta, *in.ObjectMeta.DeepCopy(), slices.Clone(in.Spec), *in.Status.DeepCopy()}
}

func (in *StoredList) DeepCopyObject() runtime.Object {
	out := &StoredList{in.TypeMeta, *in.ListMeta.DeepCopy(), make([]Stored, len(in.Items))}
	for i := range in.Items {
		out.Items[i] = *in.Items[i].DeepCopyObject().(*Stored)
	}
	return out
}

func (in *Stored) parse() rollout.Spec { return rollout.ParseStoredSpec(in.ObjectMeta, in.Spec) }

// firstLook reports whether no controller has written a status yet.
func (in *Stored) firstLook() bool { return len(in.Status.Conditions) == 0 }

// placement parses only where in Temporal the workers are, and how to delete them. That is enough to
// report on them.
func (in *Stored) placement() rollout.Spec {
	var part struct {
		WorkerOptions v1alpha1.WorkerOptions `json:"workerOptions"`
		Sunset        v1alpha1.Sunset        `json:"sunset"`
	}
	_ = json.Unmarshal(in.Spec, &part) // It holds only strings; what is unreadable stays empty.
	return rollout.ParseSpec(&v1alpha1.WorkerDeployment{
		ObjectMeta: in.ObjectMeta, Spec: v1alpha1.WorkerDeploymentSpec{WorkerOptions: part.WorkerOptions, Sunset: part.Sunset},
	})
}
