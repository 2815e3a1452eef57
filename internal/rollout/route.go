package rollout

import (
	"fmt"
	"regexp"
	"strings"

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
	var writes []Action
	if d.strayRamp() {
		writes = append(writes, ClearRamp{Of(d.target)})
	}
	if d.RollingOut() {
		d.plan.Route = d.nextRoute()
		d.gatherHolds()
		if len(d.plan.Holds) == 0 {
			writes = append(writes, Grow{d.plan.Route, d.plan.Lacking})
		}
	} else {
		d.holdForInPlaceChange()
		d.plan.Lacking = without(d.record(d.target).DroppedQueues, d.target.Queues())
		d.plan.Complete = len(d.plan.Holds) == 0 && len(writes) == 0
	}
	if d.mayRoute(writes) {
		d.write(writes)
	}
}

func (d *decision) holdForTemporal() {
	if d.Routing.Fault.Missing() {
		d.hold(HoldConnection, "%v.", d.Routing.Fault)
	} else {
		d.holdUnknown("the routing from Temporal", d.Routing.Fault)
	}
}

// strayRamp reports whether there is a ramp to clear. No hold applies: it takes traffic away from
// a version that nobody wants any more.
func (d *decision) strayRamp() bool {
	routing := d.Routing.Value
	if !routing.hasRamp() || routing.Ramping == d.Target {
		return false
	}
	if d.Spec.manual() {
		d.problem(v1alpha1.ReasonUnexpectedRamp, routing.Ramping,
			"%g%% of new workflows go to %s, which is not the target, and the strategy Manual never routes. Clear the ramp with: %s",
			routing.Share, nameOf(routing.Ramping), d.command("set-ramping-version --delete"))
		return false
	}
	return true
}

func (d *decision) gatherHolds() {
	d.holdForPods()
	d.holdForPollers()
	d.holdForQueues()
	if !d.plan.Route.Rollback {
		d.holdForDependencies()
		d.holdForConflict()
		d.holdForGate()
		d.holdForStep()
	}
	switch {
	case d.managedElsewhere():
	case d.Spec.manual():
		d.holdForPerson()
	case d.plan.Route.Rollback:
		d.size()
	case len(d.plan.Holds) == 0:
		d.size()
		d.holdForCapacity()
	}
}

func (d *decision) holdForPerson() {
	if len(d.plan.Holds) > 0 {
		return
	}
	way := d.command("set-current-version --build-id " + shellQuote(string(d.Target)))
	if d.Routing.Value.Manager == d.Settings.Identity {
		way = d.command("manager-identity unset") + " && " + way
	}
	d.hold(HoldManual, "Version %s is ready for traffic, and the strategy is Manual. Promote it with: %s", d.Target, way)
}

func (d *decision) managedElsewhere() bool {
	manager := d.Routing.Value.Manager
	return manager != "" && manager != d.Settings.Identity
}

// mayRoute reports whether the routing is ours to change, and if not says whose it is.
func (d *decision) mayRoute(writes []Action) bool {
	if d.Spec.manual() {
		return false
	}
	if !d.managedElsewhere() {
		return true
	}
	whose := fmt.Sprintf("Routing is managed by %.200q, and this controller is %q.", d.Routing.Value.Manager, d.Settings.Identity)
	handBack := "Hand it back with: " + d.command("manager-identity unset")
	switch {
	case d.RollingOut():
		d.hold(HoldManager, "%s We would %s. %s", whose, d.plan.Route, handBack)
	case len(writes) > 0:
		d.hold(HoldManager, "%s We would %s. %s", whose, writes[0], handBack)
	default:
		d.problem(v1alpha1.ReasonManagedElsewhere, "", "%s We would change nothing now, but cannot roll out the next version. %s", whose, handBack)
	}
	return false
}

func (d *decision) write(writes []Action) {
	if len(writes) > 0 && d.Routing.Value.Manager != d.Settings.Identity {
		d.do(ClaimManager{Of(d.target)})
	}
	d.plan.Actions = append(d.plan.Actions, writes...)

	routed := d.Routing.Value.Current == d.Target || d.Routing.Value.Ramping == d.Target
	if details := d.target.Details; routed && details.Present() && !details.Value.Stamped {
		d.do(Stamp{Of(d.target)})
	}
}

// command is a line for the Temporal CLI about this worker deployment.
func (d *decision) command(verb string) string {
	return fmt.Sprintf("temporal worker deployment %s --deployment-name %s --namespace %s",
		verb, d.Spec.Worker.TemporalName(), shellQuote(d.Spec.Worker.TemporalNamespace))
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9._/-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func nameOf(build BuildID) string {
	if build == "" {
		return "unversioned workers"
	}
	return string(build)
}
