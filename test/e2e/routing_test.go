package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

func TestSpecGoesBackToTheCurrentVersionInMidRamp(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(steps("1h", 25))
	v2 := f.edit(image("v2"))
	f.await(ramping(25))

	f.write(image("v1"), gate(`{"fail": "a gate must not delay this"}`))
	s := f.await(ready)
	equal(t, "ramping", f.rampingBuild(), "")
	equal(t, "current", f.current(), v1)
	equal(t, "history", s.History[0].BuildID+" "+string(s.History[0].Outcome), v2+" Superseded")
	equal(t, "warnings", strings.Join(f.warnings(), " "), "")
}

func TestThirdVersionArrivesInMidRamp(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(steps("1h", 25))
	f.edit(image("v2"))
	f.await(ramping(25))

	v3 := f.edit(image("v3"), gate(`{"awaitApproval": true}`))
	f.await(messageHas("is running"))
	equal(t, "ramping while the gate runs", f.rampingBuild(), "")
	w.check(w.direct.SignalWorkflow(w.ctx, f.gateID(v3), "", "approve", nil))
	f.await(ramping(25))
	equal(t, "routing", f.current()+" "+f.rampingBuild(), v1+" "+v3)
}

func TestRollbackSkipsGateAndStepsButNotOnTheWayForwardAgain(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	f.release(image("v2"))

	f.write(image("v1"), steps("1h", 10), gate(""))
	s := f.await(ready)
	equal(t, "current", f.current(), v1)
	equal(t, "recorded as a rollback", s.History[0].Rollback, true)
	f.expectEvents(v1alpha1.ReasonGateWorkflowStarted, 0)
	f.expectEvents(v1alpha1.ReasonRolloutComplete, 3)

	f.write(image("v2"))
	f.await(ramping(10))
	f.expectEvents(v1alpha1.ReasonGateWorkflowPassed, 1)
}

func TestRollbackFromAVersionThatAddedAQueueThatIsNowBusy(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	f.release(image("v2"), w.queues("orders", "refunds"))
	f.await(predicate{"both queues", func(s status) bool { return len(s.CurrentVersion.TaskQueues) == 2 }})
	f.result(f.start("refunds", order{}))

	f.write(image("v1"), w.queues("orders"))
	w.contains(f.await(ready).message(), w.queue("refunds"))
	equal(t, "current", f.current(), v1)
	f.start("refunds", order{})
	w.contains(f.await(degraded(v1alpha1.ReasonTaskQueueStranded)).problem(v1alpha1.ReasonTaskQueueStranded),
		w.queue("refunds"))
}

// The check of promise 1 fails this test if traffic moves because Temporal still lists a poller that has died.
func TestRollbackToAVersionThatWasJustScaledToZero(t *testing.T) {
	w := newWorld(t, productionTimings)
	f, v1 := w.running(env("START_DELAY", "4s"), sunset("0s", "1h"))
	f.release(image("v2"))
	w.eventually("the pods of v1 to stop", func() bool { return len(f.pods(v1)) == 0 })

	f.write(image("v1"))
	f.await(messageHas("has ready pods, but no worker of it polls"))
	f.await(ready)
	equal(t, "current", f.current(), v1)
}

func TestWorkerRegistersItsQueuesSecondsApart(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(w.queues("orders", "refunds", "returns"))
	all := predicate{"three queues", func(s status) bool { return len(s.CurrentVersion.TaskQueues) == 3 }}
	f.await(all)
	since := f.statusCount()

	f.write(image("v2"), env("QUEUE_DELAY", "3s"))
	f.await(messageHas(w.queue("returns")), notReady(v1alpha1.ReasonWaitingForPollers))
	f.await(ready)
	f.always(since, all)
}

func TestReleaseDropsAQueueThatSomebodyStillUses(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(w.queues("orders", "refunds"), sunset("0s", "1h"))
	f.await(predicate{"both queues", func(s status) bool { return len(s.CurrentVersion.TaskQueues) == 2 }})
	f.write(image("v2"), w.queues("orders"))
	w.contains(f.await(ready).message(), w.queue("refunds"))
	f.stays(notDegraded)

	f.start("refunds", order{})
	w.contains(f.await(degraded(v1alpha1.ReasonTaskQueueStranded), ready).problem(v1alpha1.ReasonTaskQueueStranded),
		w.queue("refunds"))
	f.release(image("v3"), w.queues("orders", "refunds"))
	// The version can become current before it has registered the queue that it takes up again.
	f.await(notDegraded, predicate{"no queue is missing", func(s status) bool {
		return !strings.Contains(s.message(), "does not poll")
	}})
	f.expectEvents(v1alpha1.ReasonTaskQueueStranded, 1)
}

