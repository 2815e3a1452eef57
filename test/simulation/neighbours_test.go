package simulation

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/test/model"
)

// badNeighbours are other tenants of the same controller.
var badNeighbours = map[string]func(*world){
	"hangs": func(w *world) {
		w.temporalFault = func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return status.FromContextError(ctx.Err()).Err()
		}
	},
	"throttled":   func(w *world) { w.temporalFault = func(context.Context, string) error { return model.ErrThrottled } },
	"down":        func(w *world) { w.temporalDown = true },
	"undecodable": (*world).breakSpec,
}

// TestNeighboursChangeNothing is promise 8. Beside tenants that are broken, whose passes run at the same time,
// a seed must make the very same writes at the very same times.
func TestNeighboursChangeNothing(t *testing.T) {
	for seed := range uint64(20) {
		var alone, crowded []string
		synctest.Test(t, func(*testing.T) { alone = newWorld(seed).simulate().transcript })
		synctest.Test(t, func(t *testing.T) {
			w, done := newWorld(seed), make(chan struct{})
			var neighbours sync.WaitGroup
			for namespace, harm := range badNeighbours {
				neighbour := newTenant(namespace, seed)
				harm(neighbour)
				neighbours.Go(func() { neighbour.runBeside(t, w, done) })
			}
			crowded = w.simulate().transcript
			close(done)
			neighbours.Wait()
		})
		if !slices.Equal(alone, crowded) {
			t.Fatalf("seed %d runs otherwise beside broken tenants (+):\n%s", seed, cmp.Diff(alone, crowded))
		}
	}
}

func (w *world) runBeside(t *testing.T, other *world, done <-chan struct{}) {
	for {
		w.catchUp(len(w.news))
		result, err := other.running.Load().workers.Reconcile(w.ctx, w.request())
		if err != nil {
			t.Errorf("%s: %v", w.namespace, err)
		}
		select {
		case <-time.After(result.RequeueAfter):
		case <-done:
			if w.reason() == "RolloutComplete" || w.reason() == "" {
				t.Errorf("%s is not reported as broken", w.namespace)
			}
			return
		}
	}
}
