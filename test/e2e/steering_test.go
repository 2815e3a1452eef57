package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// gitOps applies a manifest as a GitOps tool does. It keeps all changes, so that it can apply the same manifest
// again after a restart of the controller.
type gitOps struct {
	*fixture
	changes []change
}

func (w *world) underGitOps(changes ...change) *gitOps {
	g := &gitOps{fixture: &fixture{w, w.key("orders")}}
	g.sync(changes...)
	return g
}

func (g *gitOps) sync(changes ...change) (build string) {
	g.Helper()
	g.changes = append(g.changes, changes...)
	object := g.manifest("orders", g.changes...)
	object.APIVersion, object.Kind = "temporal.io/v1alpha1", "WorkerDeployment"
	g.kubectl(string(must(yaml.Marshal(object))(g)), "apply",
		"--server-side", "--force-conflicts", "--field-manager=gitops", "-f", "-")
	return g.await().TargetVersion.BuildID
}

// expectSteering runs a steering command, and checks its event and its effect. The effect must survive a
// restart of the controller and another apply of the manifest, without a second event.
func (g *gitOps) expectSteering(command string, event v1alpha1.Reason, effect ...predicate) {
	g.Helper()
	before := len(g.events(event))
	g.expectCLI(0, command)
	g.await(effect...)
	g.expectEvents(event, before+1)
	g.restartController()
	g.sync()
	g.stays(effect...)
	g.expectEvents(event, before+1)
}

func TestPauseResumeAndPromote(t *testing.T) {
	w := newWorld(t, alone)
	g := w.underGitOps(steps("1h", 10, 20, 50))
	g.await(ready)
	w.expectCLI(1, "pause orders", "is current, so there is no rollout")
	g.expectEvents(v1alpha1.ReasonRequestRefused, 1)
	v2 := g.sync(image("v2"))
	g.await(ramping(10))
	w.expectCLI(1, "resume orders", "is not paused")

	g.expectSteering("promote orders"+w.user("get,patch"), v1alpha1.ReasonPromoted,
		ramping(20), notReady(v1alpha1.ReasonRamping))
	paused := is(v1alpha1.ConditionProgressing, "False", v1alpha1.ReasonPaused)
	g.expectSteering("pause orders", v1alpha1.ReasonPaused, ramping(20), paused, notReady(v1alpha1.ReasonPaused))
	// The current ramp percentage is no longer one of the steps, so only the pause keeps the ramp there. The
	// progress deadline does not run during a pause.
	g.sync(steps("1h", 30, 50), deadline(1))
	w.throughout(3*time.Second, "the pause", func() bool { return g.status().shows(ramping(20), paused) })
	g.sync(deadline(600))
	g.expectSteering("resume orders", v1alpha1.ReasonResumed, ramping(30))
	g.expectSteering("promote orders --full", v1alpha1.ReasonPromoted, ready)
	var lines []string
	for _, answer := range g.status().History[0].Steering {
		lines = append(lines, string(answer.Verb))
	}
	equal(t, "history", strings.Join(lines, " "), "promote pause resume promote")

	// The annotations of the earlier requests are still there, and an abort of v2 arrives late. None of them
	// applies to v3.
	g.sync(image("v3"))
	g.await(ramping(30))
	w.kubectl("", "annotate", "--overwrite", "wd/orders", "rollcall.dev/abort="+v2)
	g.expectEvents(v1alpha1.ReasonRequestRefused, 3)
	g.stays(ramping(30), notReady(v1alpha1.ReasonRamping))
}

func TestAbortAndRetry(t *testing.T) {
	w := newWorld(t, alone)
	g := w.underGitOps(steps("1h", 10), gate(""))
	v1 := g.await(ready).TargetVersion.BuildID
	w.expectCLI(1, "retry orders", "no rollout to retry")
	v2 := g.sync(image("v2"))
	firstRun := g.await(ramping(10)).TargetVersion.TestWorkflows[0].RunID
	g.expectSteering("abort orders", v1alpha1.ReasonAbortRequested, aborted, available, podsOf(v2, 1))
	equal(t, "routing", g.current()+g.rampingBuild(), v1)
	equal(t, "history", g.status().History[0].Outcome, v1alpha1.RolloutAborted)
	w.expectCLI(1, "promote orders", "rollcall retry")

	g.expectSteering("retry orders", v1alpha1.ReasonRetried, ramping(10))
	if g.status().TargetVersion.TestWorkflows[0].RunID == firstRun {
		t.Error("the gate did not run again")
	}

	// An annotation set with kubectl also aborts, even if no controller runs at that moment.
	w.killController()
	w.kubectl("", "annotate", "--overwrite", "wd/orders", "rollcall.dev/abort="+v2)
	w.startController()
	g.await(aborted)
	g.sync(image("v3-gatefails"))
	g.await(stalled(v1alpha1.ReasonGateWorkflowFailed))
	starts := w.counting("StartWorkflowExecution")
	g.expectSteering("retry orders", v1alpha1.ReasonRetried, stalled(v1alpha1.ReasonGateWorkflowFailed))
	equal(t, "runs of a failing gate for one retry", starts.Load(), 1)

	// An aborted build stays aborted when a GitOps tool reverts it and then applies it again.
	g.sync(image("v1"))
	g.await(ready)
	g.sync(image("v2"))
	g.stays(aborted)
	equal(t, "the ramping version", g.rampingBuild(), "")
}

