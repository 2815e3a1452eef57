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
			for w.heartbeats = seed%2 == 0; w.shareFrom > 1; {
				w.restart()
			}
			reason := func() string { return meta.FindStatusCondition(w.object().Status.Conditions, "Ready").Reason }
			for time.Since(w.began) < 2*time.Minute {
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
			// Heartbeats that stop make the check urgent at once. Without any, it becomes so by waiting.
			limit := freshness + 30*time.Second
			if w.heartbeats {
				limit = freshness + 3*time.Second
			}
			for lastPoll := w.temporal.LastPoll(version(w.specified)); reason() != "NoActivePollers"; w.turn(0) {
				if time.Since(lastPoll) > limit {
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
