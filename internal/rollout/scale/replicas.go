package scale

import (
	"maps"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// wantedReplicas returns the replicas that a group should have now. For an autoscaled group, that is what it has,
// unless it has too few to do its work.
func wantedReplicas(s *state.Snapshot, v *state.Version, g *state.Group, role state.Role, needed MinReplicas) int32 {
	if role == state.RoleRetired {
		return max(g.Wanted(), 1)
	}
	if policy, ours := s.OwnAutoscaling(g); ours {
		return autoscaledReplicas(s, v, g, policy, needed)
	}
	var least int32
	withdrawnTarget := role == state.RoleTarget && v.Withdrawn()
	if role == state.RoleDraining && !s.MayStayAtZero(g) || withdrawnTarget && s.Autoscaled(g) && !g.ScalesFromZero {
		least = 1 // It may have pinned workflows.
	}
	switch group := s.Spec.Group(g.Name); {
	case !s.Autoscaled(g) && role == state.RoleDraining && group.DrainingReplicas != nil && !s.KeptForRollback(v):
		return max(*group.DrainingReplicas, least)
	case !s.Autoscaled(g):
		return max(*group.Spec.Replicas, least)
	case s.AwaitsTraffic(v):
		// Temporal registers a version, and reports its backlog, only after a worker has polled.
		return max(g.Wanted(), needed[g.Name], 1)
	case !g.Live(), g.Wanted() < least:
		return max(v.Record.Replicas[g.Name], 1)
	}
	return g.Wanted()
}

// withLastReplicas returns ScaleRecord.Replicas, brought up to date for one group.
func withLastReplicas(
	s *state.Snapshot, g *state.Group, last map[workload.GroupName]int32,
) map[workload.GroupName]int32 {
	switch {
	case !s.Autoscaled(g), g.Wanted() == 0, g.Wanted() == max(last[g.Name], 1):
		return last
	case g.Wanted() == 1:
		last = maps.Clone(last)
		delete(last, g.Name)
		return last
	}
	return with(last, g.Name, g.Wanted())
}

// with returns a copy of a map, with one entry set.
func with[V any](entries map[workload.GroupName]V, name workload.GroupName, value V) map[workload.GroupName]V {
	changed := map[workload.GroupName]V{}
	maps.Copy(changed, entries)
	changed[name] = value
	return changed
}

// setReplicas never scales down while the routing is unknown.
func setReplicas(s *state.Snapshot, v *state.Version, g *state.Group, n int32) plan.Result {
	if n == g.Wanted() || n < g.Wanted() && !s.Routing.Known() {
		return plan.Result{}
	}
	action := plan.ScaleDeployment{Subject: plan.Of(v), Group: g.Name, Deployment: g.Deployment, Replicas: n}
	if _, ours := s.OwnAutoscaling(g); ours && g.Load != nil && n > 0 && n < g.Wanted() {
		action.StopFirst = g.Load.Stop[:min(len(g.Load.Stop), int(g.Wanted()-n))]
	}
	return plan.Do(action)
}
