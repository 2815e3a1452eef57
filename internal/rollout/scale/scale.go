// Package scale creates, updates and scales the Deployments of the versions that need workers. It owns
// state.ScaleRecord, and it is pure.
package scale

import (
	"slices"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Decision is what should happen to the Deployments of one version.
type Decision struct {
	plan.Result
	Record state.ScaleRecord
}

// MinReplicas are the replicas that the autoscaled groups of the destination need for its next share of the traffic.
type MinReplicas = map[workload.GroupName]int32

// Unchanged leaves a version's Deployments as they are.
func Unchanged(v *state.Version) Decision { return Decision{Record: v.Record.ScaleRecord} }

// recordUndone remembers a change of settings that admission has just undone.
func (d *Decision) recordUndone(g *state.Group) {
	if g.LastPatch != "" {
		d.Record.Patched = with(d.Record.Patched, g.Name, g.LastPatch)
	}
}

// Keep gives workers to a version that the spec does not describe, and restores its deleted Deployments. role is
// RoleRouted or RoleDraining, or RoleRetired for a version that is awake.
func Keep(s *state.Snapshot, v *state.Version, role state.Role, minReplicas MinReplicas) Decision {
	d := Unchanged(v)
	d.Record.Connection = connectionOf(s, v)
	connection := s.Connections[d.Record.Connection]
	for _, g := range v.Groups {
		replicas := wantedReplicas(s, v, g, role, minReplicas)
		d.Record.Replicas = withLastReplicas(s, g, d.Record.Replicas)
		switch {
		case g.Live():
			d.Add(update(v, g, d.labelled(s, v, g, adopted(s, v, g, connection))), setReplicas(s, v, g, replicas))
		case s.Spec.Deletion != nil && s.Spec.Deletion.Foreground:
			// The garbage collector would delete a restored Deployment again. It stops once all children are gone.
		case g.Deployment == nil && g.Saved != nil:
			d.Add(create(s, v, g, adopted(s, v, g, connection), replicas))
		}
	}
	return d
}

// FollowConnection updates a version's Deployments when its Connection changes. It does not change their replicas.
func FollowConnection(s *state.Snapshot, v *state.Version) Decision {
	d := Unchanged(v)
	if slices.ContainsFunc(v.Groups, (*state.Group).Live) {
		d.Record.Connection = connectionOf(s, v)
		d.adoptAll(s, v, s.Connections[d.Record.Connection])
	}
	return d
}

// Adopt only keeps our owner reference and labels on a version's Deployments. It is for pods that are about to stop,
// which a change of the Connection must not restart.
func Adopt(s *state.Snapshot, v *state.Version) Decision {
	d := Unchanged(v)
	d.adoptAll(s, v, connectionReading{})
	return d
}

func (d *Decision) adoptAll(s *state.Snapshot, v *state.Version, connection connectionReading) {
	for _, g := range v.Groups {
		if g.Live() {
			d.Add(update(v, g, d.labelled(s, v, g, adopted(s, v, g, connection))))
		}
	}
}
