package dependency

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/rollcall/rollcall/pkg/conditions"
)

// The reasons that this package reports. If a dependency has its own reason, that reason is used instead.
const (
	ReasonReady              = "DependenciesReady"
	ReasonReferenceError     = "ReferenceError"
	ReasonForbidden          = "DependencyForbidden"
	ReasonKindUnknown        = "DependencyKindUnknown"
	ReasonDoesNotExist       = "DependencyDoesNotExist"
	ReasonGetFailed          = "DependencyGetFailed"
	ReasonGenerationNotEqual = "GenerationNotEqual"
	ReasonNotConfigured      = "DependencyNotConfigured"
	ReasonNotReady           = "DependencyNotReady"
)

// maxQuoted is the maximum length in bytes of a message that is copied from a dependency.
const maxQuoted = 300

// Readiness is the state of one dependency.
type Readiness struct {
	Reference Reference
	// Status is False if the dependency has failed, and Unknown if it may still become ready.
	Status metav1.ConditionStatus
	Reason string
	// Message is a sentence that names the dependency.
	Message string
	// Finished is true for a Job that is complete. Its TTL may delete the Job later, so a caller that needs the Job
	// to run only once should store this result.
	Finished bool
}

// Condition returns the readiness as a condition of this type.
func (r Readiness) Condition(conditionType string) metav1.Condition {
	return conditions.New(conditionType, r.Status, r.Reason, r.Message)
}

// Condition combines the readiness of all dependencies into one condition, which is True if every dependency is
// ready or there are none.
func Condition(conditionType string, all ...Readiness) metav1.Condition {
	parts := make([]metav1.Condition, len(all))
	for i, r := range all {
		parts[i] = r.Condition(conditionType)
	}
	return conditions.All(conditionType, ReasonReady, parts)
}

// Malformed returns the readiness of a dependency whose reference is invalid.
func Malformed(err error) Readiness {
	message := fmt.Sprintf("A dependency is malformed: %v.", err)
	return Readiness{Status: metav1.ConditionFalse, Reason: ReasonReferenceError, Message: message}
}

func (r Reference) is(status metav1.ConditionStatus, reason, format string, args ...any) Readiness {
	message := r.String() + " " + fmt.Sprintf(format, args...) + "."
	return Readiness{Reference: r, Status: status, Reason: reason, Message: message}
}

// Evaluate returns the readiness of an object. A custom resource is ready if its Ready condition is True for its
// latest generation. A Job is ready when it is complete. Any other built-in kind is ready if kstatus reports it
// as Current.
func Evaluate(object *unstructured.Unstructured) Readiness {
	ref := Reference{object.GetAPIVersion(), object.GetKind(), object.GetName()}
	if ref.GroupKind() == (schema.GroupKind{Group: "batch", Kind: "Job"}) {
		return evaluateJob(ref, object)
	}
	ready, hasReady := findCondition(object, conditions.Ready)
	observed, reported, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	stale := reported && observed != object.GetGeneration() ||
		ready.ObservedGeneration != 0 && ready.ObservedGeneration != object.GetGeneration()
	switch {
	case stale:
		return ref.is(metav1.ConditionUnknown, ReasonGenerationNotEqual,
			"has changed, and its controller has not updated its status yet")
	case scheme.Scheme.Recognizes(object.GroupVersionKind()):
		return evaluateBuiltIn(ref, object)
	case !hasReady:
		return ref.is(metav1.ConditionUnknown, ReasonNotConfigured, "has no Ready condition yet")
	case ready.Status == metav1.ConditionTrue:
		return ref.is(metav1.ConditionTrue, ReasonReady, "is ready")
	case ready.Status != metav1.ConditionFalse:
		ready.Status = metav1.ConditionUnknown
	}
	detail := detailSuffix(cmp.Or(ready.Message, ready.Reason))
	return ref.is(ready.Status, cmp.Or(ready.Reason, ReasonNotReady), "is not ready%s", detail)
}

// evaluateJob does not use kstatus, because kstatus reports a Job as Current as soon as the Job has started.
func evaluateJob(ref Reference, job *unstructured.Unstructured) Readiness {
	if complete, _ := findCondition(job, "Complete"); complete.Status == metav1.ConditionTrue {
		finished := ref.is(metav1.ConditionTrue, ReasonReady, "is complete")
		finished.Finished = true
		return finished
	}
	if failed, _ := findCondition(job, "Failed"); failed.Status == metav1.ConditionTrue {
		return ref.is(metav1.ConditionFalse, cmp.Or(failed.Reason, ReasonNotReady),
			"has failed%s", detailSuffix(failed.Message))
	}
	return ref.is(metav1.ConditionUnknown, ReasonNotReady, "is not complete yet")
}

func evaluateBuiltIn(ref Reference, object *unstructured.Unstructured) Readiness {
	result, err := kstatus.Compute(object)
	switch {
	case err != nil:
		return ref.is(metav1.ConditionUnknown, ReasonGetFailed,
			"has a status that cannot be evaluated%s", detailSuffix(err.Error()))
	case result.Status == kstatus.CurrentStatus:
		return ref.is(metav1.ConditionTrue, ReasonReady, "is ready")
	case result.Status == kstatus.FailedStatus:
		return ref.is(metav1.ConditionFalse, ReasonNotReady, "has failed%s", detailSuffix(result.Message))
	}
	return ref.is(metav1.ConditionUnknown, ReasonNotReady, "is not ready%s", detailSuffix(result.Message))
}

// findCondition ignores fields of an unexpected type, because the object may be of any kind.
func findCondition(object *unstructured.Unstructured, conditionType string) (found metav1.Condition, ok bool) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	list, _ := field.([]any)
	for _, item := range list {
		if fields, _ := item.(map[string]any); fields["type"] == conditionType {
			status, _ := fields["status"].(string)
			found.Status = metav1.ConditionStatus(status)
			found.Reason, _ = fields["reason"].(string)
			found.Message, _ = fields["message"].(string)
			found.ObservedGeneration, _ = fields["observedGeneration"].(int64)
			return found, true
		}
	}
	return found, false
}

func detailSuffix(text string) string {
	text = strings.TrimSuffix(conditions.Clean(text, maxQuoted), ".")
	if text == "" {
		return ""
	}
	return ": " + text
}
