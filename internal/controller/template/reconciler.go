// Package template renders each WorkerResourceTemplate into one resource for each Deployment of its WorkerDeployment.
// It uses that object's stored status, and never calls Temporal.
package template

import (
	"context"
	"errors"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Reconciler handles all templates of one WorkerDeployment together. A request names that WorkerDeployment.
type Reconciler struct {
	Kubernetes kube.Client
	// AllowedKinds are the kinds that a template may render, in any case.
	AllowedKinds []string
	// ShortMetricLabels drops the prefix "temporal_" from metric labels in rendered resources.
	ShortMetricLabels bool

	unfinishedSince controller.PerObject[time.Time]
	// rendered is watched only for deletions. Each reconcile lists the rendered resources from the API server.
	rendered     cache.Cache
	controller   ctrlcontroller.Controller
	watchedKinds sync.Map
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	templates, err := r.Kubernetes.Templates(ctx, request.NamespacedName)
	if err != nil || len(templates) == 0 {
		r.unfinishedSince.Delete(request.NamespacedName)
		return reconcile.Result{}, err
	}
	hosts, worker, err := r.readHosts(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	var groups []workload.Group
	if worker != nil {
		groups = worker.ParseGroupSizes()
	}
	// Delete before applying. When a version moves from one template to another, both resources must never exist at once.
	syncs, occupied := make([]*templateSync, len(templates)), sets.New[workload.Place]()
	for i := range templates {
		syncs[i] = r.startSync(ctx, &templates[i], hosts, groups)
		syncs[i].deleteUnwanted(ctx, occupied)
	}
	var errs []error
	unfinished := false
	for _, t := range syncs {
		t.applyWanted(ctx, occupied)
		if worker == nil {
			t.result.MissingWorker = request.Name
		}
		t.check()
		errs, unfinished = append(errs, r.writeStatus(ctx, t.template, t.result)), unfinished || t.unfinished
	}
	if err := errors.Join(errs...); err != nil {
		return controller.RetryConflict(err)
	}
	now, since := time.Now(), r.unfinishedSince.Get(request.NamespacedName)
	*since = state.TrueSince(*since, unfinished, now)
	if !unfinished {
		return reconcile.Result{}, nil
	}
	return controller.RequeueAt(state.RetryAt(*since, now)), nil
}

// readHosts returns the Deployments of a WorkerDeployment, and that object. If it is not found, it is nil and their
// status is unknown.
func (r *Reconciler) readHosts(
	ctx context.Context, key client.ObjectKey,
) (hosts []workload.Host, found *kube.WorkerDeployment, err error) {
	object := &kube.WorkerDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := r.Kubernetes.Cached.Get(ctx, key, object); err == nil {
		found = object
	} else if !apierrors.IsNotFound(err) {
		return nil, nil, err
	}
	var deployments appsv1.DeploymentList
	if err := r.Kubernetes.ListChildren(ctx, key, &deployments); err != nil {
		return nil, nil, err
	}
	worker := object.ParseLocation().Worker
	listed, target := state.ListedVersions(object.Status), object.Status.TargetVersion
	upToDate := meta.IsStatusConditionTrue(object.Status.Conditions, string(v1alpha1.ConditionConnectionHealthy))
	for i := range deployments.Items {
		if d := &deployments.Items[i]; worker.Claims(d) && d.DeletionTimestamp == nil {
			build, group := workload.BuildOf(d), workload.GroupOf(d)
			hosts = append(hosts, workload.Host{
				Place: workload.Place{
					Worker: worker, Build: build, Group: group, Deployment: d.Name,
					Reserved: state.ReservedIn(listed[build].Version, group),
				},
				Version:  listed[build],
				Known:    upToDate && listed[build].Status != "",
				IsTarget: target != nil && target.BuildID == string(build),
			})
		}
	}
	return hosts, found, nil
}

func (r *Reconciler) writeStatus(
	ctx context.Context, template *v1alpha1.WorkerResourceTemplate, result report.TemplateResult,
) error {
	result.Now = time.Now()
	status, events := report.TemplateStatus(template, result)
	if equality.Semantic.DeepEqual(status, template.Status) {
		return nil
	}
	template.Status = status
	if err := r.Kubernetes.Cached.Status().Update(ctx, template); err != nil {
		return err
	}
	r.Kubernetes.RecordEvents(ctx, template, events...)
	return nil
}
