package rollout

import (
	"slices"
	"time"
)

// nextRoute is the routing that follows the live one.
func (d *decision) nextRoute() Route {
	route := Route{Build: d.Target, Share: All, Rollback: d.RollingBack()}
	if route.Rollback || !d.hasTrafficToShare() {
		return route
	}
	live := d.liveShare()
	if i := slices.IndexFunc(d.Spec.Steps, func(step Step) bool { return step.Share > live }); i >= 0 {
		route.Share = d.Spec.Steps[i].Share
	}
	return route
}

func (d *decision) liveShare() Percent {
	if d.Routing.Value.Ramping != d.Target {
		return 0
	}
	return d.Routing.Value.Share
}

// hasTrafficToShare reports whether somebody would serve what a ramp leaves over. Before the first
// version, that takes unversioned workers on every queue.
func (d *decision) hasTrafficToShare() bool {
	if d.Routing.Value.Current != "" {
		return true
	}
	// A ramp that has begun runs its course, even if the unversioned workers go early.
	ramping := d.liveShare() > 0
	queues := d.target.Queues()
	return ramping || (len(queues) > 0 && !slices.ContainsFunc(queues, func(q Queue) bool {
		return !d.fresh(d.Queues[q].Value.LastUnversionedPoll)
	}))
}

// holdForStep keeps a step for its pause, timed from Temporal's own record of the last change.
//
// With steps of 10% for 30 s and 50% for 5 min, and 10% set at 12:00:00, the hold ends at 12:00:30
// whether or not the controller ran meanwhile. If the steps are edited to 20% and 50%, no step has
// the live share, so nothing holds, and nextRoute goes on to 20%.
func (d *decision) holdForStep() {
	live := d.liveShare()
	i := slices.IndexFunc(d.Spec.Steps, func(step Step) bool { return step.Share == live })
	if i < 0 {
		return
	}
	end := d.Routing.Value.ShareSince.Add(d.Spec.Steps[i].Pause)
	if d.Now.Before(end) {
		d.hold(HoldStep, "Version %s gets %g%% of new workflows: step %d of %d, which lasts %s.",
			d.Target, live, i+1, len(d.Spec.Steps), Brief(d.Spec.Steps[i].Pause))
		d.lookAt(end)
	}
}

// Brief writes a duration as a person would: 5m, not 5m0s.
func Brief(d time.Duration) string {
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = text[:len(text)-len("0s")]
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = text[:len(text)-len("0m")]
	}
	return text
}
