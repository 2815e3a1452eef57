package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Snapshot is everything that a decision about one WorkerDeployment needs.
type Snapshot struct {
	// StartedAt is when the pass started to read, and Now when it had read everything.
	StartedAt, Now time.Time
	Settings       Settings
	Spec           Spec

	// ChildrenErr is set if Deployments, revisions or pods could not be listed. Versions is then
	// empty, and nothing else was read.
	ChildrenErr *Error
	// Connections holds the spec's Connection, and any other that a version still uses.
	Connections map[ConnectionRef]Reading[v1alpha1.ConnectionSpec]
	// CertificateExpiry is when the client certificate of the spec's Connection expires, if it has one.
	CertificateExpiry time.Time
	// CredentialWarning is something in the Connection's Secret that we forgive and workers may not.
	CredentialWarning string

	// StoredStatus is the stored status. NoStatusYet is set if nobody has written one yet.
	StoredStatus v1alpha1.WorkerDeploymentStatus
	NoStatusYet  bool

	// Target is the version that the spec describes; empty if the object is deleted. While the spec is
	// invalid, it is that of a rollout which was under way, or else empty.
	Target BuildID
	// Versions is the union of the target and what Temporal and Kubernetes know, by build ID.
	Versions []*Version
	// Unmanaged are Deployments with our labels whose workers belong elsewhere in Temporal.
	Unmanaged []*appsv1.Deployment

	// Routing is Absent until a worker has polled.
	Routing Reading[Routing]
	// OwnRoutingSince, if set, is since when we have made every change of the routing ourselves.
	OwnRoutingSince time.Time

	Queues     map[Queue]Reading[QueueState]
	Heartbeats Reading[[]Heartbeat]
	GateInput  Reading[GateInput]

	// Measurements has one for each of the Windows, by its share.
	Measurements map[Percent]Reading[Measurement]
	// MeasurementDeferredUntil, if set, is when to try a count again for which the budget had no room.
	MeasurementDeferredUntil time.Time

	Dependencies []Dependency

	// FailingSince is when reads began to fail, without a clean pass since.
	FailingSince time.Time
	// LastOutage is when a pass last found an Outage.
	LastOutage time.Time
}

// Settings are the controller's own.
type Settings struct {
	// Identity is our manager identity in Temporal.
	Identity string
	// FormerIdentities are earlier spellings of it, which are ours too.
	FormerIdentities []string
	// VersionLimit is the most versions that may be ineligible for deletion at once.
	VersionLimit int
	// PollerFreshness is how long after its last poll a worker still counts as alive.
	PollerFreshness time.Duration
}

// Percent is a share of new workflows.
type Percent float32

// All is the share of the current version when nothing ramps.
const All Percent = 100

// Routing is where Temporal sends new workflows. An empty build ID means unversioned workers.
type Routing struct {
	Current BuildID
	Ramping BuildID
	Share   Percent
	// CurrentSince, RampingSince and ShareSince are when each of the above last changed.
	CurrentSince, RampingSince, ShareSince time.Time

	Manager      string
	LastModifier string
	Token        []byte
}

func (r Routing) HasRamp() bool { return r.Ramping != "" || r.Share > 0 }

// Version returns nil for a build that nobody knows.
func (s *Snapshot) Version(build BuildID) *Version {
	if i, found := s.find(build); found {
		return s.Versions[i]
	}
	return nil
}

// Include returns the version of a build, adding it if it is new.
func (s *Snapshot) Include(build BuildID) *Version {
	i, found := s.find(build)
	if !found {
		s.Versions = slices.Insert(s.Versions, i, &Version{Build: build, ignoredQueues: s.Spec.IgnoredQueues})
	}
	return s.Versions[i]
}

func (s *Snapshot) find(build BuildID) (int, bool) {
	return slices.BinarySearchFunc(s.Versions, build, func(v *Version, b BuildID) int { return cmp.Compare(v.Build, b) })
}

// Serving returns the versions that get new workflows: the current one, then one that ramps.
func (s *Snapshot) Serving() []*Version {
	var serving []*Version
	if v := s.Current(); v != nil {
		serving = append(serving, v)
	}
	if v := s.Version(s.Routing.Value.Ramping); v != nil && s.Routing.Value.Share > 0 {
		serving = append(serving, v)
	}
	return serving
}

// UnversionedShare is the share of new workflows that go to unversioned workers, while a version gets the rest.
func (s *Snapshot) UnversionedShare() Percent {
	switch routing := s.Routing.Value; {
	case routing.Current == "" && routing.Ramping != "" && routing.Share > 0:
		return All - routing.Share
	case routing.Current != "" && routing.Ramping == "":
		return routing.Share
	}
	return 0
}

// RollingOut reports whether the target is known not to be current yet.
func (s *Snapshot) RollingOut() bool {
	return s.Target != "" && s.Routing.Known() && s.Routing.Value.Current != s.Target
}

// ReadErrors returns the failed reads of this pass.
func (s *Snapshot) ReadErrors() []*Error {
	errs := []*Error{s.ChildrenErr, s.Routing.Err, s.Heartbeats.Err, s.MeasurementError()}
	// An input that is missing or invalid was read, and the hold says what was found.
	if err := s.GateInput.Err; err != nil && !err.Missing() && err.Kind != ErrorInvalid {
		errs = append(errs, err)
	}
	for _, v := range s.Versions {
		errs = append(errs, v.Registration.Err, v.Details.Err, v.Pinned.Err, v.PinnedCount.Err, s.Connections[v.Record.Connection].Err)
		for _, queue := range slices.Sorted(maps.Keys(v.Gates)) {
			errs = append(errs, v.Gates[queue].Err)
		}
	}
	for _, queue := range s.QueuesToRead() {
		errs = append(errs, s.Queues[queue].Err)
	}
	return slices.DeleteFunc(errs, func(f *Error) bool { return f == nil })
}

func (s *Snapshot) Current() *Version { return s.Version(s.Routing.Value.Current) }
