package state

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// Group is one worker group of one version.
type Group struct {
	Name workload.GroupName
	// Deployment is nil if there is none. It belongs to a cache, so copy it before changing it.
	Deployment *appsv1.Deployment
	// Saved is the Deployment that the version's revision holds.
	Saved *appsv1.Deployment
	// KnownSaved equals Deployment if that is known to match Saved. This avoids a slow comparison.
	KnownSaved *appsv1.Deployment
	// NameTaken is set if the group has no Deployment, and another Deployment has the name that it would get.
	NameTaken bool
	// ScalesFromZero is set if the group has a rendered autoscaler that starts a pod when work arrives.
	ScalesFromZero bool
	// ScalerMax is the maximum of the group's rendered autoscaler, if Rollcall can raise that autoscaler's minimum.
	ScalerMax int32
	// Load is the result of the last check of the group's load. It is nil if there was none.
	Load *Load
	Pods []*corev1.Pod
	// Missing are the ConfigMaps, Secrets and keys that a new pod would need, and that do not exist.
	Missing []workload.Source
	// LastPatch is set if this reconcile patched the Deployment, and admission undid a part of the patch. It is the
	// SettingsChange that is still missing.
	LastPatch string
}

// Live reports whether the Deployment exists, and is not being deleted.
func (g *Group) Live() bool { return g.Deployment != nil && g.Deployment.DeletionTimestamp == nil }

// Wanted is the number of pods that the Deployment asks for.
func (g *Group) Wanted() int32 {
	if !g.Live() || g.Deployment.Spec.Replicas == nil {
		return 0
	}
	return *g.Deployment.Spec.Replicas
}

// LastSeen returns the Deployment as a revision should hold it, or nil if it never existed.
func (g *Group) LastSeen() *appsv1.Deployment {
	if g.Deployment == nil {
		return g.Saved
	}
	return workload.Sanitize(g.Deployment)
}

// Restored returns the Deployment to create in place of a deleted one. It is never paused, or it would start no pod.
func (g *Group) Restored() *appsv1.Deployment {
	deployment := g.Saved.DeepCopy()
	deployment.Spec.Paused = false
	return deployment
}

// ChangedSinceSaved reports whether the Deployment differs from the one in the revision.
func (g *Group) ChangedSinceSaved() bool {
	return g.Deployment != nil && g.Deployment != g.KnownSaved && !Semantic.DeepEqual(g.LastSeen(), g.Saved)
}

// NameFor returns the name for a group's new Deployment, unless that name is taken.
func (s *Snapshot) NameFor(v *Version, g *Group) string {
	if g.Saved != nil {
		return g.Saved.Name
	}
	return s.Spec.Worker.DeploymentName(v.Build, g.Name)
}

// Autoscaled reports whether the spec leaves the group's replicas to an autoscaler.
func (s *Snapshot) Autoscaled(g *Group) bool {
	group := s.Spec.Group(g.Name)
	return group == nil || group.Spec.Replicas == nil
}

// MayStayAtZero reports whether a draining group may have no pods, because its autoscaler would start one for new work.
// A retired version has no autoscaler, so it gets a pod first if it is needed again.
func (s *Snapshot) MayStayAtZero(g *Group) bool {
	policy, ours := s.OwnAutoscaling(g)
	return ours && policy.Min == 0 || !ours && g.ScalesFromZero && s.Autoscaled(g)
}

// Joining reports whether a group was added to the target in place, and has not had a ready pod yet. Groups can be
// added and removed in place while unsafeCustomBuildID stays the same.
func (s *Snapshot) Joining(g *Group) bool {
	group := s.Spec.Group(g.Name)
	if group == nil || g.Name == "" || s.Spec.CustomBuildID == "" ||
		slices.Contains(s.TargetVersion().Record.JoinedGroups, g.Name) {
		return false
	}
	return !g.Live() || (g.Wanted() > 0 && g.Ready() == 0)
}
