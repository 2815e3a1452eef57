package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

func (s *Snapshot) resolveTarget() {
	if s.Spec.Deletion != nil {
		s.Spec.Invalid = nil // Nothing that could be wrong with it matters any more.
		return
	}
	if s.Spec.Invalid == nil {
		s.Spec.Invalid = s.checkTarget(s.targetBuild())
	}
	if s.Spec.Invalid != nil {
		if stored := s.StoredStatus.TargetVersion; stored != nil {
			s.keepTarget(BuildID(stored.BuildID), stored.Status != v1alpha1.VersionCurrent)
		}
		return
	}
	s.Target = s.targetBuild()
	target := s.Include(s.Target)
	for _, group := range s.Spec.Groups {
		target.Include(group.Name)
	}
}

func (s *Snapshot) checkTarget(build BuildID) error {
	v := s.Version(build)
	if other := s.unmanaged(build); other != nil && (v == nil || !v.HasDeployment()) {
		return fmt.Errorf("Deployment %s has the build ID %s, and runs workers of another Temporal namespace or worker deployment; change the template or unsafeCustomBuildID, or delete that Deployment", other.Name, build) //nolint:staticcheck // It is the name of a kind.
	}
	if v != nil && slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.LastSeen() != nil && (g.Name == "") != (s.Spec.Groups[0].Name == "") }) {
		return fmt.Errorf("version %s cannot switch between workerGroups and a single template in place; change unsafeCustomBuildID too", build)
	}
	return nil
}

// keepTarget lets the analysis and an abort go on acting on a rollout while the spec is invalid.
func (s *Snapshot) keepTarget(build BuildID, rollingOut bool) {
	if v := s.Version(build); v != nil && v.HasDeployment() && (rollingOut || v.Withdrawn()) {
		s.Target = build
	}
}

// KeepRampingTarget is for an invalid spec whose stored status does not show the ramp that Temporal has.
func (s *Snapshot) KeepRampingTarget() {
	if s.Spec.Invalid != nil && s.Target == "" {
		s.keepTarget(s.Routing.Value.Ramping, true)
	}
}

// targetBuild prefers an alternate ID that is in use, so that the target keeps it when the version
// that it collided with is gone.
func (s *Snapshot) targetBuild() BuildID {
	if s.Spec.CustomBuildID != "" {
		return s.Spec.CustomBuildID
	}
	usual, alternate := s.Spec.usualBuildID, s.Spec.alternateBuildID
	if s.Version(alternate) != nil {
		return alternate
	}
	if v := s.Version(usual); v == nil && s.unmanaged(usual) != nil || v != nil && slices.ContainsFunc(v.Groups, s.RunsOtherTemplate) {
		return alternate
	}
	return usual
}

// RunsOtherTemplate goes by the hash that was recorded at rendering, and not by the live template,
// which a person or a webhook may have changed.
func (s *Snapshot) RunsOtherTemplate(g *Group) bool {
	seen, wanted := cmp.Or(g.Deployment, g.Saved), s.Spec.Group(g.Name)
	if seen == nil || wanted == nil {
		return false
	}
	hash := seen.Spec.Template.Annotations[workload.AnnotationTemplateHash]
	return hash != "" && hash != s.Spec.templateHashes[g.Name]
}
