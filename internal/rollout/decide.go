// Package rollout decides what to do about one WorkerDeployment.
//
// It is pure: [Decide] maps a [Snapshot] to a [Plan], with no client, clock or logger. Each concern
// has a file. Three rules run through all of them:
//
//   - Traffic grows only toward a version that has ready pods and was just seen polling.
//   - A version with open pinned workflows keeps its workers, whatever Temporal calls it.
//   - What is unknown permits no growth, no scaling down and no deletion.
package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Decide returns the plan for a snapshot, which it does not change.
func Decide(s *Snapshot) Plan {
	if amended := s.amended(); amended != nil {
		return commit(amended)
	}
	return decide(s)
}

func decide(s *Snapshot) Plan {
	d := &decision{
		Snapshot: s,
		target:   s.Version(s.Target),
		records:  map[BuildID]*Record{},
		floors:   map[workload.GroupName]int32{},
		plan:     Plan{KeptBy: map[BuildID]string{}, RequeueAt: s.StartedAt.Add(s.Settings.PollerFreshness)},
	}
	switch {
	case s.ChildrenErr != nil:
		d.holdUnknown("this object's Deployments and pods", s.ChildrenErr)
	case s.Spec.Deletion != nil:
		d.windDown()
		return d.finish()
	case s.Spec.Invalid != nil:
		if d.target != nil && s.Routing.Known() {
			d.route()
		}
		d.hold(HoldInvalid, "The spec cannot be used: %v.", s.Spec.Invalid)
	default:
		d.protect()
		d.recordFinishedJobs()
		d.route()
		d.runTarget()
		d.trackDeadline()
	}
	d.recordOutage()
	for _, v := range s.Versions {
		d.reconcileVersion(v)
	}
	d.watchUnmanaged()
	d.watchQueues()
	d.watchLimits()
	return d.finish()
}

func (d *decision) finish() Plan {
	d.schedule()
	slices.SortStableFunc(d.plan.Actions, func(a, b Action) int { return cmp.Compare(a.Stage(), b.Stage()) })
	slices.SortStableFunc(d.plan.Holds, func(a, b Hold) int { return cmp.Compare(a.Kind, b.Kind) })
	return d.plan
}

// decision is a plan in the making.
type decision struct {
	*Snapshot
	// target is nil if the snapshot has none.
	target  *Version
	plan    Plan
	records map[BuildID]*Record
	// floors are the replicas to which the destination's autoscaled groups must be raised now.
	floors map[workload.GroupName]int32
}

// reconcileVersion gives a version the workers that its standing calls for.
func (d *decision) reconcileVersion(v *Version) {
	d.discountDeadPolls(v)
	switch role := d.Role(v); role {
	case RoleTarget:
		if d.Spec.Invalid != nil {
			d.keep(v, RoleRouted)
		}
	case RoleRouted, RoleDraining:
		d.keep(v, role)
	case RoleUnknown:
		d.leave(v)
	case RoleRetired:
		if forgotten := d.retire(v); forgotten {
			return
		}
	}
	d.endGates(v)
	d.watchRecord(v)
	d.watchConfiguration(v)
	d.remember(v)
}

func (d *decision) do(action Action) { d.plan.Actions = append(d.plan.Actions, action) }

func (d *decision) hold(kind HoldKind, format string, args ...any) {
	d.plan.Holds = append(d.plan.Holds, Hold{kind, fmt.Sprintf(format, args...)})
}

func (d *decision) holdUnknown(what string, err *Error) {
	if err == nil {
		d.hold(HoldUnknown, "Waiting for a fresh reading of %s.", what)
		d.lookSoon(d.Now)
		return
	}
	d.hold(HoldUnknown, "Cannot read %s: %v.", what, err)
}

func (d *decision) problem(reason v1alpha1.Reason, build BuildID, format string, args ...any) {
	d.plan.Problems = append(d.plan.Problems, v1alpha1.Problem{Reason: reason, BuildID: string(build), Message: fmt.Sprintf(format, args...)})
}
