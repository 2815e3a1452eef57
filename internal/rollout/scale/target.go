package scale

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Target gives the target the Deployments that a valid spec describes.
func Target(s *state.Snapshot, minReplicas MinReplicas) Decision {
	v, connection := s.TargetVersion(), s.Connections[s.Spec.Connection]
	d := Unchanged(v)
	if v.TemplateErr != nil {
		return d
	}
	if connection.Present() {
		d.Record.Connection = s.Spec.Connection
	}
	if s.TargetOverVersionLimit() {
		return d
	}
	for _, group := range s.Spec.Groups {
		g := v.Group(group.Name)
		replicas := wantedReplicas(s, v, g, state.RoleTarget, minReplicas)
		d.Record.Replicas = withLastReplicas(s, g, d.Record.Replicas)
		switch {
		case g.Live():
			d.recordUndone(g)
			d.Add(update(v, g, asSpecified(s, g, group, d.Record.Patched[g.Name])), setReplicas(s, v, g, replicas))
		case g.Deployment == nil && connection.Present() && s.HasTargetSnapshots():
			d.Add(create(s, v, g, s.Spec.Worker.Render(v.Build, group, connection.Value), replicas))
		}
	}
	removal, abandoned := removeGroups(s)
	d.Add(removal)
	d.Record.Labels, d.Record.JoinedGroups, d.Record.AbandonedQueues = ownLabels(s, v), joinedGroups(s), abandoned
	return d
}

// asSpecified returns a target's Deployment with the settings that may change in place. It replaces the pod template
// only if the spec's template has changed, so a person's edit of the Deployment stays.
//
// undone is the last change of settings that admission undid. It would undo that change again, so it is not repeated.
func asSpecified(s *state.Snapshot, g *state.Group, group workload.Group, undone string) *appsv1.Deployment {
	v, connection := s.TargetVersion(), s.Connections[s.Spec.Connection]
	from := adopted(s, v, g, connection)
	to := *from
	to.Spec = group.Spec
	to.Spec.Selector, to.Spec.Template, to.Spec.Replicas = from.Spec.Selector, from.Spec.Template, from.Spec.Replicas
	workload.KeepTrial(from, &to.Spec)
	setLabels(s, v, g, &to)
	if undone != "" && undone == state.SettingsChange(from, &to) {
		to = *from
	}
	if connection.Present() && s.RunsOtherTemplate(g) && s.HasTargetSnapshots() {
		rendered := s.Spec.Worker.Render(s.Target, group, connection.Value)
		to.Annotations = maps.Clone(to.Annotations)
		for key := range to.Spec.Template.Annotations {
			delete(to.Annotations, key)
		}
		to.Annotations, to.Spec.Template = labels.Merge(to.Annotations, rendered.Annotations), rendered.Spec.Template
	}
	return &to
}
