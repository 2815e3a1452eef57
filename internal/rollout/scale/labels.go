package scale

import (
	"maps"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// annotationManagedLabels is where temporal-worker-controller lists the keys that it set from deploymentLabels.
// Rollcall keeps that list in the version's record, and removes the annotation.
const annotationManagedLabels = "temporal.io/managed-deployment-labels"

var labelKey = regexp.MustCompile(`[\w./-]+`)

// setLabels gives a Deployment the spec's deploymentLabels, and removes those that have left the spec. A group that has
// left the spec keeps its labels. It replaces the maps of the Deployment, and does not change them.
func setLabels(s *state.Snapshot, v *state.Version, g *state.Group, to *appsv1.Deployment) {
	wanted, stale := s.Spec.SharedLabels, []string(nil)
	if i := slices.IndexFunc(s.Spec.Groups, func(group workload.Group) bool { return group.Name == g.Name }); i >= 0 {
		wanted, stale = s.Spec.Groups[i].Labels, v.Record.Labels
		if listed, found := to.Annotations[annotationManagedLabels]; found {
			stale, to.Annotations = slices.Concat(stale, labelKey.FindAllString(listed, -1)), maps.Clone(to.Annotations)
			delete(to.Annotations, annotationManagedLabels)
		}
	}
	if len(wanted)+len(stale) == 0 {
		return
	}
	to.Labels = maps.Clone(to.Labels)
	for _, key := range stale {
		delete(to.Labels, key)
	}
	to.Labels = labels.Merge(labels.Merge(to.Labels, wanted), s.Spec.Worker.Selector(v.Build, g.Name))
}

// labelled returns the Deployment of a version other than the target, with the spec's deploymentLabels.
func (d *Decision) labelled(
	s *state.Snapshot, v *state.Version, g *state.Group, from *appsv1.Deployment,
) *appsv1.Deployment {
	if !targetHasLabels(s) {
		return from
	}
	to := *from
	setLabels(s, v, g, &to)
	d.recordUndone(g)
	d.Record.Labels = ownLabels(s, v)
	if undone := d.Record.Patched[g.Name]; undone != "" && undone == state.SettingsChange(from, &to) {
		return from
	}
	return &to
}

// targetHasLabels reports whether the API server has accepted the spec's labels. A label that it refuses must not
// block the updates of other versions.
func targetHasLabels(s *state.Snapshot) bool {
	target := s.TargetVersion()
	return s.DescribesTarget() && target != nil && !slices.ContainsFunc(s.Spec.Groups, func(group workload.Group) bool {
		g := target.Group(group.Name)
		return !g.Live() || !labels.SelectorFromValidatedSet(group.Labels).Matches(labels.Set(g.Deployment.Labels))
	})
}

// ownLabels returns the keys of the labels that came from the spec. When one leaves the spec, we remove it from the
// Deployments, and leave other people's labels alone.
func ownLabels(s *state.Snapshot, v *state.Version) []string {
	keys := slices.DeleteFunc(slices.Clone(v.Record.Labels), func(key string) bool {
		return !slices.ContainsFunc(v.Groups, func(g *state.Group) bool {
			return g.Live() && metav1.HasLabel(g.Deployment.ObjectMeta, key)
		})
	})
	for _, group := range s.Spec.Groups {
		keys = slices.AppendSeq(keys, maps.Keys(group.Labels))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
