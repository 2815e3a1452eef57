package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/internal/state"
)

// Classify turns an error of the API server into one that can go into a status. It returns nil for nil.
func Classify(err error) *state.Error {
	kind := state.ErrorTransient
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		kind = state.ErrorConflict
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		kind = state.ErrorInvalid
	case apierrors.IsForbidden(err):
		kind = state.ErrorPermanent
	}
	// Leave out addresses and ports, which change from one attempt to the next.
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if socket, ok := errors.AsType[*net.OpError](err); ok {
		err = socket.Err
	}
	message := fmt.Sprintf("%.700s", err.Error())
	if strings.Contains(message, "failed calling webhook") {
		message += `. If temporal-worker-controller left that webhook behind, "rollcall doctor" says how to remove it`
	}
	return &state.Error{Kind: kind, Message: message, Kubernetes: true}
}

// LogWrite logs one line for a write. A failure is logged as information, because the status reports it.
func LogWrite(ctx context.Context, action string, err *state.Error, keysAndValues ...any) {
	logger := log.FromContext(ctx).WithValues("action", action)
	if err == nil {
		logger.Info("Write succeeded", keysAndValues...)
	} else {
		logger.Info("Write failed", append(keysAndValues, "error", err.Message)...)
	}
}
