package report

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// autoscaling keeps a stored entry until the size or the reasons of its limits change. A load that only drifts is no
// reason to write.
func (r *reporter) autoscaling(
	v *state.Version, before []v1alpha1.AutoscalingStatus,
) (entries []v1alpha1.AutoscalingStatus) {
	s := r.Snapshot
	for _, g := range v.Groups {
		policy, found := s.Autoscaling(g)
		if !found || !g.Live() || s.Role(v) == state.RoleRetired {
			continue
		}
		stored, wasStored := autoscalingOf(before, string(g.Name))
		entry := v1alpha1.AutoscalingStatus{WorkerGroup: string(g.Name), Replicas: g.Wanted(), Limits: stored.Limits}
		switch load := g.Load; {
		case load != nil && load.Err == nil:
			if entry.Message, entry.Limits = load.Message, load.Limits; policy.RecommendOnly {
				entry.Replicas = load.Replicas
			} else if load.Replicas != entry.Replicas {
				entry.Message = r.whyNotByLoad(v, g)
			}
		case policy.RecommendOnly:
			entry = stored
		default:
			entry.Message = r.whyNotByLoad(v, g)
		}
		if g.Load != nil && g.Load.Lasting {
			entry.Limits = []v1alpha1.AutoscalingLimit{{
				Reason:  v1alpha1.ReasonLoadUnknown,
				Message: conditions.Clean("The size stays while the load cannot be read: "+g.Load.Err.Message+".", maxMessage),
			}}
		}
		sameReason := func(a, b v1alpha1.AutoscalingLimit) bool { return a.Reason == b.Reason }
		if wasStored && entry.Replicas == stored.Replicas {
			entry.Message = stored.Message
			if slices.EqualFunc(entry.Limits, stored.Limits, sameReason) {
				entry.Limits = stored.Limits
			}
		}
		if entry.Message != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (r *reporter) whyNotByLoad(v *state.Version, g *state.Group) string {
	policy, _ := r.Snapshot.Autoscaling(g)
	switch replicas, _ := r.Snapshot.ReplicasForNewTraffic(v, g); {
	case g.Wanted() > 1 && g.Wanted() > policy.Min && (replicas > 0 || r.Snapshot.AwaitsTraffic(v)):
		return "Sized for its share of the traffic."
	case g.Wanted() == 1 && policy.Min == 0 && r.Snapshot.MustStayAwake(v):
		return "It needs a pod for a rollout, a rollback or a move."
	case g.Wanted() == policy.Min:
		return "This is minReplicas."
	case g.Wanted() == policy.Max:
		return "This is maxReplicas."
	}
	return "The load has not been measured at this size yet."
}

func autoscalingOf(entries []v1alpha1.AutoscalingStatus, group string) (entry v1alpha1.AutoscalingStatus, found bool) {
	if i := slices.IndexFunc(entries, func(e v1alpha1.AutoscalingStatus) bool { return e.WorkerGroup == group }); i >= 0 {
		return entries[i], true
	}
	return entry, false
}

// autoscaling adds an event for each change of a size, and for each new limit.
func (l *eventList) autoscaling(before, after v1alpha1.WorkerDeploymentStatus) {
	was, is := state.ListedVersions(before), state.ListedVersions(after)
	for _, build := range slices.Sorted(maps.Keys(is)) {
		for _, entry := range is[build].Autoscaling {
			subject := "Version " + string(build)
			if entry.WorkerGroup != "" {
				subject += ", group " + entry.WorkerGroup
			}
			old, found := autoscalingOf(was[build].Autoscaling, entry.WorkerGroup)
			if found && old.Replicas != entry.Replicas {
				l.normal(v1alpha1.ReasonVersionAutoscaled, "%s: from %d to %d pods. %s", subject, old.Replicas,
					entry.Replicas, entry.Message)
				(*l)[len(*l)-1].Resize = state.Resize{
					BuildID: string(build), WorkerGroup: entry.WorkerGroup, From: old.Replicas, To: entry.Replicas,
				}
			}
			for _, limit := range entry.Limits {
				if !slices.ContainsFunc(old.Limits, func(o v1alpha1.AutoscalingLimit) bool { return o.Reason == limit.Reason }) {
					l.add(true, limit.Reason, subject+": "+limit.Message)
				}
			}
		}
	}
}
