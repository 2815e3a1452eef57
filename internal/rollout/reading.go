package rollout

import "time"

// Knowledge says what a read found. The zero value is Unknown, so whatever was not read permits
// nothing.
type Knowledge int

// What a read can find.
const (
	Unknown Knowledge = iota
	Absent
	Present
)

// Reading is the result of one read.
type Reading[T any] struct {
	Knowledge Knowledge
	// Value is the zero value unless the thing is Present.
	Value T
	// At is when the read returned. It is before the pass began for a reading that was reused.
	At time.Time
	// Shared marks a reading taken from a source that covers many objects. It may prove life or
	// prompt a look, but permits no action and no alarm.
	Shared bool
	// Fault says why the read failed. It is nil where nobody tried.
	Fault *Fault
}

// Found is a direct reading of something that exists.
func Found[T any](value T, at time.Time) Reading[T] {
	return Reading[T]{Knowledge: Present, Value: value, At: at}
}

// NotFound is a direct reading of something that does not exist.
func NotFound[T any](at time.Time) Reading[T] { return Reading[T]{Knowledge: Absent, At: at} }

// Failed is a read that found out nothing.
func Failed[T any](fault *Fault) Reading[T] { return Reading[T]{Fault: fault} }

// Known reports whether the read found out either way.
func (r Reading[T]) Known() bool { return r.Knowledge != Unknown }

// Present reports whether Value is set.
func (r Reading[T]) Present() bool { return r.Knowledge == Present }

// DirectSince reports whether the reading was taken first-hand, at or after t.
func (r Reading[T]) DirectSince(t time.Time) bool { return r.Known() && !r.Shared && !r.At.Before(t) }

// FaultKind sorts failed reads and writes by what should be done about them.
type FaultKind int

// The kinds of fault.
const (
	// FaultTransient may pass by itself: an outage, a timeout, throttling.
	FaultTransient FaultKind = iota
	// FaultStale means that the world changed since we read it. The cure is to read again.
	FaultStale
	// FaultNotYet is Temporal keeping a version's record while it remembers pollers or work.
	FaultNotYet
	// FaultRefused is a refusal that trying again will not change.
	FaultRefused
	// FaultInvalid is a refusal of what the user wrote.
	FaultInvalid
	// FaultMissing is a ConfigMap, a Secret or a key that may be about to be created.
	FaultMissing
	// FaultNoConnection is a Connection that does not exist.
	FaultNoConnection
	// FaultNoClusterAccess is a ClusterConnection that this installation may not read.
	FaultNoClusterAccess
	// FaultSecretMissing is a Connection's Secret that does not exist.
	FaultSecretMissing
	// FaultSecretInvalid is a Connection's Secret that cannot be used as it is.
	FaultSecretInvalid
	// FaultNoClient is an address from which no client can be made.
	FaultNoClient
	// FaultDenied is Temporal refusing our credentials.
	FaultDenied
	// FaultUnsupported is a call that the Temporal server does not have.
	FaultUnsupported
	// FaultNoNamespace is a Temporal namespace that does not exist.
	FaultNoNamespace
)

// Fault is a failed read or write. Its message is fit for a status: it holds no secret, and
// nothing that changes from one try to the next.
type Fault struct {
	Kind    FaultKind
	Message string
}

func (f *Fault) Error() string { return f.Message }

// Missing reports whether the fault is about an object that may be next in the same kubectl apply.
func (f *Fault) Missing() bool {
	return f != nil && (f.Kind == FaultMissing || f.Kind == FaultNoConnection || f.Kind == FaultSecretMissing)
}

// MayPass reports whether the fault is a failed call, which is not worth reporting until it lasts.
func (f *Fault) MayPass() bool {
	return f != nil && (f.Kind == FaultTransient || f.Kind == FaultStale || f.Kind == FaultDenied || f.Kind == FaultNoNamespace)
}
