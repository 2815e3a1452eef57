package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// There are many workers because a pass mostly waits. One tenant's objects may all wait for servers that
// never answer, and must leave room for the rest.
const workers, workersPerNamespace = 256, 64

// limitPerNamespace puts a request off while its namespace has its share of the workers.
func limitPerNamespace(next reconcile.Reconciler) reconcile.Reconciler {
	var mu sync.Mutex
	running := map[string]int{}
	add := func(namespace string, delta int) int {
		mu.Lock()
		defer mu.Unlock()
		if running[namespace] += delta; running[namespace] == 0 {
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
