package controller

import (
	"context"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/rollout"
)

// tellFormerOwners has each of our objects from which a version has just taken a queue read its queues again.
// An object at rest would otherwise find out only at its next full check.
func (p *pass) tellFormerOwners(ctx context.Context, v *rollout.Version) {
	for _, q := range v.Queues() {
		namespace, name, _ := strings.Cut(p.snapshot.Queues[q].Value.RoutedTo, "/")
		key := client.ObjectKey{Namespace: namespace, Name: name}
		if name != "" && p.enqueue != nil && p.cached.Get(ctx, key, &Stored{}, client.UnsafeDisableDeepCopy) == nil {
			p.queueLosses.Store(key, time.Now().Add(rollout.PropagationTime))
			p.enqueue(key, rollout.PropagationTime)
		}
	}
}

// takeQueueLoss reports whether it is time to read the object's queues again.
func (r *reconciler) takeQueueLoss(key client.ObjectKey) bool {
	due, found := r.queueLosses.Load(key)
	if !found {
		return false
	}
	if wait := time.Until(due.(time.Time)); wait > 0 {
		r.enqueue(key, wait) // The work queue keeps only the earliest of an object's delays.
		return false
	}
	return r.queueLosses.CompareAndDelete(key, due)
}
