//go:build interop

package e2e

import (
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// awkwardText has characters with a meaning in SQL, in a pattern or in a search query. It is ASCII, because the Go SDK
// puts a workflow's ID into a header.
const awkwardText = `'s 100%_ (a OR '1'='1') *:/ $1 --`

func analysedStep(s *spec) {
	steps("1h", 50)(s)
	s.Rollout.Analysis = &v1alpha1.Analysis{IgnoreWorkflowTypes: []string{"Prüfung" + awkwardText}}
}

func signalSays(name, part string) predicate {
	return predicate{"the signal " + name + " to say " + part, func(s status) bool {
		return strings.Contains(s.signal(name).Message, part)
	}}
}

func gatedRollout(w *world) {
	f, v1 := w.running(gate(""), sunset("0s", "1s"))
	pinned := f.start("orders", order{AwaitApproval: true})
	f.awaitPinnedCount(v1, 1)
	f.write(image("v2-gatefails"))
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), messageHas("wrong total"), available)
	f.write(image("v3"), steps("30s", 25))
	v3 := f.await(ramping(25)).TargetVersion.BuildID
	f.await(ready, versionIs(v1, v1alpha1.VersionDraining), podsOf(v1, 1))
	equal(w, "a new workflow ends on", f.result(f.start("orders", order{})), v3)
	equal(w, "the pinned workflow ends on", f.approve(pinned), v1)
	f.await(ready, gone(v1))
}

func (f *fixture) awaitPinnedCount(build string, count int) {
	f.Helper()
	f.eventually("workflows on "+build, func() bool { return len(must(f.pinnedTo(f.temporalName(), build))(f)) == count })
}

func rollback(w *world) {
	f, v1 := w.running()
	f.release(image("v2"))
	f.write(image("v1"), steps("1h", 10))
	equal(w, "a revert of the spec is a rollback", f.await(ready).History[0].Rollback, true)
	f.release(image("v3"), strategy(v1alpha1.StrategyAllAtOnce))
	w.expectCLI(0, "rollback orders")
	f.await(aborted, versionIs(v1, v1alpha1.VersionCurrent))
	equal(w, "a new workflow ends on", f.result(f.start("orders", order{})), v1)
}

func deadPollers(w *world) {
	f, v1 := w.running()
	heal := disconnectWorkers(w.temporal)
	f.await(noPollers, podsOf(v1, 1), messageHas("has ready pods"))
	heal()
	f.await(ready)
}

// badRelease ramps a version up after a first one that is good. Both have passed a gate.
func (w *world) badRelease(tag string, changes ...change) (f *fixture, good string) {
	w.Helper()
	f, good = w.running(append([]change{analysedStep, gate("")}, changes...)...)
	f.write(image(tag))
	f.await(ramping(50))
	return f, good
}

func failingWorkflows(w *world) {
	f, _ := w.badRelease("v2-ordersfail", func(s *spec) { s.Rollout.Steps[0].Gate = s.Rollout.Gate })
	f.trickle("order", order{}, withdrawn)
	s := f.awaitWithdrawal()
	w.contains(f.expectVerdict(s, "workflows").Error, "no such country")
	equal(w, "bad workflows of the current version", s.analysis().Current.Bad, 0)
}

func failingFirstTask(w *world) {
	f, good := w.badRelease("v2-orderspanic")
	f.trickle("order", order{}, withdrawn)
	cause := f.expectVerdict(f.awaitWithdrawal(), "workflows")
	w.contains(cause.Error, "the tax table is")
	equal(w, "a stuck workflow then ends on", f.result(f.direct.GetWorkflow(w.ctx, cause.WorkflowID, "")), good)
}

func failingActivity(w *world) {
	f, _ := w.badRelease("v2-activitiesfail", func(s *spec) { s.Rollout.Gate = nil })
	f.trickle("order", order{}, withdrawn)
	cause := f.expectVerdict(f.awaitWithdrawal(), "activities")
	w.contains(cause.ActivityType+": "+cause.Error, "Pack: the warehouse does not answer")
}

func brokenReplay(w *world) {
	f, _ := w.running(analysedStep)
	ids := f.batch("open", 30, "Subscription", subscription{})
	f.awaitEvent(ids, enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED, time.Time{})
	f.write(image("v2-replaybreaks"))
	s := f.awaitWithdrawal()
	equal(w, "the workflow type", f.expectVerdict(s, "replays").WorkflowType, "Subscription")
	w.contains(s.message(), "TMPRL1100")
	f.awaitEvent(ids, enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, time.Now())
}

func failingActivityWorker(w *world) {
	packer, orders, request := w.packer()
	packer.write(image("v2-activitiesonly"), env("PACKING_ERROR", "out of boxes"))
	packer.await(ramping(50))
	orders.traffic(request)
	packer.expectVerdict(packer.awaitWithdrawal(), "activityTasks")
}

func slowWorkflows(w *world) {
	f, _ := w.badRelease("v2-slow", func(s *spec) { s.Rollout.Analysis.MaxDurationIncreasePercentage = new(int32(100)) })
	f.batch("timed", 60, "Order", order{PackingSeconds: 10})
	f.expectVerdict(f.awaitWithdrawal(), "duration")
}

func moveStuckWorkflows(w *world) {
	f, ids, bad, fixed := w.afterBadRelease(8, order{}, "v2")
	f.await(openOn(bad, 8, 8))
	w.expectCLI(0, "move orders --yes --stuck --type Order --from "+bad, "Moved 8 workflows")
	f.expectResults(ids, fixed)
	f.await(ready, podsOf(bad, 0))
}
