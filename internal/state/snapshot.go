// Package state is the model of one WorkerDeployment: its Spec, and a Snapshot of what Kubernetes and Temporal know
// about its versions. It is pure.
//
// The methods named Add..., Include and Resolve... build a Snapshot. All other methods only answer questions.
package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// Snapshot is everything that a decision about one WorkerDeployment needs.
type Snapshot struct {
	// StartedAt is when this reconcile began to read, and Now is when it finished.
	StartedAt, Now time.Time
	Settings       Settings
	Spec           Spec

	// StoredStatus is the object's status before this reconcile. NoStatusYet is set if no controller has written one.
	StoredStatus v1alpha1.WorkerDeploymentStatus
	NoStatusYet  bool

	// ChildrenErr is set if Deployments, revisions or pods could not be listed. Versions is then empty, and nothing
	// else was read.
	ChildrenErr *Error
	// Connections holds the spec's Connection, and any other that a version still uses.
	Connections map[ConnectionRef]Reading[v1alpha1.ConnectionSpec]
	// CertificateExpiry is when the client certificate of the spec's Connection expires, if it has one.
	CertificateExpiry time.Time
	// CredentialWarning describes a mistake in the Connection's Secret that the controller accepts, but workers may not.
	CredentialWarning string

	Configuration Configuration

	// Target is the version that the spec describes. It is empty if the object is deleted. While the spec is invalid,
	// it is the version of a rollout that was already running, or else empty.
	Target BuildID
	// Pending is set if the spec describes no version yet. Target is then the last target, or the current version.
	Pending *PendingRelease
	// Versions holds the target and every version that Temporal or Kubernetes knows, sorted by build ID.
	Versions []*Version
	// Unmanaged are Deployments with our labels whose workers belong to another Temporal namespace or worker deployment.
	Unmanaged []*appsv1.Deployment

	// Routing is Absent until a worker has polled.
	Routing Reading[Routing]
	// OwnRoutingSince, if set, is the time from which this controller has made every change of the routing itself.
	OwnRoutingSince time.Time

	Queues     map[Queue]Reading[QueueState]
	Heartbeats Reading[[]Heartbeat]
	GateInput  Reading[GateInput]

	// Measurements has one entry for each signal and each of the Windows.
	Measurements map[analysis.Signal]map[Percent]Reading[analysis.Measurement]
	// MeasurementDeferredUntil is set if a measurement was due, and the call budget had no tokens for it.
	MeasurementDeferredUntil time.Time

	// Moves is nil unless the routing is known, and a version has a move in its record.
	Moves *MoveProgress

	// Health is what the health checks found after earlier reconciles. No action depends on it.
	Health Findings

	Dependencies []Dependency

	// NamesVerified says whether the admission policy for steering requests is installed. It is read only when it matters.
	NamesVerified bool
	// CheckRun has the results for the request of "rollcall check", if they are new. CheckRunning is set until then.
	CheckRun     *v1alpha1.CheckRun
	CheckRunning bool

	// FailingSince is when reads began to fail. A reconcile without failed reads resets it.
	FailingSince time.Time
	// LastOutage is when a reconcile last found Temporal unreachable or the current version down.
	LastOutage time.Time
}

// Settings are the controller's settings that a decision depends on.
type Settings struct {
	// Identity is our manager identity in Temporal.
	Identity string
	// FormerIdentities are older forms of Identity, which count as ours too.
	FormerIdentities []string
	// VersionLimit is the largest number of versions that may have work or pods at the same time.
	VersionLimit int
	// PollerFreshness is how long after its last poll a worker still counts as alive.
	PollerFreshness time.Duration
	// DisableMove refuses all requests to move workflows. AllowReset permits those that reset them.
	DisableMove, AllowReset bool
}

// Version returns nil for an unknown build.
func (s *Snapshot) Version(build BuildID) *Version {
	if i, found := s.find(build); found {
		return s.Versions[i]
	}
	return nil
}

// TargetVersion returns nil if there is no target.
func (s *Snapshot) TargetVersion() *Version { return s.Version(s.Target) }

// Include returns the version of a build, and adds it first if it is new.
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

// WithTargetRecord returns a copy of the snapshot in which the target has this record.
func (s *Snapshot) WithTargetRecord(record Record) *Snapshot { return s.WithRecord(s.Target, record) }

// WithRecord returns a copy of the snapshot in which one of its versions has this record.
func (s *Snapshot) WithRecord(build BuildID, record Record) *Snapshot {
	i, _ := s.find(build)
	changed, v := *s, *s.Versions[i]
	v.Record = record
	changed.Versions = slices.Clone(s.Versions)
	changed.Versions[i] = &v
	return &changed
}

// ReadErrors returns the error of every failed read that matters now. It takes them from the readings themselves.
// TestReadErrorsCoversEveryReading fails when a Reading is added to the model and not here.
func (s *Snapshot) ReadErrors() []*Error {
	errs := []*Error{s.ChildrenErr, s.Routing.Err, s.Heartbeats.Err, s.MeasurementError()}
	// If the input is missing or invalid, the read itself worked. A hold reports that.
	if err := s.GateInput.Err; err != nil && !err.Missing() && err.Kind != ErrorInvalid {
		errs = append(errs, err)
	}
	for _, v := range s.Versions {
		errs = append(errs, v.Registration.Err, v.Details.Err, v.Pinned.Err, v.PinnedCount.Err, v.Queried.Err,
			s.Connections[v.Record.Connection].Err)
		for _, queue := range slices.Sorted(maps.Keys(v.Gates)) {
			errs = append(errs, v.Gates[queue].Err)
		}
	}
	for _, queue := range s.QueuesToRead() {
		errs = append(errs, s.Queues[queue].Err)
	}
	errs = append(errs, s.Configuration.readErrors()...)
	return slices.DeleteFunc(errs, func(err *Error) bool { return err == nil })
}
