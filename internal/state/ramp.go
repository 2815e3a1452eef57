package state

import (
	"slices"
	"time"
)

// NextRoute returns the next step for the target's traffic.
func (s *Snapshot) NextRoute() Route {
	route := s.nextRouteOfSpec()
	if required := s.NextRequiredApproval(); required != nil && required.Share > s.TargetShare() {
		route.Share = min(route.Share, required.Share)
	}
	return route
}

func (s *Snapshot) nextRouteOfSpec() Route {
	route := Route{Build: s.Target, Share: All, Rollback: s.RollingBack()}
	if promotion := s.Promotion(); route.Rollback || !s.hasTrafficToShare() || promotion != nil && promotion.Full {
		return route
	}
	live := s.TargetShare()
	if i := slices.IndexFunc(s.Spec.Steps, func(step Step) bool { return step.Share > live }); i >= 0 {
		route.Share = s.Spec.Steps[i].Share
	}
	return route
}

// TargetShare is the share of new workflows that the target gets while it ramps. Otherwise it is zero.
func (s *Snapshot) TargetShare() Percent {
	if s.Routing.Value.Ramping != s.Target {
		return 0
	}
	return s.Routing.Value.Share
}

// hasTrafficToShare reports whether other workers would serve the rest of the traffic during a ramp. Before the first
// version, that needs unversioned workers on every queue.
func (s *Snapshot) hasTrafficToShare() bool {
	if s.Routing.Value.Current != "" {
		return true
	}
	// A ramp that has begun continues, even if the unversioned workers stop early.
	ramping := s.TargetShare() > 0
	queues := s.TargetVersion().SharedQueues()
	return ramping || (len(queues) > 0 && !slices.ContainsFunc(queues, func(q Queue) bool {
		return !s.Recent(s.Queues[q].Value.LastUnversionedPoll)
	}))
}

// CurrentStep returns the index of the step that has the target's share, and the end of that step. It returns -1 and
// the zero time if no step has that share. The step is timed from Temporal's record of the last change.
//
// Take steps of 10% for 30 s and 50% for 5 min. If 10% was set at 12:00:00, the step ends at 12:00:30, whether or not
// the controller ran meanwhile. If the steps are then edited to 20% and 50%, no step has the share 10%. So nothing
// holds the rollout, and NextRoute goes on to 20%.
func (s *Snapshot) CurrentStep() (index int, end time.Time) {
	index = slices.IndexFunc(s.Spec.Steps, func(step Step) bool { return step.Share == s.TargetShare() })
	if index >= 0 {
		end = s.Routing.Value.ShareSince.Add(s.Spec.Steps[index].Pause)
	}
	return index, end
}

// Promotion returns nil unless a person has ended the current step, or all steps.
func (s *Snapshot) Promotion() *Promotion {
	p := s.TargetVersion().Record.Steering.Promotion
	if p != nil && s.RollingOut() && (p.Full || p.From == s.TargetShare()) {
		return p
	}
	return nil
}
