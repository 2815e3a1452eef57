package workload

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// CheckGroups returns an error if a template names a group that is neither in the spec nor in a version that is
// still alive.
func CheckGroups(template v1alpha1.WorkerResourceTemplateSpec, groups []Group, hosts []Host) error {
	existing := sets.New[string]()
	for _, group := range groups {
		existing.Insert(group.Name.inTemplate())
	}
	for _, host := range hosts {
		existing.Insert(host.Group.inTemplate())
	}
	for _, name := range namedGroups(template) {
		if !existing.Has(name) {
			return fmt.Errorf("the WorkerDeployment has no worker group %.63q; use one of: %s", name,
				strings.Join(sets.List(existing), ", "))
		}
	}
	return nil
}

// TemplateWarnings returns the likely mistakes in a template. rendered is the template as rendered for any place, and
// groups are those of its WorkerDeployment's spec.
func TemplateWarnings(
	template v1alpha1.WorkerResourceTemplateSpec, rendered Resource, groups []Group,
) (warnings []v1alpha1.Warning) {
	warn := func(reason v1alpha1.Reason, field, format string, args ...any) {
		warnings = append(warnings, v1alpha1.Warning{Reason: reason, Field: field, Message: fmt.Sprintf(format, args...)})
	}
	if minimum, found, _ := unstructured.NestedInt64(rendered.Object, "spec", "minReplicas"); found && minimum == 0 &&
		rendered.GetKind() == "HorizontalPodAutoscaler" {
		warn(v1alpha1.ReasonMinReplicasZero, "spec.template.spec.minReplicas",
			"Temporal reports no backlog for a version with no poller, so nothing would start its pods again. "+
				"Set it to 1 or more.")
	}
	for _, group := range groups {
		if rendered.setsReplicas && group.Spec.Replicas != nil && selects(template, group.Name) {
			warn(v1alpha1.ReasonReplicasAndAutoscaler, "spec.template",
				"The WorkerDeployment sets %s.replicas, so Rollcall and this autoscaler will undo each other's "+
					"changes. Omit replicas there.", group.Field)
		}
	}
	for _, text := range rendered.unknownTokens {
		warn(v1alpha1.ReasonUnknownToken, "spec.template",
			"%.80q is not a token, and is copied as it is. The tokens are %s, with no spaces.", text,
			strings.Join(rendered.knownTokens, ", "))
	}
	return warnings
}
