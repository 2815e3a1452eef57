package simulation

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

const hpa, scaledObject = "HorizontalPodAutoscaler", "ScaledObject"

// changeTemplate creates the templates "serving" and "draining", or changes which version statuses they cover.
func (w *world) changeTemplate() {
	serving := pick(w, []v1alpha1.VersionStatus{v1alpha1.VersionCurrent},
		[]v1alpha1.VersionStatus{v1alpha1.VersionCurrent, v1alpha1.VersionRamping})
	draining := []v1alpha1.VersionStatus{v1alpha1.VersionDraining, v1alpha1.VersionDrained}
	w.note("an HPA scales %v, and KEDA %v", serving, draining)
	w.putTemplate("serving", "autoscaling/v2", hpa, serving)
	w.putTemplate("draining", "keda.sh/v1alpha1", scaledObject, draining)
}

func (w *world) putTemplate(templateName, apiVersion, kind string, statuses []v1alpha1.VersionStatus) {
	template := &v1alpha1.WorkerResourceTemplate{ObjectMeta: w.meta(templateName)}
	if before := get[*v1alpha1.WorkerResourceTemplate](w.live, templateName); before != nil {
		template = clone(before)
	}
	template.Generation++
	template.Spec = v1alpha1.WorkerResourceTemplateSpec{
		WorkerDeploymentRef: &v1alpha1.WorkerDeploymentReference{Name: name}, VersionStatuses: statuses,
	}
	template.Spec.Template.Raw = fmt.Appendf(nil,
		`{"apiVersion": %q, "kind": %q, "spec": {"scaleTargetRef": {}, "maxReplicas": %d}}`, apiVersion, kind, pick(w, 5, 9))
	w.put(template)
}

// scalersOf returns the kinds of the autoscalers that are rendered for the version and worker group of child.
func (w *world) scalersOf(child metav1.Object) (kinds []string) {
	for _, rendered := range all[*metav1.PartialObjectMetadata](w.live) {
		if workload.BuildOf(rendered) == workload.BuildOf(child) && workload.GroupOf(rendered) == workload.GroupOf(child) {
			kinds = append(kinds, rendered.Kind)
		}
	}
	return kinds
}

// checkRendered requires that a Deployment never has two autoscalers.
func (w *world) checkRendered(rendered *metav1.PartialObjectMetadata) {
	w.note("  applies %s %s", rendered.Kind, rendered.Name)
	others := slices.DeleteFunc(w.scalersOf(rendered), func(kind string) bool { return kind == rendered.Kind })
	w.require(len(others) == 0 || w.sawFault, 9, "%s gets a second autoscaler", workload.BuildOf(rendered))
}

// misplacedAutoscaler describes an autoscaler that is missing or should not exist in a settled world. It
// returns "" if there is none.
func (w *world) misplacedAutoscaler() string {
	if get[*v1alpha1.WorkerResourceTemplate](w.live, "serving") == nil {
		return ""
	}
	placed := 0
	for _, deployment := range all[*appsv1.Deployment](w.live) {
		kinds := w.scalersOf(deployment)
		placed += len(kinds)
		if len(kinds) > 1 || len(kinds) > 0 && w.spec.Autoscaling != nil ||
			slices.Contains(kinds, hpa) != (string(workload.BuildOf(deployment)) == w.specBuild && w.spec.Autoscaling == nil) {
			return fmt.Sprintf("%s has the autoscalers %v", deployment.Name, kinds)
		}
	}
	if placed != len(all[*metav1.PartialObjectMetadata](w.live)) {
		return "a copy has outlived its Deployment"
	}
	return ""
}
