package manifest

import (
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/decode"
)

// CheckQuantities returns an error if an object of a built-in kind has a quantity that the API server would
// never finish decoding. Custom resources are not checked, because the API server does not parse their
// quantities.
func CheckQuantities(object *unstructured.Unstructured) error {
	typed, builtIn := scheme.Scheme.AllKnownTypes()[object.GroupVersionKind()]
	if !builtIn {
		return nil
	}
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return decode.Check(data, typed)
}

// CheckResource returns an error if an object of a built-in kind has an unknown field or a value of the wrong type, or
// is a HorizontalPodAutoscaler with a common mistake.
func CheckResource(object *unstructured.Unstructured) error {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		if group := object.GroupVersionKind().Group; scheme.Scheme.IsGroupRegistered(group) {
			return errors.New("apiVersion: Kubernetes does not have this kind in this version")
		}
		return nil
	}
	if err := errors.Join(err, CheckQuantities(object)); err != nil {
		return err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true); err != nil {
		return err
	}
	switch autoscaler, isAutoscaler := typed.(*autoscalingv2.HorizontalPodAutoscaler); {
	case isAutoscaler && autoscaler.Spec.ScaleTargetRef.Kind == "":
		return errors.New("spec.scaleTargetRef: set it to {}, to have it filled in")
	case isAutoscaler && autoscaler.Spec.MaxReplicas < max(1, ptr.Deref(autoscaler.Spec.MinReplicas, 1)):
		return errors.New("spec.maxReplicas: must be at least 1, and at least minReplicas")
	}
	return nil
}
