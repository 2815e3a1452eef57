package dependency_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/pkg/dependency"
)

func FuzzAnnotationAndObject(f *testing.F) {
	f.Add(`{"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "namespace": "shop"}`,
		[]byte(`{"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [{"type": "Failed", "status": "True"}]}}`))
	f.Add(`{"apiVersion": "v1", "kind": "Secret", "name": "../a"}`,
		[]byte(`{"apiVersion": "a.test/v1", "kind": "Broker", "metadata": {"generation": 2}, `+
			`"status": {"observedGeneration": 2, `+
			`"conditions": [{"type": "Ready", "status": "False", "reason": "Down", "message": "m"}]}}`))
	f.Fuzz(func(t *testing.T, annotation string, content []byte) {
		annotations := map[string]string{dependency.Annotation: annotation}
		refs, _ := dependency.FromAnnotation(&metav1.ObjectMeta{Namespace: "shop", Annotations: annotations})
		for _, ref := range refs {
			if strings.Contains(ref.Name, "/") || ref.APIVersion == "v1" && ref.Kind == "Secret" {
				t.Errorf("%+v is accepted", ref)
			}
		}
		// Test only custom resources, which may contain anything. The API server validates built-in kinds.
		if object := (&unstructured.Unstructured{}); object.UnmarshalJSON(content) == nil {
			object.SetAPIVersion("example.test/v1")
			if readiness := dependency.Evaluate(object); readiness.Reason == "" || readiness.Message == "" {
				t.Errorf("its readiness is %+v", readiness)
			}
		}
	})
}
