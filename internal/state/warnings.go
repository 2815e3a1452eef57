package state

import (
	"fmt"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Warnings returns the likely mistakes in the spec.
func (s *Snapshot) Warnings() []v1alpha1.Warning {
	warnings := slices.Clone(s.Spec.warnings)
	connection := s.Connections[s.Spec.Connection].Value
	for _, group := range s.Spec.Groups {
		for i, container := range group.Spec.Template.Spec.Containers {
			for _, j := range s.Spec.Worker.Overridden(container.Env, s.Target, connection) {
				warnings = append(warnings, v1alpha1.Warning{
					Reason: v1alpha1.ReasonVariableOverridden,
					Field:  fmt.Sprintf("%s.template.spec.containers[%d].env[%d]", group.Field, i, j),
					Message: fmt.Sprintf("Rollcall sets %s from the Connection and workerOptions, and overrides this "+
						"value. Remove it, or give your own variable another name.", container.Env[j].Name),
				})
			}
		}
	}
	return append(warnings, s.unusedConfiguration()...)
}

// ignoredFields returns the fields that are accepted only because temporal-worker-controller accepts them.
func ignoredFields(in v1alpha1.WorkerDeploymentSpec) (warnings []v1alpha1.Warning) {
	warnIf := func(isSet bool, field, message string) {
		if isSet {
			warnings = append(warnings, v1alpha1.Warning{Reason: v1alpha1.ReasonFieldIgnored, Field: field, Message: message})
		}
	}
	if in.Template == nil {
		const message = "This field is ignored beside deployment or workerGroups. Move it into deployment."
		deadline := ptr.Deref(in.ProgressDeadlineSeconds, defaultProgressDeadlineSeconds)
		warnIf(in.Replicas != nil, "spec.replicas", message)
		warnIf(in.MinReadySeconds != 0, "spec.minReadySeconds", message)
		warnIf(deadline != defaultProgressDeadlineSeconds, "spec.progressDeadlineSeconds", message)
	}
	for field, form := range groupForms(in) {
		warnIf(form.Deployment.Selector != nil, field+".selector",
			"This field is ignored, because each version gets a selector of its own. You can remove it.")
	}
	return warnings
}

func mutableImageTags(groups []workload.Group) (warnings []v1alpha1.Warning) {
	check := func(field string, containers []corev1.Container) {
		for i, container := range containers {
			if usesLatestTag(container.Image) {
				warnings = append(warnings, v1alpha1.Warning{
					Reason: v1alpha1.ReasonMutableImageTag, Field: fmt.Sprintf("%s[%d].image", field, i),
					Message: "The image uses the tag latest. A new push starts no rollout, and a restarted pod of " +
						"an old version pulls other code. Use a tag that never moves, or a digest.",
				})
			}
		}
	}
	for _, group := range groups {
		check(group.Field+".template.spec.initContainers", group.Spec.Template.Spec.InitContainers)
		check(group.Field+".template.spec.containers", group.Spec.Template.Spec.Containers)
	}
	return warnings
}

// usesLatestTag is also true for an image with neither tag nor digest, which means latest.
func usesLatestTag(image string) bool {
	parsed, err := reference.Parse(image)
	if _, pinned := parsed.(reference.Digested); err != nil || pinned {
		return false
	}
	tagged, hasTag := parsed.(reference.Tagged)
	return !hasTag || tagged.Tag() == "latest"
}
