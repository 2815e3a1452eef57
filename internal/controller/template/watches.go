package template

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/workload"
)

// SetupWithManager registers the reconciler. With no namespaces, it watches all.
func (r *Reconciler) SetupWithManager(
	mgr manager.Manager, namespaces []string, wrap controller.Middleware,
) (err error) {
	options := kube.CacheOptions(namespaces)
	options.DefaultLabelSelector, options.ByObject, options.ReaderFailOnMissingInformer = kube.ChildSelector(), nil, false
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	r.rendered, err = cache.New(mgr.GetConfig(), options)
	if err != nil {
		return err
	}
	enqueueWorker := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return controller.RequestFor(object.GetNamespace(), workload.WorkerOf(object.(*v1alpha1.WorkerResourceTemplate)))
	})
	r.controller, err = builder.ControllerManagedBy(mgr).Named("workerresourcetemplate").
		Watches(&v1alpha1.WorkerResourceTemplate{}, enqueueWorker, builder.WithPredicates(controller.IgnoreStatusChanges)).
		Watches(&kube.WorkerDeployment{}, &handler.EnqueueRequestForObject{}).
		Watches(&appsv1.Deployment{}, controller.EnqueueWorker, builder.WithPredicates(controller.IgnoreUpdates)).
		WithOptions(controller.Options()).
		Build(wrap(controller.LimitPerNamespace(r)))
	return errors.Join(err, mgr.Add(manager.RunnableFunc(r.rendered.Start)))
}

// startWatch watches a kind for deletions. It returns true if the watch is new, and so may have missed one.
func (r *Reconciler) startWatch(kind schema.GroupVersionKind) (isNew bool, err error) {
	if _, watched := r.watchedKinds.LoadOrStore(kind, true); watched || r.controller == nil {
		return false, nil
	}
	deletions := source.Kind[client.Object](r.rendered, metadataOf(kind), controller.EnqueueWorker,
		controller.OnlyDeletions)
	return true, r.controller.Watch(deletions)
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}
