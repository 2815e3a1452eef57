package rollout

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// route picks where the traffic should go, gathers what holds it back, and moves it if nothing does.
func (d *decision) route() {
	if !d.Routing.Known() {
		d.holdForTemporal()
		return
	}
	d.recordDroppedQueues()
	d.recordGates()
	d.recordSteering()
	d.watchAnalysis()
	var writes []Action
	if d.unwantedRamp() {
		writes = append(writes, ClearRamp{Of(d.target)})
	}
	switch {
	case d.target.Withdrawn():
		writes = append(writes, d.withdraw()...)
	case d.Spec.Invalid != nil:
	case d.RollingOut():
		d.plan.Route = d.NextRoute()
		d.gatherHolds()
		if len(d.plan.Holds) == 0 {
			writes = append(writes, Grow{d.plan.Route, d.plan.MissingQueues})
		}
	default:
		d.holdForInPlaceChange()
		d.plan.MissingQueues = Without(d.record(d.target).DroppedQueues, d.target.Queues())
		d.plan.Complete = len(d.plan.Holds) == 0 && len(writes) == 0
	}
	if d.mayRoute(writes) {
		d.write(writes)
	}
}

func (d *decision) holdForTemporal() {
	if d.Routing.Err.Missing() {
		d.hold(HoldConnection, "%v.", d.Routing.Err)
	} else {
		d.holdUnknown("the routing from Temporal", d.Routing.Err)
	}
}

// unwantedRamp reports whether there is a ramp to clear. No hold applies: it takes traffic away from
// a version that nobody wants any more.
func (d *decision) unwantedRamp() bool {
	routing := d.Routing.Value
	if !routing.HasRamp() || routing.Ramping == d.Target {
		return routing.HasRamp() && d.target.Withdrawn()
	}
	if d.Spec.Manual() {
		d.problem(v1alpha1.ReasonUnexpectedRamp, routing.Ramping,
			"%g%% of new workflows go to %s, which is not the target, and the strategy Manual never routes. Clear the ramp with: %s",
			routing.Share, DescribeBuild(routing.Ramping), d.TemporalCommand("set-ramping-version --delete"))
		return false
	}
	return true
}

func (d *decision) gatherHolds() {
	d.holdForPods()
	d.holdForPollers(d.target)
	d.holdForQueues()
	d.holdForRecord()
	d.holdForConflict()
	promoted := d.Promotion() != nil || d.RollbackRequested()
	if !d.plan.Route.Rollback {
		d.holdForPause()
		d.holdForDependencies()
		d.holdForGate()
	}
	if !d.plan.Route.Rollback && !promoted {
		d.holdForMismatch()
		d.holdForUnsearchableQueues()
		d.holdForStep()
		d.holdForAnalysis()
	}
	switch {
	case d.Spec.Manual() && !promoted:
		d.holdForPerson()
	case d.ManagedElsewhere():
	case d.plan.Route.Rollback:
		d.size(d.target)
	case len(d.plan.Holds) == 0:
		d.size(d.target)
		d.holdForCapacity()
	}
}

func (d *decision) holdForPerson() {
	if len(d.plan.Holds) == 0 {
		d.hold(HoldManual, "Version %s is ready for traffic, and the strategy is Manual. Promote it with: %s", d.Target, d.RollcallCommand(v1alpha1.VerbPromote))
	}
}

func (s *Snapshot) ManagedElsewhere() bool {
	manager := s.Routing.Value.Manager
	return manager != "" && manager != s.Settings.Identity && !slices.Contains(s.Settings.FormerIdentities, manager)
}

// asManager does what Temporal allows only the manager, if there is one. An earlier spelling of our
// identity is replaced first.
func (d *decision) asManager(action Action) {
	if d.Routing.Value.Manager != "" {
		d.claim()
	}
	d.do(action)
}

func (d *decision) claim() {
	if d.Routing.Value.Manager != d.Settings.Identity && !d.ManagedElsewhere() && !slices.ContainsFunc(d.plan.Actions, func(a Action) bool { _, claims := a.(ClaimManager); return claims }) {
		d.do(ClaimManager{Subject{d.Target}})
	}
}

// mayRoute reports whether the routing is ours to change, and if not says whose it is.
func (d *decision) mayRoute(writes []Action) bool {
	if d.Spec.Manual() && len(writes) == 0 {
		return false // Under Manual, each write is one that a person asked for.
	}
	if !d.ManagedElsewhere() {
		return true
	}
	whose := fmt.Sprintf("Routing is managed by %.200q, and this controller is %q.", d.Routing.Value.Manager, d.Settings.Identity)
	handBack := "Hand it back with: " + d.TemporalCommand("manager-identity unset")
	switch {
	case d.plan.Route.Build != "":
		d.hold(HoldManager, "%s We would %s. %s", whose, d.plan.Route, handBack)
	case len(writes) > 0:
		d.hold(HoldManager, "%s We would %s. %s", whose, writes[0], handBack)
	default:
		d.problem(v1alpha1.ReasonManagedElsewhere, "", "%s We would change nothing now, but cannot roll out the next version. %s", whose, handBack)
	}
	return false
}

func (d *decision) write(writes []Action) {
	for _, action := range writes {
		if !d.Spec.Manual() {
			d.claim()
		}
		d.asManager(action)
	}

	routed := d.Routing.Value.Current == d.Target || d.Routing.Value.Ramping == d.Target
	if details := d.target.Details; routed && details.Present() && !details.Value.HasMetadata {
		d.do(SetMetadata{Of(d.target)})
	}
}

func DescribeBuild(build BuildID) string {
	if build == "" {
		return "unversioned workers"
	}
	return string(build)
}
