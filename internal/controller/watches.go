package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// controllerOptions has many workers because a pass mostly waits, and those that wait for one slow
// server must leave room for the rest.
func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 128,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](200*time.Millisecond, 20*time.Second),
		ReconciliationTimeout:   2 * time.Minute,
	}
}

// changedByOthers lets through all but a change of status, so that our own write never wakes us.
var changedByOthers = builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))

func (r *reconciler) watch(mgr manager.Manager) error {
	owner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		return requestFor(child.GetNamespace(), child.GetLabels()[workload.LabelName])
	})
	// Only we write revisions. That one exists matters at start-up, when its owner may be gone.
	foundOrDeleted := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return e.IsInInitialList },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	})
	return builder.ControllerManagedBy(mgr).
		For(&workerDeployment{}, changedByOthers).
		Watches(&appsv1.Deployment{}, owner).
		Watches(&corev1.Pod{}, owner).
		Watches(&appsv1.ControllerRevision{}, owner, foundOrDeleted).
		Watches(&v1alpha1.Connection{}, handler.EnqueueRequestsFromMapFunc(r.affectedBy), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(r.tracker).
		WithOptions(controllerOptions()).
		Complete(r)
}

// affectedBy misses an object whose older versions alone use the Connection. It has old versions,
// and so is looked at within 20 seconds.
func (r *reconciler) affectedBy(ctx context.Context, connection client.Object) (requests []reconcile.Request) {
	for _, user := range r.usersOf(ctx, connection.GetNamespace(), rollout.ConnectionRef{Name: connection.GetName()}) {
		requests = append(requests, requestFor(user.Namespace, user.Name)...)
	}
	return requests
}

func (r *connectionReconciler) watch(mgr manager.Manager) error {
	used := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, user client.Object) []reconcile.Request {
		return requestFor(user.GetNamespace(), user.(*workerDeployment).placement().Connection.Name)
	})
	health := func(user client.Object) string {
		if c := meta.FindStatusCondition(user.(*workerDeployment).Status.Conditions, string(v1alpha1.ConditionConnectionHealthy)); c != nil {
			return c.Reason
		}
		return ""
	}
	healthChanged := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool { return health(e.ObjectOld) != health(e.ObjectNew) },
	})
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Connection{}, changedByOthers).
		Watches(&workerDeployment{}, used, healthChanged).
		WithOptions(controllerOptions()).
		Complete(r)
}

func requestFor(namespace, name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}
