package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// ResolveTarget sets Target. Call it once, after adding the Deployments, the revisions and Configuration.Versioned.
func (s *Snapshot) ResolveTarget() {
	if s.Spec.Deletion != nil {
		s.Spec.Invalid = nil // A deleted object's spec is not rolled out, so its errors no longer matter.
		return
	}
	if s.Spec.Invalid == nil && len(s.Spec.Versioned) > 0 {
		s.resolveSnapshots()
	}
	if s.DescribesTarget() {
		s.Spec.Invalid = s.checkTarget(s.targetBuild())
	}
	if s.DescribesTarget() {
		s.Target = s.targetBuild()
		target := s.Include(s.Target)
		for _, group := range s.Spec.Groups {
			target.Include(group.Name)
		}
	} else if stored := s.StoredStatus.TargetVersion; stored != nil {
		s.keepTarget(BuildID(stored.BuildID), stored.Status != v1alpha1.VersionCurrent || s.Pending != nil)
	}
	s.rebuildTargetRecord()
}

func (s *Snapshot) checkTarget(build BuildID) error {
	v := s.Version(build)
	if other := s.UnmanagedDeployment(build); other != nil && (v == nil || !v.HasDeployment()) {
		return fmt.Errorf("the Deployment %s has the build ID %s, and runs workers of another Temporal namespace or "+
			"worker deployment; change the template or unsafeCustomBuildID, or delete that Deployment", other.Name, build)
	}
	hasOtherForm := func(g *Group) bool { return g.LastSeen() != nil && (g.Name == "") != (s.Spec.Groups[0].Name == "") }
	if v != nil && slices.ContainsFunc(v.Groups, hasOtherForm) {
		return fmt.Errorf("version %s cannot switch between workerGroups and a single template in place; "+
			"change unsafeCustomBuildID too", build)
	}
	return nil
}

// keepTarget keeps the target of a running rollout while the spec describes none, so that the analysis and an abort
// still work.
func (s *Snapshot) keepTarget(build BuildID, rollingOut bool) {
	if v := s.Version(build); v != nil && v.HasDeployment() && (rollingOut || v.Withdrawn() || v.Record.Replaces != "") {
		s.Target = build
	}
}

// targetBuild returns the build ID of the spec. If two templates have the same short hash, the second gets an alternate
// ID. It keeps that ID after the first version is deleted.
func (s *Snapshot) targetBuild() BuildID {
	if s.Spec.CustomBuildID != "" {
		return s.Spec.CustomBuildID
	}
	usual, alternate := s.Spec.usualBuildID, s.Spec.alternateBuildID
	if s.Version(alternate) != nil {
		return alternate
	}
	v := s.Version(usual)
	if v == nil && s.UnmanagedDeployment(usual) != nil || v != nil && slices.ContainsFunc(v.Groups, s.RunsOtherTemplate) {
		return alternate
	}
	return usual
}

// RunsOtherTemplate reports whether a group was rendered from another template than the spec has now. It uses the hash
// from the time of rendering, because a person or a webhook may have changed the live template.
func (s *Snapshot) RunsOtherTemplate(g *Group) bool {
	seen, wanted := cmp.Or(g.Deployment, g.Saved), s.Spec.Group(g.Name)
	if seen == nil || wanted == nil {
		return false
	}
	hash := seen.Spec.Template.Annotations[workload.AnnotationTemplateHash]
	return hash != "" && hash != s.Spec.templateHashes[g.Name]
}
