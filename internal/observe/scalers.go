package observe

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// readScalers finds the autoscalers that templates give to each group.
func (r *reader) readScalers(ctx context.Context) {
	templates, _ := r.Kubernetes.Templates(ctx, r.key(r.Object.Name)) // After an error, each group keeps one pod.
	for _, template := range templates {
		for _, group := range r.Spec.Groups {
			most := workload.MaxReplicas(template.Spec, group.Name)
			for _, v := range r.Snapshot.Versions {
				v.Group(group.Name).ScalerMax = max(v.Group(group.Name).ScalerMax, most)
			}
		}
		for _, entry := range template.Status.Versions {
			v := r.Snapshot.Version(state.BuildID(entry.BuildID))
			if v != nil && entry.Kind == workload.ScaledObject && entry.ApplyError == "" {
				// Whether it works matters only while there is no pod.
				g := v.Group(workload.GroupName(entry.WorkerGroup))
				g.ScalesFromZero = g.Wanted() > 0 || r.scaledObjectWorks(ctx, entry)
			}
		}
	}
}

// scaledObjectWorks reports whether KEDA says that a ScaledObject is ready, and nobody has paused it.
func (r *reader) scaledObjectWorks(ctx context.Context, entry v1alpha1.TemplateCopy) bool {
	var object unstructured.Unstructured
	object.SetAPIVersion(entry.APIVersion)
	object.SetKind(entry.Kind)
	if r.Kubernetes.Live.Get(ctx, r.key(entry.ResourceName), &object) != nil {
		return false
	}
	isTrue := map[string]bool{}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		conditionType, _ := fields["type"].(string)
		isTrue[conditionType] = fields["status"] == string(metav1.ConditionTrue)
	}
	return isTrue["Ready"] && !isTrue["Paused"] &&
		object.GetAnnotations()["autoscaling.keda.sh/paused-scale-out"] != "true"
}
