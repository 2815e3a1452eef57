package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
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

	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

const (
	rivalInterval = 3 * time.Second
	// rivalHandover is how long a rival whose Lease has lapsed may take to elect its next leader.
	rivalHandover = 15 * time.Second
)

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
	// home is our own namespace, and namespaces are those that we serve; none means all.
	home       string
	namespaces []string

	mu       sync.Mutex
	sighted  map[client.ObjectKey]sighting
	answered bool
	// fault is why the last look got no answer.
	fault error
}

type sighting struct {
	incumbent.Leader
	at time.Time
}

// look keeps the last answer if it gets none.
func (r *rivals) look(ctx context.Context) {
	leaders, err := incumbent.Leaders(ctx, r.live)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fault = err; err != nil {
		return
	}
	r.answered = true
	// One in our own namespace cannot come back, since we have its Lease.
	maps.DeleteFunc(r.sighted, func(pod client.ObjectKey, s sighting) bool {
		return pod.Namespace == r.home || time.Since(s.at) > rivalHandover
	})
	for _, leader := range leaders {
		r.sighted[leader.Pod] = sighting{leader, time.Now()}
	}
}

// Start runs on the leader. The first look comes before, with the reconcilers.
func (r *rivals) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, r.look, rivalInterval)
	return nil
}

// bar says why we may not act in these namespaces, or is empty. Nothing acts before the first look.
func (r *rivals) bar(namespaces ...string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.answered && r.fault != nil {
		return fmt.Sprintf("%s may be running, so nothing is served: the Lease %s cannot be listed. See config/rbac/cluster.yaml. %v.", incumbent.Name, incumbent.LeaseName, r.fault)
	}
	for _, pod := range slices.SortedFunc(maps.Keys(r.sighted), func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) }) {
		if r.sighted[pod].Serves(namespaces...) {
			return fmt.Sprintf("%s runs as the pod %s, so the namespaces that it serves are left alone. Stop it, or give each controller its own namespaces.", incumbent.Name, pod)
		}
	}
	return ""
}

// yielding puts each request off while a rival serves its namespace.
func (r *rivals) yielding(next reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if r.bar(request.Namespace) != "" {
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
		return next.Reconcile(ctx, request)
	})
}

func (r *rivals) available() metav1.Condition {
	const conditionType = "Takeover" + operatorstatus.Available
	if why := r.bar(r.namespaces...); why != "" {
		return conditions.False(conditionType, "IncumbentRunning", why)
	}
	return conditions.True(conditionType, conditions.ReasonAsExpected, "")
}
