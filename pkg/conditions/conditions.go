// Package conditions builds the conditions of a custom resource so that people, kubectl wait and
// kstatus (Flux, Helm) all read the same thing from them.
//
// A controller declares a [Set] once. In each reconcile it describes what it observed with [True], [False] and
// [Unknown], and [Set.Derive] adds Ready and Reconciling. [Transitions] returns the changes that deserve an
// event. In tests, [Set.Check] verifies that a status follows the rules.
package conditions

import (
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types that kstatus reads.
const (
	// Ready is derived: True if every part is True and the object is not Stalled.
	Ready = "Ready"
	// Reconciling is derived: present while Ready is not True and the object is not Stalled.
	Reconciling = "Reconciling"
	// Stalled is set by the controller, as True, while a person must act.
	Stalled = "Stalled"
)

// Length limits in bytes. The API server allows more, but longer text is not useful to read.
const (
	maxMessage = 4096
	maxReason  = 256
)

// True returns a condition with the status True.
func True[T, R ~string](conditionType T, reason R, message string) metav1.Condition {
	return New(conditionType, metav1.ConditionTrue, reason, message)
}

// False returns a condition with the status False.
func False[T, R ~string](conditionType T, reason R, message string) metav1.Condition {
	return New(conditionType, metav1.ConditionFalse, reason, message)
}

// Unknown returns a condition that could not be determined, or is not determined yet.
func Unknown[T, R ~string](conditionType T, reason R, message string) metav1.Condition {
	return New(conditionType, metav1.ConditionUnknown, reason, message)
}

// New returns a condition that the API server accepts, for any reason and message. For example, the reason "Sink
// not found" becomes SinkNotFound. The message is passed through [Clean].
func New[T, R ~string](conditionType T, status metav1.ConditionStatus, reason R, message string) metav1.Condition {
	return metav1.Condition{
		Type:    string(conditionType),
		Status:  status,
		Reason:  validReason(string(reason)),
		Message: Clean(message, maxMessage),
	}
}

// Clean makes untrusted text safe for a message or a terminal. The result is one line of valid UTF-8, with no
// control characters and at most limit bytes. Truncated text ends in "...".
func Clean(text string, limit int) string {
	const ellipsis = "..."
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= limit {
		return text
	}
	if limit < len(ellipsis) {
		return ""
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

func validReason(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return !isLetter(r) && !strings.ContainsRune("0123456789_,:", r)
	})
	if len(words) > 1 {
		for i, word := range words {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	reason := strings.TrimLeftFunc(strings.Join(words, ""), func(r rune) bool { return !isLetter(r) })
	reason = strings.TrimRight(reason[:min(len(reason), maxReason)], ",:")
	if reason == "" {
		return "Unspecified"
	}
	return reason
}

func isLetter(r rune) bool { return r <= unicode.MaxASCII && unicode.IsLetter(r) }

// Transitions returns the conditions of after that are new, or whose status or reason changed.
// A change to only the message is not a transition.
func Transitions(before, after []metav1.Condition) []metav1.Condition {
	var changed []metav1.Condition
	for _, c := range after {
		old := meta.FindStatusCondition(before, c.Type)
		if old == nil || old.Status != c.Status || old.Reason != c.Reason {
			changed = append(changed, c)
		}
	}
	return changed
}
