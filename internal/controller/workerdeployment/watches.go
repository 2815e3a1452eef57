package workerdeployment

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
)

// SetupWithManager registers the reconciler. dependencyEvents enqueues the objects whose dependencies change.
func (r *Reconciler) SetupWithManager(
	mgr manager.Manager, dependencyEvents source.Source, wrap controller.Middleware,
) error {
	users := handler.EnqueueRequestsFromMapFunc(r.usersOf)
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	b := builder.ControllerManagedBy(mgr).
		For(&kube.WorkerDeployment{}, builder.WithPredicates(controller.IgnoreStatusChanges)).
		Watches(&appsv1.Deployment{}, controller.EnqueueWorker).
		Watches(&corev1.Pod{}, controller.EnqueueWorker).
		// Only we write revisions, so only a deletion needs a reconcile.
		Watches(&appsv1.ControllerRevision{}, controller.EnqueueWorker, builder.WithPredicates(controller.OnlyDeletions)).
		Watches(&v1alpha1.Connection{}, users, specChanged).
		WatchesRawSource(dependencyEvents).
		WatchesRawSource(source.Func(r.useQueue)).
		WatchesRawSource(r.watchSources(mgr)).
		WithOptions(controller.Options())
	if r.Observer.Connections.ClusterAccess {
		b = b.Watches(&v1alpha1.ClusterConnection{}, users, specChanged)
	}
	return errors.Join(r.setupLoadChecks(mgr), b.Complete(wrap(controller.LimitPerNamespace(r))))
}

func (r *Reconciler) useQueue(_ context.Context, queue requestQueue) error {
	r.enqueueAfter = func(key client.ObjectKey, delay time.Duration) {
		queue.AddAfter(reconcile.Request{NamespacedName: key}, delay)
	}
	return nil
}

// usersOf leaves out an object that uses the Connection only for its old versions. An object with old versions is
// reconciled within 20 seconds anyway.
func (r *Reconciler) usersOf(ctx context.Context, connection client.Object) (requests []reconcile.Request) {
	ref := state.ConnectionRef{Name: connection.GetName(), Cluster: connection.GetNamespace() == ""}
	for _, user := range r.kubernetes().UsersOf(ctx, connection.GetNamespace(), ref) {
		requests = append(requests, controller.RequestFor(user.Namespace, user.Name)...)
	}
	return requests
}