func TestReleaseClaimsAnotherDeploymentsQueue(t *testing.T) {
	w := newWorld(t)
	orders, _ := w.running()
	copied := w.apply("copied", w.queues("orders"))
	s := copied.await(notReady(v1alpha1.ReasonTaskQueueConflict),
		is(v1alpha1.ConditionProgressing, "True", v1alpha1.ReasonTaskQueueConflict))
	w.contains(s.message(), w.queue("orders"), orders.temporalName())
	copied.stays(notReady(v1alpha1.ReasonTaskQueueConflict))

	copied.promoteByHand(s.TargetVersion.BuildID)
	copied.await(ready)
	w.contains(orders.await(degraded(v1alpha1.ReasonTaskQueueLost)).problem(v1alpha1.ReasonTaskQueueLost),
		copied.temporalName())
}

func TestAutoscaledTargetIsSizedOnceAndThenLeftToTheAutoscaler(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(autoscaled, steps("1h", 50), sunset("0s", "1h"))
	f.scale(v1, 4)
	f.await(podsOf(v1, 4))

	v2 := f.edit(image("v2"))
	f.await(ramping(50), podsOf(v2, 2), podsOf(v1, 4))
	f.scale(v2, 1)
	f.await(podsOf(v2, 1))
	f.stays(podsOf(v2, 1), podsOf(v1, 4))
	f.scale(v1, 3)

	f.release(strategy(v1alpha1.StrategyAllAtOnce))
	f.await(podsOf(v2, 3), podsOf(v1, 0))
	f.scale(v2, 2)
	f.await(podsOf(v2, 2))

	f.release(image("v1"))
	f.await(podsOf(v1, 2))
	f.scale(v1, 0)
	f.await(is(v1alpha1.ConditionAvailable, "True", v1alpha1.ReasonScaledToZero))
	f.stays(podsOf(v1, 0), ready)
}

func TestGateOnAVersionWithOnlyActivityQueues(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", image("v1-activitiesonly"), gate(""))
	w.contains(f.await(stalled(v1alpha1.ReasonInvalidSpec)).message(), "spec.rollout.gate", "needs a workflow queue")
	equal(t, "current", f.current(), "")
}

func TestBuildReturnsAfterWeEndedItsGate(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	v2 := f.edit(image("v2"), gate(`{"awaitApproval": true}`))
	first := f.await(messageHas("is running")).TargetVersion.TestWorkflows[0].RunID

	f.write(image("v1"))
	w.eventually("the gate to be ended", func() bool {
		return f.workflowStatus(f.gateID(v2)) == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED
	})
	f.await(podsOf(v2, 0))

	f.write(image("v2"))
	if again := f.await(messageHas("is running")).TargetVersion.TestWorkflows[0].RunID; again == first {
		t.Error("the gate did not run again")
	}
	w.check(w.direct.SignalWorkflow(w.ctx, f.gateID(v2), "", "approve", nil))
	f.await(ready)
	equal(t, "warnings", strings.Join(f.warnings(), " "), "")
}

func TestUnreachableAPIServerMayHideThatTheRolloutWasCalledOff(t *testing.T) {
	w := newWorld(t, alone)
	f, v1 := w.running()
	v2 := f.edit(image("v2"), gate(`{"awaitApproval": true}`))
	f.await(messageHas("is running"))

	w.promises.expectErrors = true
	w.api.WatchDelay.Store(int64(time.Hour))
	var tries atomic.Int32
	heal := w.api.Use(func(intercept.Request, func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		tries.Add(1)
		return intercept.ErrorResponse(http.StatusServiceUnavailable, "unreachable")
	})
	f.write(image("v1"))
	w.check(w.direct.SignalWorkflow(w.ctx, f.gateID(v2), "", "approve", nil))
	w.eventually("the gate to pass", func() bool {
		return f.workflowStatus(f.gateID(v2)) == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	})
	w.eventually("the controller to try the API server", func() bool { return tries.Load() > 3 })
	equal(t, "current", f.current(), v1)

	heal()
	w.api.WatchDelay.Store(0)
	f.await(ready)
	equal(t, "current", f.current(), v1)
}

