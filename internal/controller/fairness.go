package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// There are many workers because a reconcile mostly waits. One tenant's objects may all wait for servers that never
// answer, so a namespace may use only a part of the workers.
const workers, workersPerNamespace = 256, 64

// LimitPerNamespace requeues a request while its namespace already uses its share of the workers.
func LimitPerNamespace(next reconcile.Reconciler) reconcile.Reconciler {
	var mu sync.Mutex
	running := map[string]int{}
	add := func(namespace string, delta int) int {
		mu.Lock()
		defer mu.Unlock()
		running[namespace] += delta
		if running[namespace] == 0 {
			delete(running, namespace)
		}
		return running[namespace]
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		defer add(request.Namespace, -1)
		if add(request.Namespace, 1) > workersPerNamespace {
			return reconcile.Result{RequeueAfter: wait.Jitter(500*time.Millisecond, 2)}, nil
		}
		return next.Reconcile(ctx, request)
	})
}