func TestRollbackSkipsABuildThatWasRolledBackFrom(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	v2 := f.release(image("v2"))
	v3 := f.release(image("v3"))
	w.expectCLI(0, "rollback orders")
	s := f.await(aborted, versionIs(v2, v1alpha1.VersionCurrent))
	equal(t, "history", s.History[1].BuildID+" "+string(s.History[1].Outcome), v3+" RolledBack")
	w.expectCLI(0, "why orders", "Revert the spec to "+v2)
	f.release(image("v2"))

	w.expectCLI(0, "rollback orders", v1+" takes over")
	f.await(aborted, versionIs(v1, v1alpha1.VersionCurrent))
	f.release(image("v1"))
	w.expectCLI(1, "rollback orders", "--to")
}

func TestAnalysisAndAbortStillWorkWithAnInvalidSpecInMidRamp(t *testing.T) {
	w := newWorld(t, alone)
	f, _ := w.running(steps("1h", 50), analysed(v1alpha1.Analysis{}))
	// The typed client cannot read the object while it has this quantity.
	const path = `"path": "/spec/template/spec/containers/0/resources"`
	for _, c := range []struct {
		tag     string
		end     func()
		outcome predicate
	}{
		{"v2", func() { w.expectCLI(0, "abort orders") }, aborted},
		{"v3-ordersfail", func() { f.traffic(order{}) }, withdrawn},
	} {
		f.write(image(c.tag))
		f.await(ramping(50), notReady(v1alpha1.ReasonRamping))
		w.kubectl("", "patch", "wd/orders", "--type=json",
			"--patch", `[{"op": "add", `+path+`, "value": {"limits": {"cpu": "1e1.5"}}}]`)
		w.kubectl("", "wait", "--for=condition=Stalled", "wd/orders")
		c.end()
		w.eventually("the ramp of "+c.tag+" to end", func() bool { return f.rampingBuild() == "" })
		w.kubectl("", "patch", "wd/orders", "--type=json", "--patch", `[{"op": "remove", `+path+`}]`)
		f.await(c.outcome)
	}
}

func TestRollbackScalesUpTheOlderVersionFirst(t *testing.T) {
	w := newWorld(t, alone)
	g := w.underGitOps(sunset("0s", "1h"))
	v1 := g.await(ready).TargetVersion.BuildID
	w.expectCLI(1, "rollback orders", "no other version")
	v2 := g.sync(image("v2"))
	g.await(ready)
	v3 := g.sync(image("v3"))
	g.await(ready, podsOf(v1, 0), podsOf(v2, 0))
	w.expectCLI(1, "rollback orders --to v0", `no version "v0"`)

	g.expectSteering("rollback orders", v1alpha1.ReasonRollbackRequested, aborted,
		versionIs(v2, v1alpha1.VersionCurrent), available)
	equal(t, "a new workflow runs on", g.result(g.start("orders", order{})), v2)
	record := g.status().History[0]
	equal(t, "history", fmt.Sprint(record.BuildID, " ", record.Outcome, " ", record.Rollback, len(record.Steering)),
		v2+" Completed true 1")
	g.expectSteering("rollback orders --to "+v1, v1alpha1.ReasonRollbackRequested,
		aborted, versionIs(v1, v1alpha1.VersionCurrent))
	g.expectSteering("retry orders", v1alpha1.ReasonRetried, ready, versionIs(v3, v1alpha1.VersionCurrent))

	w.expectCLI(0, "rollback orders")
	g.await(aborted, versionIs(v1, v1alpha1.VersionCurrent))
	g.sync(image("v1"))
	g.await(ready)
}

func TestPromoteMakesAManualRolloutLive(t *testing.T) {
	w := newWorld(t, alone)
	g := w.underGitOps(strategy(v1alpha1.StrategyManual))
	g.await(notReady(v1alpha1.ReasonWaitingForPromotion))
	g.expectSteering("promote orders", v1alpha1.ReasonPromoted, ready)
	g.sync(image("v2"))
	g.await(notReady(v1alpha1.ReasonWaitingForPromotion))
	g.stays(notReady(v1alpha1.ReasonWaitingForPromotion))
	equal(t, "manager", g.status().ManagerIdentity, "")
}
