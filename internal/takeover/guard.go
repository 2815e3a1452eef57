// Package takeover is everything about switching from temporal-worker-controller, which the code calls the incumbent.
// This package is the controller's part. Its subpackages are also used by commands.
package takeover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

const (
	checkInterval = 3 * time.Second
	// leaderChangeTime is how long the incumbent may take to elect its next leader after its Lease has expired.
	leaderChangeTime = 15 * time.Second
)

// LeaderLock returns the incumbent's own Lease, so that only one of the two controllers leads. We hold it under a name
// that another Rollcall can tell from the incumbent's.
func LeaderLock(config *rest.Config, pod client.ObjectKey) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 5 * time.Second // One request that hangs must not use up the time for renewing the Lease.
	leases, err := coordination.NewForConfig(config)
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: pod.Namespace, Name: incumbent.LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: incumbent.OurHolder + pod.Name + "_" + string(uuid.NewUUID())},
	}, err
}

// Guard keeps us out of the namespaces that the incumbent serves. The shared Lease does that only if the incumbent runs
// in our own namespace, and we run with leader election.
type Guard struct {
	// FindLeaders returns the incumbent's running leaders.
	FindLeaders func(context.Context) ([]incumbent.Leader, error)
	// OwnNamespace is where this controller runs.
	OwnNamespace string

	mu      sync.Mutex
	leaders map[client.ObjectKey]seenLeader
	// err is why no check has succeeded yet. It stays nil after the first success.
	err error

	blocked controller.PerObject[blockedObject]
}

type seenLeader struct {
	incumbent.Leader
	at time.Time
}

type blockedObject struct {
	since  time.Time
	warned bool
}

// Check looks for the incumbent. After an error, the last result stays. Call it once before the reconcilers start.
func (g *Guard) Check(ctx context.Context) {
	leaders, err := g.FindLeaders(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaders == nil {
		g.err = err
		if err == nil {
			g.leaders = map[client.ObjectKey]seenLeader{}
		}
	}
	if err != nil {
		return
	}
	// An incumbent in our own namespace cannot come back, because we hold its Lease.
	maps.DeleteFunc(g.leaders, func(pod client.ObjectKey, seen seenLeader) bool {
		return pod.Namespace == g.OwnNamespace || time.Since(seen.at) > leaderChangeTime
	})
	for _, leader := range leaders {
		g.leaders[leader.Pod] = seenLeader{leader, time.Now()}
	}
}

// Start implements manager.Runnable. It repeats the check while this process leads.
func (g *Guard) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, g.Check, checkInterval)
	return nil
}

// servedBy returns a pod of the incumbent that serves any of these namespaces, or "" if there is none. With no
// namespaces, it considers all. It returns an error if no check has succeeded yet.
func (g *Guard) servedBy(namespaces ...string) (pod string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for key, leader := range g.leaders {
		if leader.Serves(namespaces...) && (pod == "" || key.String() < pod) {
			pod = key.String()
		}
	}
	return pod, g.err
}

// Blocks reports whether we must stay out of a namespace.
func (g *Guard) Blocks(namespace string) bool {
	pod, err := g.servedBy(namespace)
	return pod != "" || err != nil
}

// Wrap returns a reconciler that requeues each request while its namespace is blocked.
func (g *Guard) Wrap(next reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if g.Blocks(request.Namespace) {
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
		return next.Reconcile(ctx, request)
	})
}

// WrapWithWarning is Wrap for WorkerDeployments. It also records one Warning event on a blocked object, once it is
// clear that the incumbent is not just shutting down. It writes no status, because the incumbent does that.
func (g *Guard) WrapWithWarning(c kube.Client) controller.Middleware {
	return func(next reconcile.Reconciler) reconcile.Reconciler {
		guarded := g.Wrap(next)
		return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			if pod, _ := g.servedBy(request.Namespace); pod != "" {
				g.warnOnce(ctx, c, request.NamespacedName, pod)
			} else {
				g.blocked.Delete(request.NamespacedName)
			}
			return guarded.Reconcile(ctx, request)
		})
	}
}

func (g *Guard) warnOnce(ctx context.Context, c kube.Client, key client.ObjectKey, pod string) {
	blocked := g.blocked.Get(key)
	blocked.since = cmp.Or(blocked.since, time.Now())
	if blocked.warned || time.Since(blocked.since) < 2*checkInterval {
		return
	}
	if object := c.CachedWorkerDeployment(ctx, key); object != nil {
		blocked.warned = true
		message := fmt.Sprintf("Rollcall leaves this object alone, because %s serves its namespace, as the pod %.300q. "+
			"Stop that, or give each controller its own namespaces.", incumbent.Name, pod)
		c.RecordEvents(ctx, object, report.Event{Warning: true, Reason: v1alpha1.ReasonIncumbentRunning, Message: message})
	}
}

// Available returns an input for the controller's own status. With no namespaces, it considers all.
func (g *Guard) Available(namespaces []string) metav1.Condition {
	const conditionType, reason = "Takeover" + operatorstatus.Available, "IncumbentRunning"
	switch pod, err := g.servedBy(namespaces...); {
	case err != nil:
		return conditions.False(conditionType, reason, fmt.Sprintf(
			"Leases cannot be listed, so nothing is served: %s may be running. See config/rbac/cluster.yaml. %v.",
			incumbent.Name, kube.Classify(err)))
	case pod != "":
		return conditions.False(conditionType, reason, fmt.Sprintf(
			"%s runs as the pod %s, so the namespaces that it serves are left alone. "+
				"Stop it, or give each controller its own namespaces.", incumbent.Name, pod))
	}
	return conditions.True(conditionType, conditions.ReasonAsExpected, "")
}
