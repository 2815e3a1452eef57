package manifest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollcall/rollcall/internal/decode"
)

// CheckQuantities refuses an object of a built-in kind that the API server would never finish decoding.
// The server parses no quantity in a custom resource.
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
