package workload

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// ScaledObject is the kind of KEDA's autoscaler. Unlike a HorizontalPodAutoscaler, it scales up from zero.
const ScaledObject = "ScaledObject"

// scalerFields are the fields of an autoscaler's spec that limit the replicas, with their defaults.
type scalerFields struct {
	min, max               string
	defaultMin, defaultMax int64
}

var scalers = map[string]scalerFields{
	"HorizontalPodAutoscaler": {"minReplicas", "maxReplicas", 1, 1},
	"WatermarkPodAutoscaler":  {"minReplicas", "maxReplicas", 1, 1},
	ScaledObject:              {"minReplicaCount", "maxReplicaCount", 0, 100},
}

// replicaLimits returns zeros unless the object is an autoscaler whose minimum Rollcall can raise.
func replicaLimits(object *unstructured.Unstructured) (least, most int64) {
	fields, spec := scalers[object.GetKind()], child(object.Object, "spec")
	least, _ = spec[fields.min].(int64)
	most, _ = spec[fields.max].(int64)
	return cmp.Or(least, fields.defaultMin), cmp.Or(most, fields.defaultMax)
}

// MaxReplicas returns the maximum of the autoscaler that a template gives to a group. It is zero if there is none whose
// minimum Rollcall can raise.
func MaxReplicas(template v1alpha1.WorkerResourceTemplateSpec, group GroupName) int32 {
	var object unstructured.Unstructured
	if !selects(template, group) || object.UnmarshalJSON(template.Template.Raw) != nil {
		return 0
	}
	const largest = 1 << 20
	_, most := replicaLimits(&object)
	return int32(min(max(most, 0), largest))
}

// reserve raises an autoscaler's minimum, but not above its maximum.
func reserve(object *unstructured.Unstructured, replicas int32) {
	fields, known := scalers[object.GetKind()]
	spec := child(object.Object, "spec")
	if !known || spec == nil || replicas == 0 {
		return
	}
	if least, most := replicaLimits(object); min(int64(replicas), most) > least {
		spec[fields.min] = min(int64(replicas), most)
	}
	delete(spec, "idleReplicaCount") // KEDA would go below its minimum to this number.
}

// CheckNoSecondAutoscaler returns an error if a template would scale a group that Rollcall scales itself.
func CheckNoSecondAutoscaler(template v1alpha1.WorkerResourceTemplateSpec, rendered Resource, groups []Group) error {
	for _, group := range groups {
		if rendered.setsReplicas && group.ScaledByRollcall() && selects(template, group.Name) {
			return fmt.Errorf("spec.template is an autoscaler for the group %q, which has autoscaling in the "+
				"WorkerDeployment; delete this template, or set autoscaling.mode to Recommend", group.Name.inTemplate())
		}
	}
	return nil
}

// IsSecondAutoscaler reports whether a resource would scale a group that Rollcall scales itself.
func (r Resource) IsSecondAutoscaler(group GroupName, groups []Group) bool {
	return CheckNoSecondAutoscaler(v1alpha1.WorkerResourceTemplateSpec{WorkerGroup: group.inTemplate()}, r, groups) != nil
}
