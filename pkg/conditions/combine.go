package conditions

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons of a [Union] whose inputs are all good, or that has no inputs.
const (
	ReasonAsExpected = "AsExpected"
	ReasonNoData     = "NoData"
)

// All returns a condition that is True, with the given reason, if all parts are True. Otherwise the condition
// has the status and reason of the first False part, or else of the first Unknown part, and the messages of all
// parts that are not True.
func All[T, R ~string](conditionType T, reason R, parts []metav1.Condition) metav1.Condition {
	var causes []metav1.Condition
	for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		matching := slices.DeleteFunc(slices.Clone(parts), func(c metav1.Condition) bool { return c.Status != status })
		causes = append(causes, matching...)
	}
	if len(causes) == 0 {
		return True(conditionType, reason, "")
	}
	var messages []string
	for _, cause := range causes {
		messages = append(messages, cause.Message)
	}
	return New(conditionType, causes[0].Status, causes[0].Reason, strings.Join(messages, " "))
}

// Union combines the inputs whose type ends in conditionType, as OpenShift's operators do. The result has the
// status good if all of those inputs have it. Otherwise the reason lists Prefix_Reason for each input with
// another status, sorted and joined by "::", and the message has a line for each such input. With no inputs, the
// result is Unknown.
func Union(conditionType string, good metav1.ConditionStatus, inputs []metav1.Condition) metav1.Condition {
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(c metav1.Condition) bool {
		return !strings.HasSuffix(c.Type, conditionType)
	})
	if len(inputs) == 0 {
		return Unknown(conditionType, ReasonNoData, "")
	}
	bad := slices.DeleteFunc(inputs, func(c metav1.Condition) bool { return c.Status == good })
	if len(bad) == 0 {
		return New(conditionType, good, ReasonAsExpected, "")
	}
	slices.SortFunc(bad, byType)
	union := metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown}
	var reasons, lines []string
	for _, c := range bad {
		if c.Status != metav1.ConditionUnknown {
			union.Status = c.Status
		}
		reasons = append(reasons, cmp.Or(strings.TrimSuffix(c.Type, conditionType), conditionType)+"_"+c.Reason)
		lines = append(lines, c.Type+": "+c.Message)
	}
	union.Reason, union.Message = validReason(strings.Join(reasons, "::")), strings.Join(lines, "\n")
	return union
}
