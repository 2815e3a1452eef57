package state

import (
	"fmt"
	"slices"
)

// ErrorKind sorts failed reads and writes by what should be done about them.
type ErrorKind int

// The kinds of error.
const (
	// ErrorTransient may end without help: an outage, a timeout, throttling.
	ErrorTransient ErrorKind = iota
	// ErrorConflict means that the object changed after we read it. The next reconcile reads it again.
	ErrorConflict
	// ErrorStillInUse means that Temporal will not delete a version yet, because it still lists pollers or work.
	ErrorStillInUse
	// ErrorPermanent will happen again on every retry.
	ErrorPermanent
	// ErrorInvalid means that something the user wrote was rejected.
	ErrorInvalid
	// ErrorMissing is a ConfigMap, a Secret or a key that does not exist, and may be created soon.
	ErrorMissing
	// ErrorNoConnection is a Connection that does not exist.
	ErrorNoConnection
	// ErrorNoClusterAccess is a ClusterConnection that this installation may not read.
	ErrorNoClusterAccess
	// ErrorSecretMissing is a Connection's Secret that does not exist.
	ErrorSecretMissing
	// ErrorSecretInvalid is a Connection's Secret, or a file of the controller's credential, that cannot be used.
	ErrorSecretInvalid
	// ErrorCredentialNotAllowed is a use of the controller's credential that the administrator has not allowed.
	ErrorCredentialNotAllowed
	// ErrorNoClient is an address for which no client can be created.
	ErrorNoClient
	// ErrorDenied means that Temporal rejects our credentials.
	ErrorDenied
	// ErrorUnsupported is a call that the Temporal server does not have.
	ErrorUnsupported
	// ErrorNoNamespace is a Temporal namespace that does not exist.
	ErrorNoNamespace
)

// Error is a failed read or write. Its message can go into a status: it holds no secret, and nothing that changes from
// one attempt to the next.
type Error struct {
	Kind    ErrorKind
	Message string
	// Secret is the name of the Secret that is missing or invalid, if that is the error.
	Secret string
	// Kubernetes is set if the error is from the API server, and not from Temporal.
	Kubernetes bool
}

// ErrNoOneTimeOverride is the answer of a server before 1.32 to a move with a one-time override.
var ErrNoOneTimeOverride = Errorf(ErrorUnsupported, "Temporal has no one-time overrides, so pinned ones will be used")

// Errorf formats an Error.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Missing reports whether an object does not exist. The same kubectl apply may be about to create it.
func (e *Error) Missing() bool {
	return e != nil && (e.Kind == ErrorMissing || e.Kind == ErrorNoConnection || e.Kind == ErrorSecretMissing)
}

// Temporary reports whether a retry may succeed. Such an error is reported only after FailureGracePeriod.
func (e *Error) Temporary() bool {
	return e != nil && slices.Contains([]ErrorKind{ErrorTransient, ErrorConflict, ErrorDenied, ErrorNoNamespace}, e.Kind)
}
