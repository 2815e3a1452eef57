package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/workload"
)

func (s *Snapshot) resolveTarget() {
	if s.Spec.Deletion != nil {
		s.Spec.Invalid = nil // Nothing that could be wrong with it matters any more.
		return
	}
	if s.Spec.Invalid != nil {
		return
	}
	build := s.targetBuild()
	if v := s.Version(build); v != nil && slices.ContainsFunc(v.Groups, func(g *Group) bool {
		return g.LastSeen() != nil && (g.Name == "") != (s.Spec.Groups[0].Name == "")
	}) {
		s.Spec.Invalid = fmt.Errorf("version %s cannot switch between workerGroups and a single template in place; change unsafeCustomBuildID too", build)
		return
	}
	s.Target = build
	target := s.Include(s.Target)
	for _, group := range s.Spec.Groups {
		target.Include(group.Name)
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
	if v := s.Version(usual); v != nil && slices.ContainsFunc(v.Groups, s.runsOtherTemplate) {
		return alternate
	}
	return usual
}

// runsOtherTemplate goes by the hash that was recorded at rendering, and not by the live template,
// which a person or a webhook may have changed.
func (s *Snapshot) runsOtherTemplate(g *Group) bool {
	seen, wanted := cmp.Or(g.Deployment, g.Remembered), s.Spec.group(g.Name)
	if seen == nil || wanted == nil {
		return false
	}
	hash := seen.Spec.Template.Annotations[workload.AnnotationTemplateHash]
	return hash != "" && hash != s.Spec.templateHashes[g.Name]
}

// RollingBack reports whether the target is an older version that was current within the rollback
// window, and so skips the gate and the steps.
//
// After v1, v2 and back to v1, v2 was current within the window too. But a version older than v2
// has been current since, which is how a version that was rolled back from is known.
func (s *Snapshot) RollingBack() bool {
	if !s.RollingOut() || s.current() == nil || s.Spec.manual() {
		return false
	}
	target := s.Version(s.Target)
	was := target.Registration.Value
	if was.BecameCurrent.IsZero() {
		return false
	}
	replaced := s.Routing.Value.CurrentSince
	for _, v := range s.Versions {
		other := v.Registration.Value
		if !other.BecameCurrent.After(was.BecameCurrent) {
			continue
		}
		if other.Created.Before(was.Created) {
			return false
		}
		replaced = Earlier(replaced, other.BecameCurrent)
	}
	// The successor's own record may be gone, or show a later spell as current.
	if was.Deactivated.After(was.BecameCurrent) {
		replaced = Earlier(replaced, was.Deactivated)
	}
	// The window must not close on a rollback that is only waiting for its pods.
	asked := s.Now
	if wait := target.Record.Wait; wait.Generation == s.Spec.Generation && wait.Since.After(replaced) {
		asked = wait.Since.Time
	}
	return asked.Sub(replaced) < s.Spec.RollbackWindow
}
