package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// templateReconciler keeps the copies of all templates of one WorkerDeployment, which a request
// names. It goes by that object's stored status, and never calls Temporal.
type templateReconciler struct {
	cluster
	options  Options
	memories memories

	// copies is watched only to hear of deletions. Each pass lists from the API server.
	copies     cache.Cache
	controller controller.Controller
	watched    sync.Map
}

func (c cluster) templatesOf(ctx context.Context, worker client.ObjectKey) ([]v1alpha1.WorkerResourceTemplate, error) {
	var list v1alpha1.WorkerResourceTemplateList
	err := c.cached.List(ctx, &list, client.InNamespace(worker.Namespace), client.MatchingFields{IndexWorker: worker.Name})
	return slices.DeleteFunc(list.Items, func(t v1alpha1.WorkerResourceTemplate) bool { return t.DeletionTimestamp != nil }), err
}

func (r *templateReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	templates, err := r.templatesOf(ctx, request.NamespacedName)
	if err != nil || len(templates) == 0 {
		r.memories.forget(request.NamespacedName)
		return reconcile.Result{}, err
	}
	hosts, found, err := r.readHosts(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	passes := make([]*copyPass, len(templates))
	// When a version moves from one template to another, the two copies must never act at once.
	occupied := map[workload.Place]bool{}
	for i := range templates {
		passes[i] = r.planCopies(ctx, &templates[i], hosts)
		passes[i].removeUnwanted(ctx, occupied)
	}
	var errs []error
	unsettled := false
	for _, p := range passes {
		if p.applyWanted(ctx, occupied); !found {
			p.result.MissingWorker = request.Name
		}
		errs, unsettled = append(errs, r.store(ctx, p)), unsettled || p.unsettled
	}
	now, failing := time.Now(), &r.memories.of(request.NamespacedName).unfinished
	if err := errors.Join(errs...); err != nil || !failing.note(unsettled, now) {
		return retryQuietly(err)
	}
	return reconcile.Result{RequeueAfter: rollout.RetryAt(failing.since, now).Sub(now)}, nil
}

// readHosts returns the Deployments. Without their WorkerDeployment, nothing is known of them.
func (r *templateReconciler) readHosts(ctx context.Context, key client.ObjectKey) (hosts []rollout.Host, found bool, err error) {
	object := &Stored{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	err = r.cached.Get(ctx, key, object)
	if found = err == nil; !found && !apierrors.IsNotFound(err) {
		return nil, false, err
	}
	var deployments appsv1.DeploymentList
	if err := r.cached.List(ctx, &deployments, client.InNamespace(key.Namespace), client.MatchingFields{IndexWorker: key.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, false, err
	}
	worker, listed := object.placement().Worker, report.Listed(object.Status)
	informed := meta.IsStatusConditionTrue(object.Status.Conditions, string(v1alpha1.ConditionConnectionHealthy))
	for i := range deployments.Items {
		if deployment := &deployments.Items[i]; worker.Claims(deployment) && deployment.DeletionTimestamp == nil {
			build, target := workload.BuildOf(deployment), object.Status.TargetVersion
			hosts = append(hosts, rollout.Host{
				Place:   workload.Place{Worker: worker, Build: build, Group: workload.GroupOf(deployment), Deployment: deployment.Name},
				Version: listed[build], Known: informed && listed[build].Status != "", IsTarget: target != nil && target.BuildID == string(build),
			})
		}
	}
	return hosts, found, nil
}

func (r *templateReconciler) store(ctx context.Context, p *copyPass) error {
	p.result.Now = time.Now()
	status, events := report.TemplateStatus(p.template, p.result)
	if equality.Semantic.DeepEqual(status, p.template.Status) {
		return nil
	}
	p.template.Status = status
	if err := r.cached.Status().Update(ctx, p.template); err != nil {
		return err
	}
	r.announce(ctx, p.template, events)
	return nil
}

func (r *templateReconciler) watch(mgr manager.Manager, rivals *rivals) (err error) {
	options := cacheOptions(r.options.WatchNamespaces)
	options.DefaultLabelSelector, options.ByObject, options.ReaderFailOnMissingInformer = ourLabels(), nil, false
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	if r.copies, err = cache.New(mgr.GetConfig(), options); err != nil {
		return err
	}
	r.controller, err = builder.ControllerManagedBy(mgr).Named("workerresourcetemplate").
		Watches(&v1alpha1.WorkerResourceTemplate{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, template client.Object) []reconcile.Request {
			return requestFor(template.GetNamespace(), workload.WorkerOf(template.(*v1alpha1.WorkerResourceTemplate)))
		}), changedByOthers).
		Watches(&Stored{}, &handler.EnqueueRequestForObject{}).
		Watches(&appsv1.Deployment{}, wakeOwner, builder.WithPredicates(noUpdates)).
		WithOptions(controllerOptions()).
		Build(rivals.yielding(limitPerNamespace(r), nil))
	return errors.Join(err, mgr.Add(manager.RunnableFunc(r.copies.Start)))
}

// watchCopies reports whether the watch is new, and so may have missed something.
func (r *templateReconciler) watchCopies(kind schema.GroupVersionKind) (started bool, err error) {
	if _, already := r.watched.LoadOrStore(kind, true); already || r.controller == nil {
		return false, nil
	}
	return true, r.controller.Watch(source.Kind[client.Object](r.copies, metadataOf(kind), wakeOwner, onlyDeletions))
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}
