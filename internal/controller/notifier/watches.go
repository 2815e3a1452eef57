package notifier

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
)

// SetupWithManager registers the reconciler, and returns once Exist can answer. namespaces are those that the
// controller is limited to. Such a controller serves no ClusterNotifier, because it would see only a part of the
// notices.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr manager.Manager, namespaces []string) (err error) {
	r.namespaceLabels = cache.NewExpiring()
	b := builder.ControllerManagedBy(mgr).Named("notifier").WithOptions(controller.Options()).
		Watches(&kube.WorkerDeployment{}, handler.EnqueueRequestsFromMapFunc(r.notifiersOf),
			builder.WithPredicates(noticesChanged))
	// Rollouts must go on if an upgrade has left out the CRD or the rights for a kind.
	watch := func(kind client.Object, list client.ObjectList, namespace string) (bool, error) {
		err := r.Kubernetes.Live.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
		if meta.IsNoMatchError(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			mgr.GetLogger().Info("A kind of notifier is off until the next start", "error", err.Error())
			return false, nil
		}
		b.Watches(kind, &handler.EnqueueRequestForObject{}, builder.WithPredicates(controller.IgnoreStatusChanges))
		_, err = mgr.GetCache().GetInformer(ctx, kind)
		return true, err
	}
	if len(namespaces) == 0 {
		namespaces = []string{""}
		r.clusterWide, err = watch(&rollcallv1alpha1.ClusterNotifier{}, &rollcallv1alpha1.ClusterNotifierList{}, "")
	}
	if err == nil {
		r.namespaced, err = watch(&rollcallv1alpha1.Notifier{}, &rollcallv1alpha1.NotifierList{}, namespaces[0])
	}
	if err != nil {
		return err
	}
	return b.Complete(controller.LimitPerNamespace(r))
}

// noticesChanged ignores the first list, because every notifier is reconciled after a start anyway.
var noticesChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool {
		return !e.IsInInitialList && len(e.Object.(*kube.WorkerDeployment).Status.Notices) > 0
	},
	DeleteFunc: func(event.DeleteEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*kube.WorkerDeployment), e.ObjectNew.(*kube.WorkerDeployment)
		return !slices.EqualFunc(before.Status.Notices, after.Status.Notices,
			func(a, b v1alpha1.Notice) bool { return a.Time.Equal(&b.Time) })
	},
}

// Exist reports whether any notifier covers a namespace.
func (r *Reconciler) Exist(ctx context.Context, namespace string) bool {
	return len(r.covering(ctx, namespace, client.Limit(1))) > 0
}

func (r *Reconciler) notifiersOf(ctx context.Context, worker client.Object) []reconcile.Request {
	return r.covering(ctx, worker.GetNamespace(), client.Limit(0))
}

// covering ignores errors, because a list from a started cache has none.
func (r *Reconciler) covering(
	ctx context.Context, namespace string, limit client.Limit,
) (requests []reconcile.Request) {
	var own rollcallv1alpha1.NotifierList
	var shared rollcallv1alpha1.ClusterNotifierList
	if r.namespaced {
		_ = r.Kubernetes.Cached.List(ctx, &own, client.InNamespace(namespace), limit, client.UnsafeDisableDeepCopy)
	}
	if r.clusterWide {
		_ = r.Kubernetes.Cached.List(ctx, &shared, limit, client.UnsafeDisableDeepCopy)
	}
	for i := range own.Items {
		requests = append(requests, controller.RequestFor(namespace, own.Items[i].Name)...)
	}
	for i := range shared.Items {
		requests = append(requests, controller.RequestFor("", shared.Items[i].Name)...)
	}
	return requests
}
