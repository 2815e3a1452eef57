package e2e

import (
	"context"
	"testing"
	"time"

	sdk "go.temporal.io/sdk/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// withStoppedVersion returns a finished workflow, and its version, whose pods have stopped.
func (w *world) withStoppedVersion(changes ...change) (f *fixture, finished sdk.WorkflowRun, v1 string) {
	w.Helper()
	f, v1 = w.running(append(changes, sunset("0s", "1h"))...)
	finished = f.start("orders", order{})
	f.result(finished)
	f.release(image("v2"))
	f.await(podsOf(v1, 0), predicate{"no pods", func(s status) bool { return s.version(v1).EligibleForDeletion }})
	return f, finished, v1
}

func (f *fixture) answersQuery(run sdk.WorkflowRun) bool {
	ctx, cancel := context.WithTimeout(f.ctx, 3*time.Second)
	defer cancel()
	_, err := f.direct.QueryWorkflow(ctx, run.GetID(), "", sdk.QueryTypeStackTrace)
	return err == nil
}

func TestWakeStartsAStoppedVersionForAWhile(t *testing.T) {
	w := newWorld(t)
	f, finished, v1 := w.withStoppedVersion(replicas(2))
	equal(t, "a stopped version answers", f.answersQuery(finished), false)
	w.expectCLI(1, "wake orders --build v9", "no version")
	w.expectCLI(2, "wake orders --build "+v1+" --for soon", "--for")
	w.expectCLI(0, "wake orders --for 1h -o json --build "+v1, `"accepted": true`)
	equal(t, "the woken version has one pod", f.status().shows(podsOf(v1, 1)), true)
	w.eventually("an answer", func() bool { return f.answersQuery(finished) })
	w.restartController()
	f.stays(ready, podsOf(v1, 1))
	w.expectCLI(0, "wake orders --for 0s --build "+v1)
	f.await(podsOf(v1, 0))
}

func TestQueryWakesAStoppedVersionUntilItIsIdle(t *testing.T) {
	w := newWorld(t, longRunning.option)
	f, finished, v1 := w.withStoppedVersion(func(s *spec) { s.Sunset.WakeOnQuery = true })
	w.eventually("an answer", func() bool { return f.answersQuery(finished) })
	f.expectEvents(v1alpha1.ReasonVersionWoken, 1)
	f.await(ready, podsOf(v1, 0))
}
