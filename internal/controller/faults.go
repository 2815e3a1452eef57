package controller

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollcall/rollcall/internal/rollout"
)

func faultf(kind rollout.ErrorKind, format string, args ...any) *rollout.Error {
	return &rollout.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// kubernetesFault says what a failed call to the API server means; nil for no error.
func kubernetesFault(err error) *rollout.Error {
	kind := rollout.ErrorTransient
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		kind = rollout.ErrorConflict
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		kind = rollout.ErrorInvalid
	case apierrors.IsForbidden(err):
		kind = rollout.ErrorPermanent
	}
	// Addresses and ports change from one try to the next.
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if socket, ok := errors.AsType[*net.OpError](err); ok {
		err = socket.Err
	}
	fault := faultf(kind, "%.700s", err.Error())
	if strings.Contains(fault.Message, "failed calling webhook") {
		fault.Message += `. If temporal-worker-controller left that webhook behind, "rollcall doctor" says how to remove it`
	}
	return fault
}
