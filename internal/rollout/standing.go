package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Role is why a version has workers, or need not have.
type Role int

// The standings.
const (
	// RoleUnknown is a version that may be needed. It is neither woken nor retired.
	RoleUnknown Role = iota
	// RoleTarget is the version that the spec describes.
	RoleTarget
	// RoleRouted is another version that Temporal sends new workflows to, or that a person rolls back to.
	RoleRouted
	// RoleDraining is a version that has open pinned workflows, or that Temporal has yet to check.
	RoleDraining
	// RoleRetired is a version that was seen to have no work.
	RoleRetired
)

// settlingTime is how long after a change of routing a version's summary may still be the old one.
const settlingTime = 15 * time.Second

// Role judges a version.
func (s *Snapshot) Role(v *Version) Role {
	routing, registration := s.Routing.Value, v.Registration.Value
	switch {
	case v.Build == s.Target:
		return RoleTarget
	case v.Build == routing.Current, v.Build == routing.Ramping, v == s.Destination(),
		registration.Status == v1alpha1.VersionCurrent, registration.Status == v1alpha1.VersionRamping:
		return RoleRouted
	case v.Pinned.Value.Any, registration.EverRouted && registration.Status != v1alpha1.VersionDrained:
		return RoleDraining
	case !s.Routing.Known(), !v.Registration.Known(), !v.Pinned.Known(), s.Spec.Invalid != nil:
		return RoleUnknown
	case !s.Routing.Present() && v.Ready() > 0 && s.Spec.Deletion == nil:
		// NotFound is no proof of absence, and ready pods should have made the deployment exist.
		return RoleUnknown
	case v.Registration.Present() && !registration.EverRouted && v.Wanted() > 0 && s.Now.Before(s.SettledAt()):
		return RoleUnknown
	}
	return RoleRetired
}

// SettledAt is from when each version that has had traffic is known to. A change that we made ourselves
// leaves no doubt about that.
func (s *Snapshot) SettledAt() time.Time {
	changed := Later(s.Routing.Value.CurrentSince, s.Routing.Value.RampingSince)
	return Earlier(changed, cmp.Or(s.OwnRoutingSince, changed)).Add(settlingTime)
}

// NeedsPollers reports whether the version's pollers matter.
func (s *Snapshot) NeedsPollers(v *Version) bool {
	role := s.Role(v)
	return v.Registration.Present() && !v.OnOldConnection && role != RoleRetired && role != RoleUnknown
}

// QueuesToRead are the queues whose state matters, sorted.
func (s *Snapshot) QueuesToRead() []Queue {
	queues := s.DroppedQueues()
	for _, v := range s.Versions {
		if s.NeedsPollers(v) {
			queues = append(queues, v.Queues()...)
		}
	}
	return SortQueues(queues)
}

// Deprecated are the versions that are neither the target nor routed, and so are kept only by work.
func (s *Snapshot) Deprecated() []*Version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v *Version) bool {
		role := s.Role(v)
		return role == RoleTarget || role == RoleRouted
	})
}

// EligibleForDeletion reports whether the version has neither work nor pods.
func (s *Snapshot) EligibleForDeletion(v *Version) bool {
	return s.Role(v) == RoleRetired && v.Wanted() == 0 && len(v.ActivePods()) == 0
}
