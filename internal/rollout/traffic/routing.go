package traffic

import (
	"fmt"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// clearUnwantedRamp returns the write that clears a ramp to a withdrawn target, or to any other version. No hold
// applies to this write, because it only takes traffic away. Under the strategy Manual, a ramp that a person has set is
// reported instead.
func clearUnwantedRamp(s *state.Snapshot) (writes []plan.Action, problem plan.Result) {
	routing, target := s.Routing.Value, s.TargetVersion()
	switch {
	case !routing.HasRamp(), routing.Ramping == s.Target && !target.Withdrawn():
		return nil, plan.Result{}
	case routing.Ramping != s.Target && s.Spec.Manual():
		return nil, plan.Problem(v1alpha1.ReasonUnexpectedRamp, routing.Ramping,
			"%g%% of new workflows go to %s, which is not the target, and the strategy Manual never routes. "+
				"Clear the ramp with: %s",
			routing.Share, state.DescribeBuild(routing.Ramping), s.TemporalCommand("set-ramping-version --delete"))
	}
	return []plan.Action{plan.ClearRamp{Subject: plan.Of(target)}}, plan.Result{}
}

// writeRouting returns the writes as actions. If another identity manages the routing, it reports that instead.
func writeRouting(s *state.Snapshot, next state.Route, writes []plan.Action) (result plan.Result) {
	switch {
	case s.Spec.Manual() && len(writes) == 0:
		return result // Under Manual, we write only what a person has asked for.
	case s.ManagedElsewhere():
		return reportOtherManager(s, next, writes)
	}
	for _, write := range writes {
		if !s.Spec.Manual() {
			result.Add(plan.Claim(s))
		}
		result.Add(plan.AsManager(s, write))
	}
	target := s.TargetVersion()
	routed := s.Routing.Value.Current == s.Target || s.Routing.Value.Ramping == s.Target
	if routed && target.Details.Present() && !target.Details.Value.HasMetadata {
		result.Add(plan.Do(plan.SetMetadata{Subject: plan.Of(target)}))
	}
	return result
}

func reportOtherManager(s *state.Snapshot, next state.Route, writes []plan.Action) plan.Result {
	manager := fmt.Sprintf("Routing is managed by %.200q, and this controller is %q.",
		s.Routing.Value.Manager, s.Settings.Identity)
	switch {
	case next.Build != "":
		return plan.Hold(v1alpha1.HoldManagedElsewhere, "%s We would %s.", manager, next)
	case len(writes) > 0:
		return plan.Hold(v1alpha1.HoldManagedElsewhere, "%s We would %s.", manager, writes[0])
	}
	return plan.Problem(v1alpha1.ReasonManagedElsewhere, "",
		"%s We would change nothing now, but cannot roll out the next version. %s",
		manager, handBackCommand(s, v1alpha1.Hold{}))
}

// UnsetRouting takes all traffic from the versions of a deleted object. It does not claim a free manager identity,
// because nothing will be left to manage.
func UnsetRouting(s *state.Snapshot) (result plan.Result) {
	if s.ManagedElsewhere() {
		return result
	}
	if s.Routing.Value.HasRamp() {
		result.Add(plan.AsManager(s, plan.ClearRamp{}))
	}
	if s.Routing.Value.Current != "" {
		result.Add(plan.AsManager(s, plan.UnsetCurrent{}))
	}
	return result
}
