package controller

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// connectionCheckInterval can be long, because a WorkerDeployment that loses Temporal prompts a check.
const connectionCheckInterval = 10 * time.Minute

// connectionReconciler gives each Connection its own status and its finalizer.
type connectionReconciler struct {
	*connections
	memories memories
	// seesAll is whether every namespace is watched.
	seesAll bool
}

func (r *connectionReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ref, connection := rollout.ConnectionRef{Name: request.Name}, &v1alpha1.Connection{}
	err := r.cached.Get(ctx, request.NamespacedName, connection)
	if apierrors.IsNotFound(err) {
		r.close(request.Namespace, ref)
		r.memories.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	if gone, err := r.guard(ctx, connection, ref); gone || err != nil {
		return retryQuietly(err)
	}

	probe := r.probe(ctx, request.Namespace, ref)
	next := probe.Now.Add(connectionCheckInterval)
	if failing := &r.memories.of(request.NamespacedName).readsFailing; failing.note(probe.Err != nil, probe.Now) {
		probe.FailingSince, next = failing.since, rollout.RetryAt(failing.since, probe.Now)
	}
	if status, events := report.ConnectionStatus(connection, probe); !equality.Semantic.DeepEqual(status, connection.Status) {
		connection.Status = status
		switch err := r.cached.Status().Update(ctx, connection); {
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			next = rollout.RetryAt(probe.Now, probe.Now)
		case err != nil:
			return reconcile.Result{}, err
		default:
			r.announce(ctx, connection, events)
		}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

// guard keeps a Connection from being deleted while a spec names it or a version uses it.
func (c cluster) guard(ctx context.Context, connection client.Object, ref rollout.ConnectionRef) (released bool, err error) {
	used, deleted := c.inUse(ctx, connection.GetNamespace(), ref), connection.GetDeletionTimestamp() != nil
	if used != controllerutil.ContainsFinalizer(connection, rollout.Finalizer) && (!deleted || !used) {
		err = c.setFinalizer(ctx, connection, used)
		logWrite(ctx, "set the finalizer of "+ref.String(), kubernetesFault(err), "inUse", used)
	}
	return deleted && !used, err
}

func (c cluster) inUse(ctx context.Context, namespace string, ref rollout.ConnectionRef) bool {
	var revisions appsv1.ControllerRevisionList
	err := c.cached.List(ctx, &revisions, client.InNamespace(namespace), client.MatchingFields{indexConnection: ref.String()}, client.UnsafeDisableDeepCopy)
	return err != nil || len(c.usersOf(ctx, namespace, ref)) > 0 || slices.ContainsFunc(revisions.Items, func(revision appsv1.ControllerRevision) bool {
		owner := client.ObjectKey{Namespace: revision.Namespace, Name: revision.Labels[workload.LabelName]}
		return c.cached.Get(ctx, owner, &Stored{}, client.UnsafeDisableDeepCopy) == nil
	})
}

// reconcileShared handles a ClusterConnection. A request with a namespace is about its use there.
func (r *connectionReconciler) reconcileShared(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ref, connection := rollout.ConnectionRef{Name: request.Name, Cluster: true}, &v1alpha1.ClusterConnection{}
	if request.Namespace != "" && !r.inUse(ctx, request.Namespace, ref) {
		r.close(request.Namespace, ref)
	}
	// An installation that sees only some namespaces cannot tell whether it is used.
	if err := r.cached.Get(ctx, client.ObjectKey{Name: ref.Name}, connection); err != nil || !r.seesAll {
		return retryQuietly(err)
	}
	_, err := r.guard(ctx, connection, ref)
	return retryQuietly(err)
}

// retryQuietly keeps a write that only lost a race out of the log.
func retryQuietly(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// probe tries a few of the Temporal namespaces in use, so that one WorkerDeployment with a wrong one
// does not make the Connection look broken.
func (r *connectionReconciler) probe(ctx context.Context, namespace string, ref rollout.ConnectionRef) report.Probe {
	access := r.open(ctx, namespace, ref)
	probe := report.Probe{Err: access.fault, CertificateExpiry: access.certificateExpiry}
	if access.fault == nil {
		inUse := r.temporalNamespaces(ctx, namespace, ref)
		if probe.Unused = len(inUse) == 0; probe.Unused {
			inUse = []string{""}
		}
		for _, temporalNamespace := range inUse[:min(len(inUse), 3)] {
			if probe.ServerVersion, probe.Err = access.client.Probe(ctx, temporalNamespace); probe.Err == nil {
				break
			}
		}
	}
	probe.Now = time.Now()
	return probe
}

func (r *connectionReconciler) temporalNamespaces(ctx context.Context, namespace string, ref rollout.ConnectionRef) (names []string) {
	for _, user := range r.usersOf(ctx, namespace, ref) {
		names = append(names, user.placement().Worker.TemporalNamespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// usersOf returns the WorkerDeployments whose spec names a Connection. They belong to the cache.
func (c cluster) usersOf(ctx context.Context, namespace string, ref rollout.ConnectionRef) []Stored {
	var users StoredList
	// A cache that has synced fails only when the process is stopping.
	_ = c.cached.List(ctx, &users, client.InNamespace(namespace), client.MatchingFields{indexConnection: ref.String()}, client.UnsafeDisableDeepCopy)
	return users.Items
}
