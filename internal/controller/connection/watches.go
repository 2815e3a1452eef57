package connection

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
)

// SetupWithManager registers a controller for Connections, and one for ClusterConnections if we may read those.
func (r *Reconciler) SetupWithManager(mgr manager.Manager, wrap controller.Middleware) error {
	err := watchUsers(mgr, &v1alpha1.Connection{}, false).Complete(wrap(controller.LimitPerNamespace(r)))
	if err != nil || !r.Connections.ClusterAccess {
		return err
	}
	return watchUsers(mgr, &v1alpha1.ClusterConnection{}, true).Complete(wrap(reconcile.Func(r.reconcileCluster)))
}

// watchUsers also reconciles a Connection when it gains or loses a user, or when a user's ConnectionHealthy changes.
func watchUsers(mgr manager.Manager, kind client.Object, cluster bool) *builder.Builder {
	enqueue := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, user client.Object) []reconcile.Request {
		if ref := useOf(user).ref; ref.Name != "" && ref.Cluster == cluster {
			return controller.RequestFor(user.GetNamespace(), ref.Name)
		}
		return nil
	})
	changed := predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool { return useOf(e.ObjectOld) != useOf(e.ObjectNew) },
	}
	return builder.ControllerManagedBy(mgr).
		For(kind, builder.WithPredicates(controller.IgnoreStatusChanges)).
		Watches(&kube.WorkerDeployment{}, enqueue, builder.WithPredicates(changed)).
		// A new revision uses a Connection that its WorkerDeployment already names.
		Watches(&appsv1.ControllerRevision{}, enqueue, builder.WithPredicates(changed, controller.IgnoreCreations)).
		WithOptions(controller.Options())
}

// use is the Connection of a WorkerDeployment or a revision, and the reason of a WorkerDeployment's ConnectionHealthy.
type use struct {
	ref    state.ConnectionRef
	health string
}

func useOf(user client.Object) use {
	object, ok := user.(*kube.WorkerDeployment)
	if !ok {
		return use{ref: state.RecordOf(user).Connection}
	}
	healthy := meta.FindStatusCondition(object.Status.Conditions, string(v1alpha1.ConditionConnectionHealthy))
	return use{object.ParseLocation().Connection, ptr.Deref(healthy, metav1.Condition{}).Reason}
}
