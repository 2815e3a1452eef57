package conditions

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Set declares the conditions of one kind.
type Set struct {
	// Parts are the types that must all be True for Ready to be True.
	Parts []string
	// Others are the controller's other condition types, which do not affect Ready.
	Others []string
	// ReadyReason is Ready's reason while it is True. If a part has the same reason, Ready takes
	// that part's message too.
	ReadyReason string
}

// Derive returns the conditions to store, sorted by type: the observed conditions, Ready, Reconciling if it
// applies, and the stored conditions that belong to other writers.
//
// If Ready is not True, it takes the reason and message of the first False part in observed, or else of the
// first Unknown part. Stalled counts as a False part, and a missing part counts as Unknown.
//
// A condition whose status did not change keeps its transition time, so deriving twice from the
// same observations gives the same result, and the caller can skip the write.
func (s Set) Derive(stored, observed []metav1.Condition, generation int64, now time.Time) []metav1.Condition {
	result := slices.DeleteFunc(slices.Clone(observed), func(c metav1.Condition) bool {
		return c.Type == Stalled && c.Status != metav1.ConditionTrue
	})
	for _, part := range s.Parts {
		if meta.FindStatusCondition(result, part) == nil {
			result = append(result, Unknown(part, "NotObserved", part+" has not been observed yet."))
		}
	}
	ready := s.ready(result)
	result = append(result, ready)
	if ready.Status != metav1.ConditionTrue && !meta.IsStatusConditionTrue(result, Stalled) {
		result = append(result, True(Reconciling, ready.Reason, ready.Message))
	}

	for i := range result {
		c := &result[i]
		c.ObservedGeneration = generation
		c.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		if old := meta.FindStatusCondition(stored, c.Type); old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
	}
	for _, c := range stored {
		if !s.owns(c.Type) && meta.FindStatusCondition(result, c.Type) == nil {
			result = append(result, c)
		}
	}
	slices.SortFunc(result, byType)
	return result
}

func (s Set) ready(observed []metav1.Condition) metav1.Condition {
	ready := True(Ready, s.ReadyReason, "")
	for _, c := range observed {
		switch {
		case c.Type == Stalled:
			return False(Ready, c.Reason, c.Message)
		case !slices.Contains(s.Parts, c.Type):
		case c.Status == metav1.ConditionFalse:
			return False(Ready, c.Reason, c.Message)
		case ready.Status != metav1.ConditionTrue:
		case c.Status != metav1.ConditionTrue:
			ready = Unknown(Ready, c.Reason, c.Message)
		case c.Reason == s.ReadyReason:
			ready.Message = c.Message
		}
	}
	return ready
}

func (s Set) owns(conditionType string) bool {
	return slices.Contains(slices.Concat([]string{Ready, Reconciling, Stalled}, s.Parts, s.Others), conditionType)
}

func byType(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) }
