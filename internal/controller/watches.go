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
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](200*time.Millisecond, 20*time.Second),
		ReconciliationTimeout:   2 * time.Minute,
	}
}

// changedByOthers lets through all but a change of status, so that our own write never wakes us.
var changedByOthers = builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{},
	predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		// The end of a deletion in the foreground changes nothing else.
		return e.ObjectNew.GetDeletionTimestamp() != nil && len(e.ObjectOld.GetFinalizers()) != len(e.ObjectNew.GetFinalizers())
	}}))

// wakeOwner wakes the WorkerDeployment whose labels a child has.
var wakeOwner = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
	return requestFor(child.GetNamespace(), child.GetLabels()[workload.LabelName])
})

func (r *reconciler) watch(mgr manager.Manager, dependencies source.Source, rivals *rivals) error {
	// Only we write revisions, so only the loss of one is news.
	deleted := builder.WithPredicates(onlyDeletions)
	users, respecified := handler.EnqueueRequestsFromMapFunc(r.affectedBy), builder.WithPredicates(predicate.GenerationChangedPredicate{})
	b := builder.ControllerManagedBy(mgr).
		For(&Stored{}, changedByOthers).
		Watches(&appsv1.Deployment{}, wakeOwner).
		Watches(&corev1.Pod{}, wakeOwner).
		Watches(&appsv1.ControllerRevision{}, wakeOwner, deleted).
		Watches(&v1alpha1.Connection{}, users, respecified).
		WatchesRawSource(dependencies).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.enqueue = func(key client.ObjectKey, after time.Duration) {
				queue.AddAfter(reconcile.Request{NamespacedName: key}, after)
			}
			return nil
		})).
		WithOptions(controllerOptions())
	if r.connections.clusterAccess {
		b = b.Watches(&v1alpha1.ClusterConnection{}, users, respecified)
	}
	return b.Complete(rivals.yielding(limitPerNamespace(r), r.reportBlocked))
}

var (
	noCreations   = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}
	noUpdates     = predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	onlyDeletions = predicate.And[client.Object](noCreations, noUpdates)
)

// affectedBy misses an object whose older versions alone use the Connection. It has old versions,
// and so is looked at within 20 seconds.
func (r *reconciler) affectedBy(ctx context.Context, connection client.Object) (requests []reconcile.Request) {
	for _, user := range r.usersOf(ctx, connection.GetNamespace(), rollout.ConnectionRef{Name: connection.GetName(), Cluster: connection.GetNamespace() == ""}) {
		requests = append(requests, requestFor(user.Namespace, user.Name)...)
	}
	return requests
}

func (r *connectionReconciler) watch(mgr manager.Manager, rivals *rivals) error {
	err := watchUses(builder.ControllerManagedBy(mgr).For(&v1alpha1.Connection{}, changedByOthers), false).Complete(rivals.yielding(limitPerNamespace(r), nil))
	if err != nil || !r.clusterAccess {
		return err
	}
	return watchUses(builder.ControllerManagedBy(mgr).For(&v1alpha1.ClusterConnection{}, changedByOthers), true).Complete(rivals.yielding(reconcile.Func(r.reconcileShared), nil))
}

// watchUses wakes a Connection when it gains or loses a user, or a user gains or loses Temporal.
func watchUses(b *builder.Builder, cluster bool) *builder.Builder {
	use := func(user client.Object) (ref rollout.ConnectionRef, health string) {
		object, isSpec := user.(*Stored)
		if !isSpec {
			return rollout.RecordOf(user).Connection, ""
		}
		if c := meta.FindStatusCondition(object.Status.Conditions, string(v1alpha1.ConditionConnectionHealthy)); c != nil {
			health = c.Reason
		}
		return object.placement().Connection, health
	}
	used := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, user client.Object) []reconcile.Request {
		if ref, _ := use(user); ref.Name != "" && ref.Cluster == cluster {
			return requestFor(user.GetNamespace(), ref.Name)
		}
		return nil
	})
	changed := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		oldRef, oldHealth := use(e.ObjectOld)
		newRef, newHealth := use(e.ObjectNew)
		return oldRef != newRef || oldHealth != newHealth
	}}
	// A new revision uses what its spec names already.
	return b.Watches(&Stored{}, used, builder.WithPredicates(changed)).
		Watches(&appsv1.ControllerRevision{}, used, builder.WithPredicates(changed, noCreations)).
		WithOptions(controllerOptions())
}

func requestFor(namespace, name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}
