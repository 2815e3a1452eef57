package state

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/decode"
)

// DecodeSpec decodes a stored spec. If a value cannot be decoded, the result still has workerOptions, rollout, health
// and sunset. Those are enough to report on the workers, end a bad ramp and delete the object.
func DecodeSpec(data []byte) (spec v1alpha1.WorkerDeploymentSpec, err error) {
	var whole struct {
		Spec *v1alpha1.WorkerDeploymentSpec `json:"spec"`
	}
	whole.Spec = &spec
	// The wrapper makes an error name the field as "spec...".
	if err = decode.Unmarshal(fmt.Appendf(nil, `{"spec":%s}`, data), &whole); err == nil {
		return spec, nil
	}
	var part struct {
		WorkerOptions v1alpha1.WorkerOptions `json:"workerOptions"`
		Rollout       v1alpha1.Rollout       `json:"rollout"`
		Sunset        v1alpha1.Sunset        `json:"sunset"`
		Health        *v1alpha1.Health       `json:"health"`
	}
	_ = kjson.Unmarshal(data, &part) // These fields hold no quantity. A bad value stays empty.
	return v1alpha1.WorkerDeploymentSpec{
		WorkerOptions: part.WorkerOptions, Rollout: part.Rollout, Sunset: part.Sunset, Health: part.Health,
	}, fmt.Errorf("spec holds a value that cannot be read: %w", err)
}

// ParseStoredSpec decodes and parses a spec.
func ParseStoredSpec(metadata metav1.ObjectMeta, data []byte) Spec {
	typed, err := DecodeSpec(data)
	spec := ParseSpec(&v1alpha1.WorkerDeployment{ObjectMeta: metadata, Spec: typed})
	if err != nil {
		spec.Invalid = err
	}
	return spec
}
