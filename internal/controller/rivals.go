package controller

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

const rivalInterval = 3 * time.Second

// leaderLock is the incumbent's Lease, held under a name by which another Rollcall can tell us from it.
func leaderLock(config *rest.Config, options Options) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 5 * time.Second // One request that hangs must not use up the time to renew.
	leases, err := coordination.NewForConfig(config)
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: incumbent.LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: incumbent.OurHolder + options.Pod + "_" + string(uuid.NewUUID())},
	}, err
}

// rivals keeps us out of the namespaces that temporal-worker-controller serves. The shared Lease does
// that only if it runs in our own namespace, and we with leader election.
type rivals struct {
	live client.Reader
	// namespaces are ours; none means all.
	namespaces []string
	leaders    atomic.Pointer[[]incumbent.Leader]
}

// look keeps the last answer if it gets none.
func (r *rivals) look(ctx context.Context) {
	if leaders, err := incumbent.Leaders(ctx, r.live); err == nil {
		r.leaders.Store(&leaders)
	}
}

// Start runs on the leader. The first look comes before, with the reconcilers.
func (r *rivals) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, r.look, rivalInterval)
	return nil
}

// in returns the one that serves any of these namespaces, or nil.
func (r *rivals) in(namespaces ...string) *incumbent.Leader {
	if leaders := r.leaders.Load(); leaders != nil {
		if i := slices.IndexFunc(*leaders, func(l incumbent.Leader) bool { return l.Serves(namespaces...) }); i >= 0 {
			return &(*leaders)[i]
		}
	}
	return nil
}

// yielding puts each request off while a rival serves its namespace.
func (r *rivals) yielding(next reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if r.in(request.Namespace) != nil {
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
		return next.Reconcile(ctx, request)
	})
}

func (r *rivals) available() metav1.Condition {
	const conditionType = "Takeover" + operatorstatus.Available
	if rival := r.in(r.namespaces...); rival != nil {
		return conditions.False(conditionType, "IncumbentRunning", fmt.Sprintf(
			"%s runs as the pod %s, so the namespaces that it serves are left alone. Stop it, or give each controller its own namespaces.", incumbent.Name, rival.Pod))
	}
	return conditions.True(conditionType, conditions.ReasonAsExpected, "")
}
