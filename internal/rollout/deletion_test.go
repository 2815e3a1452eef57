package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

func TestDeletion(t *testing.T) {
	const (
		drain, force, orphan = v1alpha1.DeletionDrain, v1alpha1.DeletionForce, v1alpha1.DeletionOrphan
		unroute, letGo       = "route new workflows to unversioned workers", "remove the finalizer"
	)
	recordGone := func(v Version) { v.WithoutDeployment().Registration = state.NotFound[state.Registration](Now) }
	for _, c := range []struct {
		name       string
		arrange    func(Scene)
		does, says string
	}{
		{
			"Drain clears the routing first", func(s Scene) { s.Deleted(drain); s.Routing.Value.Share = 10 },
			"clear the ramp; " + unroute, "v1 is kept by",
		},
		{
			"it waits for pinned workflows", func(s Scene) {
				s.Unrouted(drain).Pinned.Value = state.Pinned{Any: true,
					Example: "order-1"}
			}, "", `the oldest "order-1"`,
		},
		{
			"it restores their Deployment", func(s Scene) { s.Unrouted(drain).WithoutDeployment() },
			"create Deployment orders-v1", "Force",
		},
		{
			"but not while the garbage collector is at work",
			func(s Scene) { s.Unrouted(drain).WithoutDeployment(); s.Spec.Deletion.Foreground = true }, "", "Force",
		},
		{
			"it stops a drained version at once", func(s Scene) { s.Unrouted(drain).Drained(time.Second) },
			"scale Deployment orders-v1 to 0", "about to be stopped",
		},
		{
			"then deletes its Deployment", func(s Scene) { s.Unrouted(drain).Drained(time.Second).Pods(0, 0) },
			"delete Deployment orders-v1", "v1 is kept by",
		},
		{
			"then its record", func(s Scene) { s.Unrouted(drain).Drained(time.Second).WithoutDeployment() },
			"delete version v1 in Temporal", "v1 is kept by",
		},
		{
			"then the worker deployment", func(s Scene) { recordGone(s.Unrouted(drain)) },
			"delete the worker deployment in Temporal", "cleaning up",
		},
		{
			"and lets go", func(s Scene) { recordGone(s.Unrouted(drain)); s.Routing = state.NotFound[state.Routing](Now) },
			letGo, "cleaning up",
		},
		{
			"it waits for Temporal", func(s Scene) { s.Deleted(drain); s.Routing = state.Failed[state.Routing](Outage) }, "",
			"waits for Temporal",
		},
		{
			"and for another manager", func(s Scene) { s.Deleted(drain); s.Routing.Value.Manager = "a-person" }, "",
			"manager-identity unset",
		},
		{
			"an object that never ran goes at once",
			func(s Scene) { s.Deleted(drain).WithoutDeployment(); s.Routing = state.Failed[state.Routing](Outage) }, letGo,
			"cleaning up",
		},

		{"Force clears the routing", func(s Scene) { s.Deleted(force) }, unroute, "cleaning up"},
		{
			"and does not wait for pinned workflows", func(s Scene) { s.Unrouted(force).Pinned.Value.Any = true }, letGo,
			"cleaning up",
		},
		{
			"nor for Temporal", func(s Scene) { s.Deleted(force); s.Routing = state.Failed[state.Routing](Outage) }, letGo,
			"cleaning up",
		},
		{
			"nor for a write that keeps failing",
			func(s Scene) { s.Deleted(force); s.Spec.Deletion.WritesFailingSince = Ago(state.FailureGracePeriod) },
			unroute + "; " + letGo, "cleaning up",
		},

		{"Orphan takes the owner off", func(s Scene) { s.Deleted(orphan) }, "update Deployment orders-v1", "cleaning up"},
		{
			"and then lets go", func(s Scene) {
				s.Deleted(orphan)
				plan.Apply(s.Snapshot,
					Succeed(rollout.Decide(s.Snapshot).Actions))
			}, letGo, "cleaning up",
		},
		{
			"it brings back what the garbage collector took", func(s Scene) { s.Deleted(orphan).WithoutDeployment() },
			"create Deployment orders-v1", "cleaning up",
		},
		{
			"a cascade of orphan overrides Drain", func(s Scene) { s.Deleted(drain).Groups[0].Deployment.OwnerReferences = nil },
			"update Deployment orders-v1", "cleaning up",
		},

		{
			"the whole namespace goes",
			func(s Scene) { s.Deleted(drain).Pinned.Value.Any = true; s.Spec.Deletion.NamespaceGone = true }, letGo,
			"cleaning up",
		},
	} {
		s := NewScene()
		c.arrange(s)
		decided := rollout.Decide(s.Snapshot)
		for _, action := range decided.FinalActions {
			if _, last := action.(plan.RemoveFinalizer); last {
				decided.Actions = append(decided.Actions, action)
			}
		}
		if does := ActionsOf(decided); does != c.does || !strings.Contains(Says(s, decided), c.says) {
			t.Errorf("%s: does %q and says %q, want %q and %q", c.name, does, Says(s, decided), c.does, c.says)
		}
	}
}
