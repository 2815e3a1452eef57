package rollout

import "time"

// Presence says what a read found. The zero value is Unknown, so whatever was not read permits
// nothing.
type Presence int

// What a read can find.
const (
	Unknown Presence = iota
	Absent
	Present
)

// Reading is the result of one read.
type Reading[T any] struct {
	Presence Presence
	// Value is the zero value unless the thing is Present.
	Value T
	// At is when the read returned. It is before the pass began for a reading that was reused.
	At time.Time
	// FromSharedList marks a reading taken from a source that covers many objects. It may prove life or
	// prompt a look, but permits no action and no alarm.
	FromSharedList bool
	// Error says why the read failed. It is nil where nobody tried.
	Err *Error
}

// Found is a direct reading of something that exists.
func Found[T any](value T, at time.Time) Reading[T] {
	return Reading[T]{Presence: Present, Value: value, At: at}
}

// NotFound is a direct reading of something that does not exist.
func NotFound[T any](at time.Time) Reading[T] { return Reading[T]{Presence: Absent, At: at} }

// Failed is a read that found out nothing.
func Failed[T any](err *Error) Reading[T] { return Reading[T]{Err: err} }

// Known reports whether the read found out either way.
func (r Reading[T]) Known() bool { return r.Presence != Unknown }

// Present reports whether Value is set.
func (r Reading[T]) Present() bool { return r.Presence == Present }

// FreshSince reports whether the reading was taken first-hand, at or after t.
func (r Reading[T]) FreshSince(t time.Time) bool {
	return r.Known() && !r.FromSharedList && !r.At.Before(t)
}

// ErrorKind sorts failed reads and writes by what should be done about them.
type ErrorKind int

// The kinds of fault.
const (
	// ErrorTransient may pass by itself: an outage, a timeout, throttling.
	ErrorTransient ErrorKind = iota
	// ErrorConflict means that the world changed since we read it. The cure is to read again.
	ErrorConflict
	// ErrorStillInUse is Temporal keeping a version's record while it remembers pollers or work.
	ErrorStillInUse
	// ErrorPermanent is a refusal that trying again will not change.
	ErrorPermanent
	// ErrorInvalid is a refusal of what the user wrote.
	ErrorInvalid
	// ErrorMissing is a ConfigMap, a Secret or a key that may be about to be created.
	ErrorMissing
	// ErrorNoConnection is a Connection that does not exist.
	ErrorNoConnection
	// ErrorNoClusterAccess is a ClusterConnection that this installation may not read.
	ErrorNoClusterAccess
	// ErrorSecretMissing is a Connection's Secret that does not exist.
	ErrorSecretMissing
	// ErrorSecretInvalid is a Connection's Secret that cannot be used as it is.
	ErrorSecretInvalid
	// ErrorNoClient is an address from which no client can be made.
	ErrorNoClient
	// ErrorDenied is Temporal refusing our credentials.
	ErrorDenied
	// ErrorUnsupported is a call that the Temporal server does not have.
	ErrorUnsupported
	// ErrorNoNamespace is a Temporal namespace that does not exist.
	ErrorNoNamespace
)

// Error is a failed read or write. Its message is fit for a status: it holds no secret, and
// nothing that changes from one try to the next.
type Error struct {
	Kind    ErrorKind
	Message string
}

func (f *Error) Error() string { return f.Message }

// Missing reports whether the fault is about an object that may be next in the same kubectl apply.
func (f *Error) Missing() bool {
	return f != nil && (f.Kind == ErrorMissing || f.Kind == ErrorNoConnection || f.Kind == ErrorSecretMissing)
}

// Temporary reports whether the fault is a failed call, which is not worth reporting until it lasts.
func (f *Error) Temporary() bool {
	return f != nil && (f.Kind == ErrorTransient || f.Kind == ErrorConflict || f.Kind == ErrorDenied || f.Kind == ErrorNoNamespace)
}
