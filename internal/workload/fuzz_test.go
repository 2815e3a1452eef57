package workload_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/workload"
)

func FuzzTemplate(f *testing.F) {
	f.Add([]byte(`{"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler","spec":{"scaleTargetRef":{},`+
		`"metrics":[{"external":{"metric":{"selector":{"matchLabels":{}}},`+
		`"target":{"value":"1e-{{temporal_namespace}}"}}}]}}`), "2000000000")
	f.Add([]byte(`{"apiVersion":"keda.sh/v1","kind":"ScaledObject","metadata":{"labels":{"a":"b"}},`+
		`"spec":{"triggers":[{"type":"temporal","metadata":{"namespace":""}}]}}`), "default")
	f.Add([]byte(`{"apiVersion":"policy/v1","kind":"PodDisruptionBudget",`+
		`"spec":{"selector":{"matchLabels":{}},"targetRef":{}}}`), "")
	f.Fuzz(func(t *testing.T, content []byte, temporalNamespace string) {
		template := &v1alpha1.WorkerResourceTemplate{
			Spec: v1alpha1.WorkerResourceTemplateSpec{Template: runtime.RawExtension{Raw: content}},
		}
		place := workload.Place{
			Worker: workload.Worker{Namespace: "shop", Name: "orders", TemporalNamespace: temporalNamespace},
			Build:  "v1", Deployment: "orders-v1",
		}
		rendered, err := workload.RenderResource(template, place, false)
		if err != nil || manifest.CheckQuantities(rendered.Unstructured) != nil {
			return
		}
		if rendered.GetNamespace() != "shop" || workload.BuildOf(rendered) != "v1" ||
			len(rendered.GetOwnerReferences()) != 1 {
			t.Errorf("the template changed the namespace, version or owner of the result: %v", rendered.Object["metadata"])
		}
	})
}
