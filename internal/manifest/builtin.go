package manifest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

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
