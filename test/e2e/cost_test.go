package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// writes counts all that the API server's audit log has of this world's controller.
func (w *world) writes() int {
	return strings.Count(string(must(os.ReadFile(local.AuditLog))(w)), `"username":"system:serviceaccount:`+w.namespace+`:rollcall"`)
}

func TestSettledObjectWith21DeprecatedVersionsCostsAlmostNothing(t *testing.T) {
	w := newWorld(t, alone, productionTimings)
	f, _ := w.running(sunset("0s", "24h"))
	for i := 2; i <= 22; i++ {
		f.release(image(fmt.Sprintf("v%d", i)))
	}
	f.await(state{"all 21 to be stopped", func(s status) bool {
		stopped := 0
		for _, v := range s.DeprecatedVersions {
			if v.EligibleForDeletion && v.Status == v1alpha1.VersionDrained {
				stopped++
			}
		}
		return stopped == 21
	}})
	// The last look for queues that a new version may register late is part of its rollout.
	created := f.deployment(f.status().TargetVersion.BuildID).CreationTimestamp
	w.eventually("the rollout's last look", func() bool { return time.Since(created.Time) > 40*time.Second })

	writes, events, log := w.writes(), len(f.events()), w.controllerLog()
	if writes == 0 {
		t.Fatal("the audit log does not show the controller")
	}
	calls, queries := w.counting(), w.counting("ListWorkflowExecutions", "CountWorkflowExecutions")
	looks := w.promises.looksAt(f.temporalName())
	w.throughout(time.Minute, "no write", func() bool { return len(f.events()) == events })
	looks = w.promises.looksAt(f.temporalName()) - looks

	equal(t, "writes in a minute", w.writes()-writes, 0)
	equal(t, "log in a minute", strings.TrimPrefix(w.controllerLog(), log), "")
	t.Logf("%d calls to Temporal in a minute, in %d looks with %d visibility queries", calls.Load(), looks, queries.Load())
	if calls.Load() > 12 || looks < 3 || int(queries.Load()) > looks {
		t.Error("want at most 12 calls, a look every 20 s, and one query a look")
	}
}
