package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/explain"
)

// follow calls until with the object, and again after each change, until that returns true. It survives a dropped watch
// and an unreachable API server. Without the right to watch, it polls.
func (c *cluster) follow(ctx context.Context, name string, until func(explain.Worker) bool) error {
	for first := true; ; first = false {
		w, err := c.worker(ctx, name)
		_, gone := errors.AsType[missing](err)
		switch {
		case err == nil && (until(w) || c.watch(ctx, w, until)):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case gone && !first:
			return Failed(fmt.Errorf("%s was deleted", name))
		case err != nil && (first || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)):
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (c *cluster) watch(ctx context.Context, from explain.Worker, until func(explain.Worker) bool) (done bool) {
	// A connection can break without an error, so start again regularly.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	changes, err := c.Watch(ctx, listOf(workerKind), client.InNamespace(c.namespace),
		client.MatchingFields{"metadata.name": from.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: from.ResourceVersion}})
	if err != nil {
		return false
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, ok := change.Object.(*unstructured.Unstructured)
		if !ok || change.Type == "DELETED" || object.GetKind() != workerKind {
			return false
		}
		if until(workerOf(object)) {
			return true
		}
	}
	return false
}
