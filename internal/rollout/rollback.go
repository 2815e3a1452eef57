package rollout

import (
	"cmp"
	"slices"
	"time"
)

// LastCurrent is when the version last became current; zero if it never was, as far as is known.
func (v *Version) LastCurrent() time.Time {
	return cmp.Or(v.Registration.Value.BecameCurrent, v.Record.LastCurrent.Time)
}

// firstCurrent orders versions from old to new. Where we did not see the promotion, the registration stands in.
func (v *Version) firstCurrent() time.Time {
	return cmp.Or(v.Record.FirstCurrent.Time, v.FirstPromotedAt, v.Registration.Value.Created)
}

// RolledBackFrom reports whether a version older than v has been current since v last was.
func (s *Snapshot) RolledBackFrom(v *Version) bool {
	if v.Build == s.Routing.Value.Current {
		return false
	}
	return v.Record.RolledBack || !v.LastCurrent().IsZero() && slices.ContainsFunc(s.Versions, func(other *Version) bool {
		return other.Registration.Present() && other.LastCurrent().After(v.LastCurrent()) && other.firstCurrent().Before(v.firstCurrent())
	})
}

// RollbackRequested reports whether a person asked for a rollback to the target, and reverted the spec before
// that was carried out.
func (s *Snapshot) RollbackRequested() bool {
	return s.RollingOut() && slices.ContainsFunc(s.Versions, func(v *Version) bool { return v.Record.Steering.RollbackTo == s.Target })
}

// RollingBack reports whether the target is an older version that was asked for, or was current within the
// rollback window, and so skips the gate and the steps. After v1, v2 and back to v1, v2 was current within
// the window too, but it was rolled back from.
func (s *Snapshot) RollingBack() bool {
	if s.RollbackRequested() {
		return true
	}
	if !s.RollingOut() || s.Current() == nil || s.Spec.Manual() {
		return false
	}
	target := s.Version(s.Target)
	became := target.LastCurrent()
	if became.IsZero() || !target.Registration.Present() || s.RolledBackFrom(target) {
		return false
	}
	replaced := s.Routing.Value.CurrentSince
	for _, v := range s.Versions {
		if v.LastCurrent().After(became) {
			replaced = Earlier(replaced, v.LastCurrent())
		}
	}
	// The successor's own record may be gone, or show a later time as current.
	if deactivated := target.Registration.Value.Deactivated; deactivated.After(became) {
		replaced = Earlier(replaced, deactivated)
	}
	// The window must not close on a rollback that is only waiting for its pods.
	asked := s.Now
	if wait := target.Record.Wait; wait.Generation == s.Spec.Generation && wait.Since.After(replaced) {
		asked = wait.Since.Time
	}
	return asked.Sub(replaced) < s.Spec.RollbackWindow
}

// previous is where a rollback goes by default: the version that served before the target did, or still
// does. It passes over each build that has been found bad.
func (s *Snapshot) previous() (build BuildID) {
	suspect := func(v *Version) bool { return v.Withdrawn() || v.Record.Unreadable != "" || s.RolledBackFrom(v) }
	if current := s.Current(); s.RollingOut() {
		if current == nil || suspect(current) {
			return ""
		}
		return current.Build
	}
	var latest time.Time
	for _, v := range s.Versions {
		if v.Build != s.Target && v.HasDeployment() && !suspect(v) && v.LastCurrent().After(latest) {
			build, latest = v.Build, v.LastCurrent()
		}
	}
	return build
}
