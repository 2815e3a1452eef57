package simulation

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/temporal"
)

func TestRolloutsOfOtherObjectsDoNotHideDeadPollers(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed)
			for w.heartbeats = seed%2 == 0; w.running.Load().shareFrom > 1; {
				w.restart()
			}
			reason := w.reason
			w.run(2 * time.Minute)
			if reason() != "RolloutComplete" {
				t.Fatalf("seed %d begins with %s", seed, reason())
			}
			client, err := w.running.Load().pool.Client("others", credentials.Endpoint{HostPort: "first.shop:7233"})
			if err != nil {
				t.Fatal(err)
			}
			others := temporal.Deployment{Client: client, Namespace: "default", Name: "others", Priority: temporal.Urgent}
			idle := temporal.Deployment{Client: client, Namespace: "default", Priority: temporal.Idle}

			for _, pod := range all[*corev1.Pod](w.live) {
				w.disconnect(pod)
			}
			// When heartbeats stop, the check of the pollers becomes urgent immediately. Without heartbeats, the check
			// becomes urgent only after it has waited for some time.
			limit := freshness + 30*time.Second
			if w.heartbeats {
				limit = freshness + 3*time.Second
			}
			lastPoll := w.temporal.LastPoll(w.versionOf(w.specBuild))
			for ; reason() != "NoActivePollers"; w.step(0) {
				if time.Since(lastPoll) > limit {
					t.Fatalf("seed %d still says %s:\n%s", seed, reason(), strings.Join(w.transcript, "\n"))
				}
				for idle.HasTokens() {
					others.Describe(w.ctx)
				}
				others.Describe(w.ctx)
			}
		})
	}
}
