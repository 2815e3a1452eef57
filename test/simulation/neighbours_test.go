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

// TestNeighboursChangeNothing checks promise 8. A seed must make exactly the same writes at exactly the same
// times, whether or not the controller reconciles broken tenants concurrently.
func TestNeighboursChangeNothing(t *testing.T) {
	for seed := range uint64(20) {
		var alone, withNeighbours []string
		synctest.Test(t, func(*testing.T) { alone = newWorld(seed).simulate().transcript })
		synctest.Test(t, func(t *testing.T) {
			w, done := newWorld(seed), make(chan struct{})
			var neighbours sync.WaitGroup
			for namespace, breakTenant := range badNeighbours {
				neighbour := newTenant(namespace, seed)
				breakTenant(neighbour)
				neighbours.Go(func() { neighbour.runBeside(t, w, done) })
			}
			withNeighbours = w.simulate().transcript
			close(done)
			neighbours.Wait()
		})
		if !slices.Equal(alone, withNeighbours) {
			t.Fatalf("seed %d runs differently beside broken tenants (+):\n%s", seed, cmp.Diff(alone, withNeighbours))
		}
	}
}

func (w *world) runBeside(t *testing.T, other *world, done <-chan struct{}) {
	for {
		w.catchUp(len(w.pending))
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
