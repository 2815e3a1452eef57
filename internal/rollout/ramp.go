package rollout

import (
	"slices"
	"time"
)

// NextRoute is the routing that follows the live one.
func (s *Snapshot) NextRoute() Route {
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

func (s *Snapshot) TargetShare() Percent {
	if s.Routing.Value.Ramping != s.Target {
		return 0
	}
	return s.Routing.Value.Share
}

// hasTrafficToShare reports whether somebody would serve what a ramp leaves over. Before the first
// version, that takes unversioned workers on every queue.
func (s *Snapshot) hasTrafficToShare() bool {
	if s.Routing.Value.Current != "" {
		return true
	}
	// A ramp that has begun runs its course, even if the unversioned workers go early.
	ramping := s.TargetShare() > 0
	queues := s.Version(s.Target).SharedQueues()
	return ramping || (len(queues) > 0 && !slices.ContainsFunc(queues, func(q Queue) bool {
		return !s.Recent(s.Queues[q].Value.LastUnversionedPoll)
	}))
}

// CurrentStep returns the step that has the live share and when it ends, timed from Temporal's own record
// of the last change; -1 and the zero time if none has.
//
// With steps of 10% for 30 s and 50% for 5 min, and 10% set at 12:00:00, the step ends at 12:00:30
// whether or not the controller ran meanwhile. If the steps are edited to 20% and 50%, no step has
// the live share, so nothing holds, and NextRoute goes on to 20%.
func (s *Snapshot) CurrentStep() (index int, end time.Time) {
	if index = slices.IndexFunc(s.Spec.Steps, func(step Step) bool { return step.Share == s.TargetShare() }); index >= 0 {
		end = s.Routing.Value.ShareSince.Add(s.Spec.Steps[index].Pause)
	}
	return index, end
}

func (d *decision) holdForStep() {
	if i, end := d.CurrentStep(); d.Now.Before(end) {
		d.hold(HoldStep, "Version %s gets %g%% of new workflows: step %d of %d, which lasts %s.%s",
			d.Target, d.TargetShare(), i+1, len(d.Spec.Steps), FormatDuration(d.Spec.Steps[i].Pause), d.nexusNotice())
		d.lookAt(end)
	}
}
