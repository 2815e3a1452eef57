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

// The reasons that this package gives. An object's own reason is passed on where it has one.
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

// maxQuoted is how much of another object's message is passed on.
const maxQuoted = 300

// Readiness is how one dependency stands.
type Readiness struct {
	Reference Reference
	// Status is False for what has failed, and Unknown for what may still be at work.
	Status metav1.ConditionStatus
	Reason string
	// Message is a sentence that names the dependency.
	Message string
	// Finished marks a Job that is complete. Its TTL may remove it, so a dependent that needs it to
	// have run once should remember that it did.
	Finished bool
}

// Condition returns the readiness as a condition of this type.
func (r Readiness) Condition(conditionType string) metav1.Condition {
	return conditions.New(conditionType, r.Status, r.Reason, r.Message)
}

// Condition combines all causes into one condition, which is True if there are none.
func Condition(conditionType string, all ...Readiness) metav1.Condition {
	parts := make([]metav1.Condition, len(all))
	for i, r := range all {
		parts[i] = r.Condition(conditionType)
	}
	return conditions.All(conditionType, ReasonReady, parts)
}

// Malformed is the readiness of a dependency that could not even be named.
func Malformed(err error) Readiness {
	return Readiness{Status: metav1.ConditionFalse, Reason: ReasonReferenceError, Message: fmt.Sprintf("A dependency is malformed: %v.", err)}
}

func (r Reference) is(status metav1.ConditionStatus, reason, format string, args ...any) Readiness {
	return Readiness{Reference: r, Status: status, Reason: reason, Message: r.String() + " " + fmt.Sprintf(format, args...) + "."}
}

// Evaluate judges an object. A custom resource is ready if its Ready condition says so for its
// present generation, a Job once it is complete, and any other built-in kind if kstatus says so.
func Evaluate(object *unstructured.Unstructured) Readiness {
	ref := Reference{object.GetAPIVersion(), object.GetKind(), object.GetName()}
	if ref.GroupKind() == (schema.GroupKind{Group: "batch", Kind: "Job"}) {
		return evaluateJob(ref, object)
	}
	ready, hasReady := findCondition(object, conditions.Ready)
	observed, reported, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	behind := reported && observed != object.GetGeneration() || ready.ObservedGeneration != 0 && ready.ObservedGeneration != object.GetGeneration()
	switch {
	case behind:
		return ref.is(metav1.ConditionUnknown, ReasonGenerationNotEqual, "has changed, and its controller has yet to report on that")
	case scheme.Scheme.Recognizes(object.GroupVersionKind()):
		return evaluateBuiltIn(ref, object)
	case !hasReady:
		return ref.is(metav1.ConditionUnknown, ReasonNotConfigured, "has no Ready condition yet")
	case ready.Status == metav1.ConditionTrue:
		return ref.is(metav1.ConditionTrue, ReasonReady, "is ready")
	case ready.Status != metav1.ConditionFalse:
		ready.Status = metav1.ConditionUnknown
	}
	return ref.is(ready.Status, cmp.Or(ready.Reason, ReasonNotReady), "is not ready%s", quoting(cmp.Or(ready.Message, ready.Reason)))
}

// evaluateJob differs from kstatus, for which a Job that has started is done.
func evaluateJob(ref Reference, job *unstructured.Unstructured) Readiness {
	if complete, _ := findCondition(job, "Complete"); complete.Status == metav1.ConditionTrue {
		finished := ref.is(metav1.ConditionTrue, ReasonReady, "is complete")
		finished.Finished = true
		return finished
	}
	if failed, _ := findCondition(job, "Failed"); failed.Status == metav1.ConditionTrue {
		return ref.is(metav1.ConditionFalse, cmp.Or(failed.Reason, ReasonNotReady), "has failed%s", quoting(failed.Message))
	}
	return ref.is(metav1.ConditionUnknown, ReasonNotReady, "is not complete yet")
}

func evaluateBuiltIn(ref Reference, object *unstructured.Unstructured) Readiness {
	result, err := kstatus.Compute(object)
	switch {
	case err != nil:
		return ref.is(metav1.ConditionUnknown, ReasonGetFailed, "cannot be judged%s", quoting(err.Error()))
	case result.Status == kstatus.CurrentStatus:
		return ref.is(metav1.ConditionTrue, ReasonReady, "is ready")
	case result.Status == kstatus.FailedStatus:
		return ref.is(metav1.ConditionFalse, ReasonNotReady, "has failed%s", quoting(result.Message))
	}
	return ref.is(metav1.ConditionUnknown, ReasonNotReady, "is not ready%s", quoting(result.Message))
}

// findCondition takes whatever fields have the expected type, since any kind may be asked.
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

func quoting(text string) string {
	if text = strings.TrimSuffix(conditions.Clean(text, maxQuoted), "."); text == "" {
		return ""
	}
	return ": " + text
}
