package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
)

// deleted leaves v1 as the only version, current, in an object that has been deleted.
func (s scene) deleted(policy v1alpha1.DeletionPolicy) version {
	s.Target, s.Versions = "", s.Versions[:1]
	s.Spec.Deletion, s.Spec.ScaledownDelay, s.Spec.DeleteDelay = &Deletion{Policy: policy}, 0, 0
	return s.v("v1")
}

// unrouted is deleted, once the routing has been cleared.
func (s scene) unrouted(policy v1alpha1.DeletionPolicy) version {
	v := s.deleted(policy)
	s.Routing.Value.Current, v.Registration.Value.Status, v.Record.Registered = "", v1alpha1.VersionDraining, true
	return v
}

func TestDeletion(t *testing.T) {
	const (
		drain, force, orphan = v1alpha1.DeletionDrain, v1alpha1.DeletionForce, v1alpha1.DeletionOrphan
		unroute, letGo       = "route new workflows to unversioned workers", "let the object go"
	)
	recordGone := func(v version) { v.withoutDeployment().Registration = NotFound[Registration](now) }
	for _, c := range []struct {
		name       string
		arrange    func(scene)
		does, says string
	}{
		{"Drain clears the routing first", func(s scene) { s.deleted(drain); s.Routing.Value.Share = 10 }, "clear the ramp; " + unroute, "v1 is kept by"},
		{"it waits for pinned workflows", func(s scene) { s.unrouted(drain).Pinned.Value = Pinned{Any: true, Example: "order-1"} }, "", `the oldest "order-1"`},
		{"it restores their Deployment", func(s scene) { s.unrouted(drain).withoutDeployment() }, "create Deployment orders-v1", "Force"},
		{"but not while the garbage collector is at work", func(s scene) { s.unrouted(drain).withoutDeployment(); s.Spec.Deletion.Foreground = true }, "", "Force"},
		{"it stops a drained version at once", func(s scene) { s.unrouted(drain).drained(time.Second) }, "scale Deployment orders-v1 to 0", "about to be stopped"},
		{"then deletes its Deployment", func(s scene) { s.unrouted(drain).drained(time.Second).pods(0, 0) }, "delete Deployment orders-v1", "v1 is kept by"},
		{"then its record", func(s scene) { s.unrouted(drain).drained(time.Second).withoutDeployment() }, "delete Temporal's record of v1", "v1 is kept by"},
		{"then the worker deployment", func(s scene) { recordGone(s.unrouted(drain)) }, "delete the worker deployment in Temporal", "being deleted"},
		{"and lets go", func(s scene) { recordGone(s.unrouted(drain)); s.Routing = NotFound[Routing](now) }, letGo, "being deleted"},
		{"it waits for Temporal", func(s scene) { s.deleted(drain); s.Routing = Failed[Routing](outage) }, "", "It waits for Temporal"},
		{"and for another manager", func(s scene) { s.deleted(drain); s.Routing.Value.Manager = "a-person" }, "", "manager-identity unset"},
		{"an object that never ran goes at once", func(s scene) { s.deleted(drain).withoutDeployment(); s.Routing = Failed[Routing](outage) }, letGo, "being deleted"},

		{"Force clears the routing", func(s scene) { s.deleted(force) }, unroute, "being deleted"},
		{"and does not wait for pinned workflows", func(s scene) { s.unrouted(force).Pinned.Value.Any = true }, letGo, "being deleted"},
		{"nor for Temporal", func(s scene) { s.deleted(force); s.Routing = Failed[Routing](outage) }, letGo, "being deleted"},
		{"nor for a write that keeps failing", func(s scene) { s.deleted(force); s.Spec.Deletion.WritesFailingSince = ago(FailureGracePeriod) }, unroute + "; " + letGo, "being deleted"},

		{"Orphan takes the owner off", func(s scene) { s.deleted(orphan) }, "update Deployment orders-v1", "being deleted"},
		{"and then lets go", func(s scene) { s.deleted(orphan); s.Apply(succeed(Decide(s.Snapshot).Actions)) }, letGo, "being deleted"},
		{"it brings back what the garbage collector took", func(s scene) { s.deleted(orphan).withoutDeployment() }, "create Deployment orders-v1", "being deleted"},
		{"a cascade of orphan overrides Drain", func(s scene) { s.deleted(drain).Groups[0].Deployment.OwnerReferences = nil }, "update Deployment orders-v1", "being deleted"},

		{"the whole namespace goes", func(s scene) { s.deleted(drain).Pinned.Value.Any = true; s.Spec.Deletion.NamespaceGone = true }, letGo, "being deleted"},
	} {
		s := newScene()
		c.arrange(s)
		plan := Decide(s.Snapshot)
		for _, memo := range plan.FinalActions {
			if _, last := memo.(RemoveFinalizer); last {
				plan.Actions = append(plan.Actions, memo)
			}
		}
		if does := actionsOf(plan); does != c.does || !strings.Contains(plan.Holds[0].Message, c.says) {
			t.Errorf("%s: does %q and says %q, want %q and %q", c.name, does, plan.Holds[0].Message, c.does, c.says)
		}
	}
}
