package traffic

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// scaleUpInAdvance returns the replicas that the destination's autoscaled groups need for a route: that share of the
// current version's pods. An autoscaler sees load only after the traffic has moved, which is too late.
//
// Rollcall keeps its own autoscaling and a rendered autoscaler from undoing that. Any other autoscaler may. So once no
// such group needs more, this returns the route's share as sizedFor, to be recorded, and scales it up only once a step.
func scaleUpInAdvance(
	s *state.Snapshot, next state.Route,
) (needed map[workload.GroupName]int32, sizedFor state.Percent) {
	v, growing := s.Destination(), false
	needed = map[workload.GroupName]int32{}
	for _, g := range v.Groups {
		switch replicas := shareOfCurrentPods(s, g, next); {
		case s.MaxReplicas(g) > 0:
			needed[g.Name] = min(replicas, s.MaxReplicas(g))
		// With one pod there is nothing to scale up, and recording the share would cost a write for each step.
		case s.Autoscaled(g) && replicas > 1 && v.Record.SizedFor != next.Share:
			if sizedFor = next.Share; replicas > g.Wanted() {
				needed[g.Name], growing = replicas, true
			}
		}
	}
	if growing {
		return needed, 0
	}
	return needed, sizedFor
}

// checkCapacity waits until the target has enough ready pods for its next share of the traffic.
func checkCapacity(s *state.Snapshot, next state.Route, minReplicas map[workload.GroupName]int32) (result plan.Result) {
	target := s.TargetVersion()
	for _, g := range target.Groups {
		// By default, a Deployment is available with a quarter of its pods missing. The same holds here.
		needed := min(state.ShareOf(g.Wanted(), expectedLoad(s, next)), g.Wanted()-g.Wanted()/4)
		if s.Autoscaled(g) {
			needed = max(min(shareOfCurrentPods(s, g, next), g.Wanted()), minReplicas[g.Name])
		}
		if g.Ready() < needed {
			result.Add(plan.Hold(v1alpha1.HoldCapacity, "%s needs %d ready pods before it gets %g%% of new workflows%s.%s",
				target.Describe(g), needed, next.Share, state.Suffix(g.NotReadyReason(s.Now)), nexusNote(s)))
		}
	}
	return result.ForBuild(s.Target)
}

// expectedLoad is the share of the work that the destination must be ready for. Temporal 1.29 to 1.32 sends all Nexus
// tasks to a version that ramps at 1% or more.
func expectedLoad(s *state.Snapshot, next state.Route) state.Percent {
	if servesNexus(s.Destination()) {
		return state.All
	}
	return next.Share
}

func servesNexus(v *state.Version) bool {
	return slices.ContainsFunc(v.Queues(), func(q state.Queue) bool { return q.Type == state.Nexus })
}

// nexusNote returns a sentence to append to a message, or nothing.
func nexusNote(s *state.Snapshot) string {
	if len(s.Spec.Steps) == 0 || !servesNexus(s.TargetVersion()) {
		return ""
	}
	return " Temporal sends a ramping version all Nexus tasks, whatever its share, so it is sized for 100%."
}

func shareOfCurrentPods(s *state.Snapshot, g *state.Group, next state.Route) int32 {
	if s.Current() == nil {
		return 0
	}
	return state.ShareOf(s.Current().Group(g.Name).Wanted(), expectedLoad(s, next))
}
