package simulation

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/internal/temporal"
)

func TestOthersRolloutsDoNotHideDeadPollers(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed)
			reason := func() string { return meta.FindStatusCondition(w.object().Status.Conditions, "Ready").Reason }
			for range 30 {
				w.turn(0)
			}
			if reason() != "RolloutComplete" {
				t.Fatalf("seed %d begins with %s", seed, reason())
			}
			client, err := w.pool.Client("others", temporal.Endpoint{HostPort: name + ":7233"})
			if err != nil {
				t.Fatal(err)
			}
			others := temporal.Deployment{Client: client, Namespace: "default", Name: "others", Priority: temporal.Urgent}
			idle := temporal.Deployment{Client: client, Namespace: "default", Priority: temporal.Idle}

			for _, worker := range w.workers {
				worker.Kill()
			}
			for died := time.Now(); reason() != "NoActivePollers"; w.turn(0) {
				if time.Since(died) > freshness+30*time.Second {
					t.Fatalf("seed %d still says %s:\n%s", seed, reason(), strings.Join(w.transcript, "\n"))
				}
				for idle.HasRoom() {
					others.Describe(w.ctx)
				}
				others.Describe(w.ctx)
			}
		})
	}
}
