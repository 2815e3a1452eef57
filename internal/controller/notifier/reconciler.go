// Package notifier delivers the notices of WorkerDeployments, for Notifiers and ClusterNotifiers. It has its own
// workers, so a receiver that hangs delays no rollout.
package notifier

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/outbound"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// checkInterval is how often a notifier with nothing to send reads its Secret again. Secrets are not watched.
const checkInterval = 5 * time.Minute

// Conditions declares the conditions of a notifier.
var Conditions = conditions.Set{
	Parts: []string{string(rollcallv1alpha1.ConditionDelivering)}, ReadyReason: string(v1alpha1.ReasonReadyToSend),
}

// Reconciler reconciles both kinds. A request without a namespace is for a ClusterNotifier.
type Reconciler struct {
	Kubernetes kube.Client
	Endpoints  outbound.Endpoints
	HTTP       *outbound.Client

	// namespaced and clusterWide say which kinds are watched.
	namespaced, clusterWide bool
	pacers                  controller.PerObject[pacer]
	namespaceLabels         *cache.Expiring
}

// notifier is an object of either kind.
type notifier struct {
	client.Object
	spec   rollcallv1alpha1.ClusterNotifierSpec
	status *rollcallv1alpha1.NotifierStatus
}

func read(ctx context.Context, from client.Reader, key client.ObjectKey) (notifier, error) {
	if key.Namespace == "" {
		object := &rollcallv1alpha1.ClusterNotifier{}
		err := from.Get(ctx, key, object)
		return notifier{object, object.Spec, &object.Status}, err
	}
	object := &rollcallv1alpha1.Notifier{}
	err := from.Get(ctx, key, object)
	return notifier{object, rollcallv1alpha1.ClusterNotifierSpec{NotifierSpec: object.Spec}, &object.Status}, err
}

func (n notifier) testRequest() string {
	return fmt.Sprintf("%.256s", n.GetAnnotations()[rollcallv1alpha1.AnnotationTest])
}

// Reconcile sends at most one message, and then stores that it has.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	n, err := read(ctx, r.Kubernetes.Cached, request.NamespacedName)
	if apierrors.IsNotFound(err) {
		r.pacers.Delete(request.NamespacedName)
	}
	if err != nil {
		return controller.RetryConflict(err)
	}
	pace := r.pacers.Get(request.NamespacedName)
	if pace.follow(n); time.Now().Before(pace.notBefore) {
		return controller.RequeueAt(pace.notBefore), nil
	}
	// The cache may not have our last write, and we would then send the same message again.
	if n, err = read(ctx, r.Kubernetes.Live, request.NamespacedName); err != nil {
		return controller.RetryConflict(err)
	}
	before := n.DeepCopyObject().(client.Object)
	stored := n.status.DeepCopy()
	delivering, requeueAt, err := r.deliver(ctx, n, pace)
	if err != nil {
		return reconcile.Result{}, err
	}
	n.status.ObservedGeneration = n.GetGeneration()
	n.status.Conditions = Conditions.Derive(stored.Conditions, delivering, n.GetGeneration(), time.Now())
	if !equality.Semantic.DeepEqual(stored, n.status) {
		// A patch cannot conflict with an edit of the spec, which would make us forget a delivery.
		err = r.Kubernetes.Cached.Status().Patch(ctx, n.Object, client.MergeFrom(before))
	}
	if err != nil {
		return controller.RetryConflict(err)
	}
	return controller.RequeueAt(requeueAt), nil
}
