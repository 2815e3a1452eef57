package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Standing is why a version has workers, or need not have.
type Standing int

// The standings.
const (
	// Doubtful is a version that may be needed. It is neither woken nor retired.
	Doubtful Standing = iota
	// Targeted is the version that the spec describes.
	Targeted
	// Routed is another version that Temporal sends new workflows to, or that a person rolls back to.
	Routed
	// Draining is a version that has open pinned workflows, or that Temporal has yet to check.
	Draining
	// Retired is a version that was seen to have no work.
	Retired
)

// settlingTime is how long after a change of routing a version's summary may still be the old one.
const settlingTime = 15 * time.Second

// Standing judges a version.
func (s *Snapshot) Standing(v *Version) Standing {
	routing, registration := s.Routing.Value, v.Registration.Value
	switch {
	case v.Build == s.Target:
		return Targeted
	case v.Build == routing.Current, v.Build == routing.Ramping, v == s.Destination(),
		registration.Status == v1alpha1.VersionCurrent, registration.Status == v1alpha1.VersionRamping:
		return Routed
	case v.Pinned.Value.Any, registration.EverRouted && registration.Status != v1alpha1.VersionDrained:
		return Draining
	case !s.Routing.Known(), !v.Registration.Known(), !v.Pinned.Known(), s.Spec.Invalid != nil:
		return Doubtful
	case !s.Routing.Present() && v.Ready() > 0 && s.Spec.Deletion == nil:
		// NotFound is no proof of absence, and ready pods should have made the deployment exist.
		return Doubtful
	case v.Registration.Present() && !registration.EverRouted && v.Wanted() > 0 && s.Now.Before(s.settledAt()):
		return Doubtful
	}
	return Retired
}

// settledAt is from when each version that has had traffic is known to. A change that we made ourselves
// leaves no doubt about that.
func (s *Snapshot) settledAt() time.Time {
	changed := Later(s.Routing.Value.CurrentSince, s.Routing.Value.RampingSince)
	return Earlier(changed, cmp.Or(s.WitnessedSince, changed)).Add(settlingTime)
}

// Watched reports whether the version's pollers matter.
func (s *Snapshot) Watched(v *Version) bool {
	standing := s.Standing(v)
	return v.Registration.Present() && !v.Elsewhere && standing != Retired && standing != Doubtful
}

// WatchedQueues are the queues whose state matters, sorted.
func (s *Snapshot) WatchedQueues() []Queue {
	queues := s.DroppedQueues()
	for _, v := range s.Versions {
		if s.Watched(v) {
			queues = append(queues, v.Queues()...)
		}
	}
	return sorted(queues)
}

// Deprecated are the versions that are neither the target nor routed, and so are kept only by work.
func (s *Snapshot) Deprecated() []*Version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v *Version) bool {
		standing := s.Standing(v)
		return standing == Targeted || standing == Routed
	})
}

// EligibleForDeletion reports whether the version has neither work nor pods.
func (s *Snapshot) EligibleForDeletion(v *Version) bool {
	return s.Standing(v) == Retired && v.Wanted() == 0 && len(v.activePods()) == 0
}