func TestGatePassedAndItsWorkflowLeftRetention(t *testing.T) {
	w := newWorld(t)
	starts := w.counting("StartWorkflowExecution")
	f := w.apply("orders", gate(""), strategy(v1alpha1.StrategyManual))
	v1 := f.await(messageHas("rollcall promote")).TargetVersion.BuildID
	must(w.direct.WorkflowService().DeleteWorkflowExecution(w.ctx, deleteWorkflow(f.gateID(v1))))(t)
	// The server deletes the workflow asynchronously, so the proxy also hides it immediately.
	w.failing(errWorkflowNotFound, "DescribeWorkflowExecution")

	w.restartController()
	f.release(strategy(v1alpha1.StrategyAllAtOnce))
	equal(t, "gates started", starts.Load(), 1)
}

func TestRepliesFromTemporalAreLostAndTheTokenGoesStale(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 10, 50), gate(""))
	var tried sync.Map
	w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if !call.FromController ||
			(call.Method != "SetWorkerDeploymentRampingVersion" && call.Method != "StartWorkflowExecution") {
			return forward()
		}
		if request, ok := call.Request.(*workflowservice.SetWorkerDeploymentRampingVersionRequest); ok {
			if _, before := tried.LoadOrStore("stale", true); !before {
				// Somebody else's write changes the token.
				_, err := f.handle().SetManagerIdentity(w.ctx, sdk.WorkerDeploymentSetManagerIdentityOptions{
					ManagerIdentity: request.GetIdentity(),
				})
				if _, refused := forward(); err != nil || refused == nil {
					t.Errorf("the token did not go stale: %v", err)
				} else {
					return nil, refused
				}
			}
		}
		if _, err := forward(); err != nil {
			return nil, err
		}
		return nil, errUnavailable
	})

	v2 := f.edit(image("v2"))
	f.await(ramping(10))
	f.stays(ramping(10))
	equal(t, "ramping", f.rampingBuild(), v2)
	f.expectEvents(v1alpha1.ReasonRampChanged, 1)
	f.expectEvents(v1alpha1.ReasonGateWorkflowStarted, 2)
	f.expectEvents(v1alpha1.ReasonGateWorkflowPassed, 2)
	equal(t, "warnings", strings.Join(f.warnings(), " "), "")
}

func TestPersonTakesTheManagerIdentity(t *testing.T) {
	w := newWorld(t, flags("--manager-identity=pinned/identity"))
	f, v1 := w.running(sunset("0s", "1h"))
	f.setManager("a-person")
	f.await(degraded(v1alpha1.ReasonManagedElsewhere), ready)

	v2 := f.edit(image("v2"))
	s := f.await(stalled(v1alpha1.ReasonManagedElsewhere), podsOf(v2, 1))
	w.contains(s.message(), `"a-person"`, `"pinned/identity"`, "make "+v2+" current",
		"manager-identity unset --deployment-name "+f.temporalName())
	f.stays(podsOf(v1, 1), versionIs(v1, v1alpha1.VersionCurrent))

	f.setManager("")
	equal(t, "manager", f.await(ready, notDegraded).ManagerIdentity, "pinned/identity")
}

func TestWriteThatKeepsFailingShowsInTheStatus(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	_, heal := w.failing(errUnavailable, "SetWorkerDeploymentCurrentVersion", "UpdateWorkerDeploymentVersionMetadata")
	f.write(image("v2"))
	s := f.await(notReady(v1alpha1.ReasonPlanExecutionFailed), degraded(v1alpha1.ReasonVersionPromotionFailed))
	w.contains(s.message(), "the network is down")
	w.contains(w.kubectl("", "describe", "wd", "orders"), "VersionPromotionFailed")

	w.failing(errUnavailable, "UpdateWorkerDeploymentVersionMetadata")
	heal()
	f.await(ready, degraded(v1alpha1.ReasonMetadataUpdateFailed))
	f.expectEvents(v1alpha1.ReasonVersionPromotionFailed, 1)
}
