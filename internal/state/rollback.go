package state

import (
	"cmp"
	"slices"
	"time"
)

// LastCurrent is when the version last became current. It is zero if the version is not known to have been current.
func (v *Version) LastCurrent() time.Time {
	return cmp.Or(v.Registration.Value.BecameCurrent, v.Record.LastCurrent.Time)
}

// firstCurrent orders versions from old to new. If we did not see the promotion, it uses the time of registration.
func (v *Version) firstCurrent() time.Time {
	return cmp.Or(v.Record.FirstCurrent.Time, v.FirstPromotedAt, v.Registration.Value.Created)
}

// RolledBackFrom reports whether a version older than v has become current after v did.
func (s *Snapshot) RolledBackFrom(v *Version) bool {
	if v.Build == s.Routing.Value.Current {
		return false
	}
	return v.Record.RolledBack || !v.LastCurrent().IsZero() && slices.ContainsFunc(s.Versions, func(other *Version) bool {
		return other.Registration.Present() && other.LastCurrent().After(v.LastCurrent()) &&
			other.firstCurrent().Before(v.firstCurrent())
	})
}

// RollbackRequested reports whether a person asked for a rollback to the target, and reverted the spec before the
// rollback was carried out.
func (s *Snapshot) RollbackRequested() bool {
	return s.RollingOut() && slices.ContainsFunc(s.Versions, func(v *Version) bool {
		return v.Record.Steering.RollbackTo == s.Target
	})
}

// RollingBack reports whether the rollout skips the gate and the steps. It does if a person asked for the rollback, or
// if the target is an older version that was current within the rollback window.
//
// After v1, v2 and a rollback to v1, v2 was current within the window too. But applying v2 again is no rollback.
func (s *Snapshot) RollingBack() bool {
	if s.RollbackRequested() {
		return true
	}
	if !s.RollingOut() || s.Current() == nil || s.Spec.Manual() {
		return false
	}
	target := s.TargetVersion()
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
	// The version that replaced the target may be deleted, or may have become current again later.
	if deactivated := target.Registration.Value.Deactivated; deactivated.After(became) {
		replaced = Earlier(replaced, deactivated)
	}
	// The window counts until the rollback was applied, so that it cannot close while the pods start.
	asked := s.Now
	if wait := target.Record.Wait; wait.Generation == s.Spec.Generation && wait.Since.After(replaced) {
		asked = wait.Since.Time
	}
	return asked.Sub(replaced) < s.Spec.RollbackWindow
}
