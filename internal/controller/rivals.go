package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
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
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/report"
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
	finder *incumbent.Finder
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
	leaders, err := r.finder.Leaders(ctx)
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

// bars reports whether we must keep out of a namespace. Nothing acts before the first answer.
func (r *rivals) bars(namespace string) bool {
	pods, fault := r.serving(namespace)
	return len(pods) > 0 || fault != nil
}

// serving returns the rivals that serve any of these namespaces, or why no look has ever told.
func (r *rivals) serving(namespaces ...string) (pods []string, fault error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.answered {
		return nil, r.fault
	}
	for pod, sighting := range r.sighted {
		if sighting.Serves(namespaces...) {
			pods = append(pods, pod.String())
		}
	}
	return pods, nil
}

// yielding puts each request off while a rival serves its namespace, and tells blocked, if that is set.
func (r *rivals) yielding(next reconcile.Reconciler, blocked func(ctx context.Context, key client.ObjectKey, rival string)) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		pods, fault := r.serving(request.Namespace)
		if len(pods) == 0 && fault == nil {
			return next.Reconcile(ctx, request)
		}
		if len(pods) > 0 && blocked != nil {
			blocked(ctx, request.NamespacedName, slices.Min(pods))
		}
		return reconcile.Result{RequeueAfter: time.Second}, nil
	})
}

// reportBlocked gives an object one Warning, once it is clear that the rival is not just handing over. The
// status is the rival's to write.
func (r *reconciler) reportBlocked(ctx context.Context, key client.ObjectKey, rival string) {
	memory, object := r.memories.of(key), &Stored{}
	if memory.blocked.note(true, time.Now()); memory.toldBlocked || time.Since(memory.blocked.since) < 2*rivalInterval || r.cached.Get(ctx, key, object) != nil {
		return
	}
	memory.toldBlocked = true
	r.announce(ctx, object, []report.Event{{Warning: true, Reason: v1alpha1.ReasonIncumbentRunning, Message: fmt.Sprintf(
		"Rollcall leaves this object alone, because %s serves its namespace, as the pod %.300q. Stop that, or give each controller its own namespaces.", incumbent.Name, rival)}})
}

func (r *rivals) available() metav1.Condition {
	const conditionType = "Takeover" + operatorstatus.Available
	switch pods, fault := r.serving(r.namespaces...); {
	case fault != nil:
		return conditions.False(conditionType, "IncumbentRunning", fmt.Sprintf(
			"Leases cannot be listed, so nothing is served: %s may be running. See config/rbac/cluster.yaml. %v.", incumbent.Name, kubernetesFault(fault)))
	case len(pods) > 0:
		return conditions.False(conditionType, "IncumbentRunning", fmt.Sprintf(
			"%s runs as the pod %s, so the namespaces that it serves are left alone. Stop it, or give each controller its own namespaces.", incumbent.Name, slices.Min(pods)))
	}
	return conditions.True(conditionType, conditions.ReasonAsExpected, "")
}
