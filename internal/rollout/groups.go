package rollout

import (
	"slices"
	"strings"
)

// While unsafeCustomBuildID stays, a version's groups may come and go in place.

// joining reports whether a group was added to the current version, and has yet to have a ready pod.
func (d *decision) joining(g *Group) bool {
	group := d.Spec.Group(g.Name)
	if group == nil || g.Name == "" || d.Spec.CustomBuildID == "" || slices.Contains(d.target.Record.JoinedGroups, g.Name) {
		return false
	}
	return !g.Live() || (g.Wanted() > 0 && g.Ready() == 0)
}

func (d *decision) recordJoinedGroups() {
	record := d.record(d.target)
	record.JoinedGroups = nil
	for _, g := range d.target.Groups {
		if d.Spec.CustomBuildID != "" && g.Name != "" && d.Spec.Group(g.Name) != nil && !d.joining(g) {
			record.JoinedGroups = append(record.JoinedGroups, g.Name)
		}
	}
}

// removeGroups deletes the target's groups that the spec no longer has. Temporal never takes a queue
// off a version, so it first records those that only these groups poll, lest they read as dead.
func (d *decision) removeGroups() {
	v, record := d.target, d.record(d.target)
	record.AbandonedQueues = slices.DeleteFunc(slices.Clone(record.AbandonedQueues), d.polledBySpecifiedGroup)
	if slices.ContainsFunc(v.Groups, d.joining) {
		return // It may be the same group under a new name.
	}
	for _, g := range v.Groups {
		if d.Spec.Group(g.Name) != nil || !g.Live() || !d.Routing.Known() || len(d.QueuesIn(v, PollersUnknown)) > 0 {
			continue
		}
		for _, q := range v.Queues() {
			if d.PolledBy(v, g, q) && !d.polledBySpecifiedGroup(q) {
				record.AbandonedQueues = SortQueues(append(record.AbandonedQueues, q))
			}
		}
		if slices.Equal(record.AbandonedQueues, v.Record.AbandonedQueues) {
			d.do(DeleteDeployment{Of(v), g.Name, g.Deployment})
		} else {
			d.lookSoon(d.Now)
		}
	}
}

func (d *decision) polledBySpecifiedGroup(q Queue) bool {
	return slices.ContainsFunc(d.target.Groups, func(g *Group) bool { return d.Spec.Group(g.Name) != nil && d.PolledBy(d.target, g, q) })
}

// PolledBy goes by the pollers' identities. Every SDK's default one holds the host's name, which
// begins with that of the Deployment.
func (s *Snapshot) PolledBy(v *Version, g *Group, q Queue) bool {
	return g.Deployment != nil && slices.ContainsFunc(s.Queues[q].Value.Pollers[v.Build], func(identity string) bool {
		return strings.Contains(identity, g.Deployment.Name+"-")
	})
}

// whoPolled describes the one group that has polled any of these queues, or else the version.
func (s *Snapshot) whoPolled(v *Version, queues []Queue) string {
	groups := slices.DeleteFunc(slices.Clone(v.Groups), func(g *Group) bool {
		return !slices.ContainsFunc(queues, func(q Queue) bool { return s.PolledBy(v, g, q) })
	})
	if len(groups) == 1 {
		return v.Describe(groups[0])
	}
	return v.Describe(&Group{})
}
