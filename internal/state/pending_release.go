package state

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// PendingRelease says why a valid spec with Versioned ConfigMaps names no version yet. Exactly one field is set.
type PendingRelease struct {
	// QuietAt is when the spec and the ConfigMaps will have stayed the same for QuietTime.
	QuietAt time.Time
	// Missing are the ConfigMaps that do not exist.
	Missing []workload.Source
	// Err is set if a ConfigMap could not be read.
	Err *Error
}

// DescribesTarget reports whether the spec describes the target. If it does not, any target is that of an earlier spec.
// Such a target keeps its pods and can be withdrawn, but gets no more traffic.
func (s *Snapshot) DescribesTarget() bool { return s.Spec.Invalid == nil && s.Pending == nil }

// LacksSource reports whether the spec describes a new release that cannot start, because a ConfigMap is missing.
func (s *Snapshot) LacksSource() bool { return s.Pending != nil && len(s.Pending.Missing) > 0 }

// resolveSnapshots makes the spec's pod templates read snapshots, or else sets Pending.
func (s *Snapshot) resolveSnapshots() {
	found, missing := workload.ConfigSnapshots{}, []workload.Source(nil)
	for _, source := range s.Spec.Versioned.Sorted() {
		switch reading := s.Configuration.Versioned[source]; reading.Presence {
		case Present:
			found[source.Name] = reading.Value
		case Absent:
			missing = append(missing, source)
		case Unknown:
			s.Pending = &PendingRelease{Err: reading.Err}
			return
		}
	}
	resolved := s.withSnapshots(found)
	if len(missing) > 0 {
		resolved = s.withEarlierSnapshots(found)
	}
	quietAt := s.Configuration.VersionedSince.Add(QuietTime)
	switch {
	case s.Now.Before(quietAt) &&
		(resolved == nil && !s.reportedMissingSource() || resolved != nil && resolved.changesRelease()):
		s.Pending = &PendingRelease{QuietAt: quietAt}
	case resolved == nil:
		s.Pending = &PendingRelease{Missing: missing}
	default:
		s.Spec = resolved.Spec
	}
}

// reportedMissingSource reports whether the stored status says already that this spec lacks a source.
func (s *Snapshot) reportedMissingSource() bool {
	return s.StoredStatus.ObservedGeneration == s.Spec.Generation &&
		s.StoredReason(v1alpha1.ConditionRolloutComplete) == v1alpha1.ReasonConfigurationMissing
}

// withSnapshots returns a copy of the snapshot whose spec reads these configuration snapshots.
func (s *Snapshot) withSnapshots(snapshots workload.ConfigSnapshots) *Snapshot {
	changed, groups := *s, slices.Clone(s.Spec.Groups)
	for i := range groups {
		groups[i] = groups[i].WithSnapshots(snapshots)
	}
	changed.Spec.setGroups(groups)
	changed.Spec.Snapshots = snapshots
	return &changed
}

// withEarlierSnapshots is for a spec whose sources are not all found. It looks for a version that is what the spec
// describes, if its own snapshots stand in for the missing sources. It returns nil if there is none.
func (s *Snapshot) withEarlierSnapshots(found workload.ConfigSnapshots) *Snapshot {
	// Several versions can differ only in a missing source. The last target comes first, then the current version, and
	// then the newest.
	candidates := slices.SortedStableFunc(slices.Values(s.Versions), func(a, b *Version) int {
		return b.createdAt().Compare(a.createdAt())
	})
	if i := slices.IndexFunc(s.Versions, func(v *Version) bool { return v.Record.Current }); i >= 0 {
		candidates = slices.Insert(candidates, 0, s.Versions[i])
	}
	if last := s.lastTarget(); last != nil {
		candidates = slices.Insert(candidates, 0, last)
	}
	for _, v := range candidates {
		snapshots := v.Snapshots()
		if len(snapshots) != len(s.Spec.Versioned) {
			continue
		}
		maps.Copy(snapshots, found)
		if resolved := s.withSnapshots(snapshots); len(snapshots) == len(s.Spec.Versioned) && resolved.describes(v) {
			return resolved
		}
	}
	return nil
}

// changesRelease reports whether the spec describes other pods than the last target has. The first version of an
// object is no change.
func (s *Snapshot) changesRelease() bool {
	last := s.lastTarget()
	return slices.ContainsFunc(s.Versions, (*Version).HasDeployment) && (last == nil || !s.describes(last))
}

func (s *Snapshot) describes(v *Version) bool {
	return s.targetBuild() == v.Build && !slices.ContainsFunc(v.Groups, s.RunsOtherTemplate)
}

// lastTarget returns the target of the stored status, or nil.
func (s *Snapshot) lastTarget() *Version {
	if stored := s.StoredStatus.TargetVersion; stored != nil {
		return s.Version(BuildID(stored.BuildID))
	}
	return nil
}

func (v *Version) createdAt() (t time.Time) {
	for _, g := range v.Groups {
		if g.Deployment != nil {
			t = Later(t, g.Deployment.CreationTimestamp.Time)
		}
	}
	return t
}
