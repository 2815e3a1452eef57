package workerdeployment

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/observe"
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// setupLoadChecks registers a second controller, which has no watches. Its queue exists before it starts, so that no
// reconcile can be too early for it.
func (r *Reconciler) setupLoadChecks(mgr manager.Manager) error {
	r.loadChecks = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	options := controller.Options()
	options.NewQueue = func(string, workqueue.TypedRateLimiter[reconcile.Request]) requestQueue { return r.loadChecks }
	return builder.ControllerManagedBy(mgr).Named("load").WithOptions(options).
		WatchesRawSource(source.Func(func(context.Context, requestQueue) error { return nil })).
		Complete(controller.LimitPerNamespace(reconcile.Func(r.CheckLoad)))
}

func (r *Reconciler) followLoad(key client.ObjectKey, observed observe.Observation) {
	s := observed.Snapshot
	if r.load.Follow(key, s, observed.Temporal[s.Spec.Connection]) && r.loadChecks != nil {
		r.loadChecks.Add(reconcile.Request{NamespacedName: key})
	}
}

// CheckLoad checks the load of an object's autoscaled versions. It writes nothing, and asks for a reconcile if the
// result has changed.
func (r *Reconciler) CheckLoad(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	next, changed := r.load.Check(ctx, request.NamespacedName)
	if changed && r.enqueueAfter != nil {
		r.enqueueAfter(request.NamespacedName, 0)
	}
	if next.IsZero() {
		return reconcile.Result{}, nil
	}
	return controller.RequeueAt(next), nil
}
