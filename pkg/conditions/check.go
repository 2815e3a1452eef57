package conditions

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Check returns an error for each rule that the conditions break, or nil. generation is the generation that they
// must describe. Check is meant for tests: run it on each status that a controller writes.
func (s Set) Check(conditions []metav1.Condition, generation int64) error {
	errs := []error{validation.ValidateConditions(conditions, field.NewPath("conditions")).ToAggregate()}
	require := func(holds bool, format string, args ...any) {
		if !holds {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	require(slices.IsSortedFunc(conditions, byType), "the conditions are not sorted by type")
	for _, c := range conditions {
		require(!s.owns(c.Type) || c.ObservedGeneration == generation,
			"%s describes generation %d, not %d", c.Type, c.ObservedGeneration, generation)
		require(c.Status == metav1.ConditionTrue || (c.Type != Stalled && c.Type != Reconciling),
			"%s is %s, but must be True or absent", c.Type, c.Status)
	}

	stalled := meta.IsStatusConditionTrue(conditions, Stalled)
	want := metav1.ConditionTrue
	if stalled {
		want = metav1.ConditionFalse
	}
	for _, part := range s.Parts {
		c := meta.FindStatusCondition(conditions, part)
		require(c != nil, "%s is missing", part)
		if c != nil && c.Status != metav1.ConditionTrue && want != metav1.ConditionFalse {
			want = c.Status
		}
	}
	require(meta.IsStatusConditionPresentAndEqual(conditions, Ready, want), "Ready must be %s, given its parts", want)
	require(meta.IsStatusConditionTrue(conditions, Reconciling) == (want != metav1.ConditionTrue && !stalled),
		"Reconciling must be present exactly while Ready is not True and Stalled is absent")
	return errors.Join(errs...)
}
