package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// TemplateConditions declares the conditions of a WorkerResourceTemplate.
var TemplateConditions = conditions.Set{
	Parts:       []string{string(v1alpha1.ConditionCopiesApplied)},
	ReadyReason: string(v1alpha1.ReasonAllVersionsApplied),
}

// TemplateResult is the result of one reconcile of a template.
type TemplateResult struct {
	Now time.Time
	// MissingWorker names the WorkerDeployment, if it does not exist.
	MissingWorker string
	// Invalid says why the template cannot be used. Failure says why its rendered resources could not be listed.
	Invalid, Failure error
	// MissingGroup says which of the groups that the template names does not exist.
	MissingGroup error
	Resources    []v1alpha1.TemplateCopy
	Warnings     []v1alpha1.Warning
}

// TemplateStatus returns the status to store for a template, and its events.
func TemplateStatus(
	template *v1alpha1.WorkerResourceTemplate, in TemplateResult,
) (v1alpha1.WorkerResourceTemplateStatus, []Event) {
	const conditionType = v1alpha1.ConditionCopiesApplied
	stored := template.Status
	status := v1alpha1.WorkerResourceTemplateStatus{
		ObservedGeneration: template.Generation, Warnings: cleanWarnings(in.Warnings),
	}
	for _, entry := range in.Resources {
		entry.ApplyError, entry.LastTransitionTime = conditions.Clean(entry.ApplyError, maxMessage), *timestamp(in.Now)
		for _, old := range stored.Versions {
			if at := old.LastTransitionTime; withTime(entry, at) == old {
				entry.LastTransitionTime = at
			}
		}
		status.Versions = append(status.Versions, entry)
	}
	slices.SortFunc(status.Versions, func(a, b v1alpha1.TemplateCopy) int {
		return cmp.Or(cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.WorkerGroup, b.WorkerGroup),
			cmp.Compare(a.Kind, b.Kind))
	})

	observed := []metav1.Condition{
		conditions.True(conditionType, v1alpha1.ReasonAllVersionsApplied, "Every version that should have a copy has one."),
	}
	switch failed := slices.IndexFunc(status.Versions, func(c v1alpha1.TemplateCopy) bool { return c.ApplyError != "" }); {
	case in.Invalid != nil:
		message := in.Invalid.Error() + "."
		observed = []metav1.Condition{
			conditions.False(conditionType, v1alpha1.ReasonInvalidSpec, message),
			conditions.True(v1alpha1.ConditionStalled, v1alpha1.ReasonInvalidSpec, message),
		}
	case in.MissingWorker != "":
		observed[0] = conditions.False(conditionType, v1alpha1.ReasonWorkerDeploymentNotFound,
			fmt.Sprintf("WorkerDeployment %q does not exist.", in.MissingWorker))
	case in.MissingGroup != nil:
		observed[0] = conditions.False(conditionType, v1alpha1.ReasonWorkerGroupNotFound,
			fmt.Sprintf("Cannot make all copies: %v.", in.MissingGroup))
	case in.Failure != nil:
		observed[0] = conditions.False(conditionType, v1alpha1.ReasonApplyFailed,
			fmt.Sprintf("Cannot list the copies: %v.", in.Failure))
	case failed >= 0:
		entry := status.Versions[failed]
		observed[0] = conditions.False(conditionType, v1alpha1.ReasonApplyFailed,
			fmt.Sprintf("%s %s of version %s: %s.", entry.Kind, entry.ResourceName, entry.BuildID, entry.ApplyError))
	}
	status.Conditions = TemplateConditions.Derive(stored.Conditions, observed, template.Generation, in.Now)

	var events eventList
	if applied := observed[0]; applied.Status == metav1.ConditionFalse &&
		len(conditions.Transitions(stored.Conditions, observed[:1])) > 0 {
		events.add(true, v1alpha1.Reason(applied.Reason), applied.Message)
	}
	events.warnings(stored.Warnings, status.Warnings)
	return status, events
}

func withTime(entry v1alpha1.TemplateCopy, at metav1.Time) v1alpha1.TemplateCopy {
	entry.LastTransitionTime = at
	return entry
}
