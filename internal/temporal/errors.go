package temporal

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/state"
)

// Classify turns the error of a call into one that can go into a status.
func (c *Client) Classify(err error) *state.Error {
	address, message := c.endpoint.HostPort, c.serverMessage(err)

	if errors.Is(err, errBackingOff) || isThrottled(err) {
		return state.Errorf(state.ErrorTransient, "Temporal at %s is throttling calls to this namespace", address)
	}
	if missing, ok := errors.AsType[*serviceerror.NamespaceNotFound](typed(err)); ok {
		return state.Errorf(state.ErrorNoNamespace,
			"Temporal at %s has no namespace %.200q; create it, or correct spec.workerOptions.temporalNamespace", address,
			missing.Namespace)
	}
	switch code := status.Code(err); {
	case isFailover(err):
		return state.Errorf(state.ErrorTransient,
			"Temporal at %s is not the active cluster of this namespace, as during a failover (%s)", address, message)
	case code == codes.DeadlineExceeded:
		return state.Errorf(state.ErrorTransient, "Temporal at %s does not answer in time", address)
	case code == codes.Unavailable:
		return state.Errorf(state.ErrorTransient, "Temporal at %s is unavailable (%s)", address, message)
	case code == codes.Unimplemented,
		code == codes.PermissionDenied && strings.Contains(message, "disabled on this namespace"):
		return state.Errorf(state.ErrorUnsupported,
			"Temporal at %s is too old for Worker Deployments, or has them turned off; it must be %s or later (%s)", address,
			oldestServer, message)
	case code == codes.Unauthenticated, code == codes.PermissionDenied:
		return state.Errorf(state.ErrorDenied, "Temporal at %s refuses the credentials (%s)", address, message)
	case code == codes.AlreadyExists, strings.Contains(message, "conflict token mismatch"),
		strings.Contains(message, "ManagerIdentity"):
		return state.Errorf(state.ErrorConflict, "%s", message)
	case strings.Contains(message, "cannot be deleted since"):
		return state.Errorf(state.ErrorStillInUse, "%s", message)
	case code == codes.InvalidArgument,
		code == codes.FailedPrecondition && !strings.Contains(message, "not present in task queue"):
		return state.Errorf(state.ErrorPermanent, "%s", message)
	}
	return state.Errorf(state.ErrorTransient, "%s", message)
}

var (
	// volatile matches what differs from one attempt to the next: our end of a socket, request IDs and run IDs.
	volatile = regexp.MustCompile(`\S+:\d+->|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	wrapping = strings.NewReplacer(`connection error: desc = `, "", `transport: `, "", `Error while dialing: `, "")
)

// serverMessage returns the text of an error in a form that can go into a status.
func (c *Client) serverMessage(err error) string {
	message := status.Convert(err).Message()
	c.mu.Lock()
	keys := []string{c.current.APIKey, c.lastKey}
	c.mu.Unlock()
	for _, key := range keys {
		if key != "" {
			message = strings.ReplaceAll(message, key, redacted)
		}
	}
	message = volatile.ReplaceAllString(wrapping.Replace(message), "")
	return fmt.Sprintf("%.500s", strings.Trim(message, `". `))
}

const redacted = "[redacted]"

func typed(err error) error { return serviceerror.FromStatus(status.Convert(err)) }

// isNotFound is false for a namespace that is not found, which has the same code.
func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](typed(err))
	return ok
}

func exhaustion(err error) (cause enumspb.ResourceExhaustedCause, ok bool) {
	if status.Code(err) != codes.ResourceExhausted {
		return 0, false
	}
	if exhausted, ok := errors.AsType[*serviceerror.ResourceExhausted](typed(err)); ok {
		return exhausted.Cause, true
	}
	return enumspb.RESOURCE_EXHAUSTED_CAUSE_UNSPECIFIED, true
}

// isThrottled is true for every cause of overload, including any that a proxy or a later server adds. It is false for a
// busy workflow, and for a limit on the number of deployments or on the size of a message.
func isThrottled(err error) bool {
	cause, ok := exhaustion(err)
	return ok && !isBusy(err) && cause != enumspb.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS &&
		!strings.Contains(err.Error(), "larger than max")
}

func isFailover(err error) bool {
	_, ok := errors.AsType[*serviceerror.NamespaceNotActive](typed(err))
	return ok
}

// isBusy is true while the system workflow that implements a deployment restarts after a change.
func isBusy(err error) bool {
	cause, ok := exhaustion(err)
	return ok && cause == enumspb.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW
}

// failedOnQuestionMark reports whether the server has taken a question mark in a value for a placeholder of SQL. It
// then answers Unavailable, which must not open the circuit breaker for other tenants.
func failedOnQuestionMark(request any, err error) bool {
	search, isSearch := request.(interface{ GetQuery() string })
	return isSearch && strings.Contains(search.GetQuery(), "?") && status.Code(err) == codes.Unavailable &&
		strings.Contains(err.Error(), "operation failed")
}
