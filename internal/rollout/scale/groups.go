package scale

import (
	"slices"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// While unsafeCustomBuildID stays the same, worker groups can be added to a version and removed from it in place.

func joinedGroups(s *state.Snapshot) (names []workload.GroupName) {
	for _, g := range s.TargetVersion().Groups {
		if s.Spec.CustomBuildID != "" && g.Name != "" && s.Spec.Group(g.Name) != nil && !s.Joining(g) {
			names = append(names, g.Name)
		}
	}
	return names
}

// removeGroups deletes the target's groups that the spec no longer has, and returns the queues that only those groups
// poll. Temporal never removes a queue from a version, so these queues would look dead for ever. A group is therefore
// deleted only after its queues have been recorded as abandoned.
func removeGroups(s *state.Snapshot) (result plan.Result, abandoned []state.Queue) {
	v := s.TargetVersion()
	stillPolled := func(q state.Queue) bool {
		return slices.ContainsFunc(v.Groups, func(g *state.Group) bool {
			return s.Spec.Group(g.Name) != nil && s.PolledBy(v, g, q)
		})
	}
	abandoned = slices.DeleteFunc(slices.Clone(v.Record.AbandonedQueues), stillPolled)
	if slices.ContainsFunc(v.Groups, s.Joining) {
		return result, abandoned // The joining group may be a removed group under a new name.
	}
	for _, g := range v.Groups {
		if s.Spec.Group(g.Name) != nil || !g.Live() || !s.Routing.Known() || len(s.QueuesIn(v, state.PollersUnknown)) > 0 {
			continue
		}
		for _, q := range v.Queues() {
			if s.PolledBy(v, g, q) && !stillPolled(q) {
				abandoned = state.SortQueues(append(abandoned, q))
			}
		}
		if slices.Equal(abandoned, v.Record.AbandonedQueues) {
			result.Add(plan.Do(plan.DeleteDeployment{Subject: plan.Of(v), Group: g.Name, Deployment: g.Deployment}))
		} else {
			result.Add(plan.RequeueWithBackoff(s, s.Now))
		}
	}
	return result, abandoned
}
