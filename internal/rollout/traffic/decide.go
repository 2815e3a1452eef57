// Package traffic decides where new workflows go. It picks one next route, runs the checks that may hold it, and sets
// the route if none does. It owns state.TrafficRecord, and it is pure.
package traffic

import (
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Decision is what should happen to the traffic. plan.Plan describes Route, MissingQueues, Complete and Overdue.
type Decision struct {
	plan.Result
	Route         state.Route
	MissingQueues []state.Queue
	Complete      bool
	Overdue       bool
	// MinReplicas are the replicas to which the destination's autoscaled groups must be scaled up now.
	MinReplicas map[workload.GroupName]int32

	// sizedFor, if set, is the share of traffic for which the destination has been given enough replicas.
	sizedFor state.Percent
	wait     state.Wait
}

// Decide is for an object that is not being deleted.
func Decide(s *state.Snapshot) Decision {
	var d Decision
	if !s.DescribesTarget() {
		// That stops traffic from growing. A ramp that is no longer wanted is still cleared.
		if s.TargetVersion() != nil && s.Routing.Known() {
			d = route(s)
		}
		d.Add(holdForSpec(s))
		d.Complete, d.Overdue = false, sourceOverdue(s)
		return d
	}
	if s.Routing.Known() {
		d = route(s)
	} else {
		d.Add(checkConnection(s))
	}
	d.Add(checkCanStart(s))
	d.Complete = d.Complete && s.TargetVersion().TemplateErr == nil
	d.wait = progressWait(s, d)
	if d.wait != (state.Wait{}) {
		deadline := d.wait.Since.Add(s.Spec.ProgressDeadline)
		d.Overdue = !s.Now.Before(deadline)
		d.Add(plan.RequeueIfFuture(s, deadline))
	}
	return d
}

// route needs a target and a known routing.
func route(s *state.Snapshot) Decision {
	var d Decision
	target := s.TargetVersion()
	writes, rampProblem := clearUnwantedRamp(s)
	switch {
	case target.Withdrawn():
		if s.TrafficShouldMove() {
			d = checkRollback(s)
			if len(d.Holds) == 0 {
				writes = append(writes, plan.SetRoute{Route: d.Route})
			}
		}
		d.Add(holdWithdrawn(s, d.Route))
	case !s.DescribesTarget(): // Decide adds the hold.
	case s.RollingOut():
		d = checkRollout(s)
		if len(d.Holds) == 0 {
			writes = append(writes, plan.SetRoute{Route: d.Route, MissingQueues: d.MissingQueues})
		}
	default:
		d.Add(checkInPlaceChange(s))
		if s.Verifying() {
			d.Add(checkVerified(s), CheckDependencies(s))
		}
		d.MissingQueues = state.Without(droppedQueues(s), target.Queues())
		if len(d.MissingQueues) > 0 && stillRegistering(s) {
			// A queue that the replaced version had dropped does not hold the rollout, so it may appear only now.
			d.Add(plan.RequeueWithBackoff(s, target.Registration.Value.Created))
		}
		d.Complete = len(d.Holds) == 0 && len(writes) == 0
	}
	d.Add(rampProblem, failedChecks(s), requeueForMeasurements(s), writeRouting(s, d.Route, writes))
	return d
}

// checkRollout runs every check that may hold the target's next step.
func checkRollout(s *state.Snapshot) Decision {
	target := s.TargetVersion()
	d := Decision{Route: s.NextRoute()}
	rollback, promoted := d.Route.Rollback, s.Promotion() != nil || s.RollbackRequested()
	d.MissingQueues, d.Route.IgnoreMissingQueues = compareQueues(s)

	d.Add(checkPods(s))
	if !d.Held(v1alpha1.HoldPods) {
		d.Add(checkPollers(s, target, rollback))
	}
	d.Add(checkRecord(s), checkQueueConflicts(s))
	if !rollback {
		d.Add(checkMissingQueues(s, d.MissingQueues), checkPause(s), CheckDependencies(s))
		d.Add(checkGates(s, !d.Held(holdsBeforeGate...)))
	}
	if !rollback && !promoted {
		d.Add(checkQueueMismatch(s), checkSearchableQueues(s, d.Route), checkStep(s))
		if !d.Held(v1alpha1.HoldStep) {
			d.Add(checkAnalysis(s), checkChecks(s))
		}
	}
	if !d.Held(v1alpha1.HoldStep) {
		d.Add(checkApproval(s, promoted))
	}

	switch {
	case s.Spec.Manual() && !promoted:
		if len(d.Holds) == 0 {
			d.Add(plan.Hold(v1alpha1.HoldManual, "Version %s is ready for traffic, and the strategy is Manual.", s.Target))
		}
	case s.ManagedElsewhere(): // We cannot set the route, so no pods are added for it.
	case rollback: // A rollback adds pods, but does not wait for them.
		d.MinReplicas, d.sizedFor = scaleUpInAdvance(s, d.Route)
	case len(d.Holds) == 0:
		d.MinReplicas, d.sizedFor = scaleUpInAdvance(s, d.Route)
		d.Add(checkCapacity(s, d.Route, d.MinReplicas))
	}
	return d
}
