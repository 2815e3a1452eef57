package traffic

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// holdForSpec says why the spec describes no version.
func holdForSpec(s *state.Snapshot) (result plan.Result) {
	switch pending := s.Pending; {
	case s.Spec.Invalid != nil:
		return plan.Hold(v1alpha1.HoldInvalidSpec, "The spec cannot be used: %v.", s.Spec.Invalid)
	case !pending.QuietAt.IsZero():
		return plan.Merge(plan.RequeueIfFuture(s, pending.QuietAt), plan.Hold(v1alpha1.HoldConfigurationChanging,
			"The release starts once the spec and its ConfigMaps have not changed for %s.", state.QuietTime))
	case !s.LacksSource():
		return plan.HoldUnknown(s, "the ConfigMaps of spec.configuration", pending.Err)
	}
	for _, source := range s.Pending.Missing {
		result.Add(plan.Hold(v1alpha1.HoldConfigurationMissing, "The new release needs %s, which does not exist.", source).
			ForObject(&v1alpha1.HoldObject{APIVersion: "v1", Kind: string(source.Kind), Name: source.Name}))
	}
	result.Add(plan.RequeueIfFuture(s, s.Configuration.VersionedSince.Add(s.Spec.ProgressDeadline)))
	return result.WithAdvice("Create it, or correct its name in the pod template.")
}

// sourceOverdue reports whether a release has lacked a ConfigMap for the progress deadline. Such a release has no
// record for its start. So the stored status keeps the result across a restart of the controller.
func sourceOverdue(s *state.Snapshot) bool {
	missing := func(hold v1alpha1.Hold) bool { return hold.Type == v1alpha1.HoldConfigurationMissing }
	reported := s.StoredStatus.ObservedGeneration == s.Spec.Generation &&
		slices.ContainsFunc(s.StoredStatus.Holds, missing) &&
		s.StoredReason(v1alpha1.ConditionStalled) == v1alpha1.ReasonProgressDeadlineExceeded
	return s.LacksSource() && (reported || s.Now.Sub(s.Configuration.VersionedSince) >= s.Spec.ProgressDeadline)
}
