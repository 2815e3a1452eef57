// Package controller has what the reconcilers in its subpackages share: their options, predicates and fairness.
package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/internal/workload"
)

// Middleware wraps a reconciler.
type Middleware func(reconcile.Reconciler) reconcile.Reconciler

// Options returns the options of every controller.
func Options() ctrlcontroller.Options {
	return ctrlcontroller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   2 * time.Minute,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			200*time.Millisecond, 20*time.Second),
	}
}

// The predicates.
var (
	// IgnoreStatusChanges keeps our own status write from starting another reconcile.
	IgnoreStatusChanges = predicate.Or(
		predicate.GenerationChangedPredicate{},
		predicate.AnnotationChangedPredicate{},
		predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			// The end of a foreground deletion changes only the finalizers.
			return e.ObjectNew.GetDeletionTimestamp() != nil &&
				len(e.ObjectOld.GetFinalizers()) != len(e.ObjectNew.GetFinalizers())
		}},
	)
	IgnoreCreations = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}
	IgnoreUpdates   = predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	OnlyDeletions   = predicate.And[client.Object](IgnoreCreations, IgnoreUpdates)
)

// EnqueueWorker enqueues the WorkerDeployment that a child's labels name.
var EnqueueWorker = handler.EnqueueRequestsFromMapFunc(workerOf)

func workerOf(_ context.Context, child client.Object) []reconcile.Request {
	return RequestFor(child.GetNamespace(), child.GetLabels()[workload.LabelName])
}

// RequestFor returns one request.
func RequestFor(namespace, name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

// RetryConflict returns the result for an error. A conflict is retried soon, and is not logged. NotFound is ignored.
func RetryConflict(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// RequeueAt returns the result for a reconcile at t, which may be in the past.
func RequeueAt(t time.Time) reconcile.Result {
	return reconcile.Result{RequeueAfter: max(time.Until(t), time.Millisecond)}
}
