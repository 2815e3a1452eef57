package e2e

import (
	"fmt"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// These tests release a good version while something else goes wrong. Each step stays open until the status shows
// that the analysis has measured the trouble.

func ignoring(activityTypes ...string) change {
	return func(s *spec) { s.Health = &v1alpha1.Health{IgnoreActivityTypes: activityTypes} }
}

// counted holds once a signal has checked at least total workflows or tasks on the target, and found at least bad.
func counted(signal string, total, bad int64) predicate {
	return predicate{fmt.Sprintf("%d bad of %d in the signal %s", bad, total, signal), func(s status) bool {
		counts := s.signal(signal).Target
		return counts.Total >= total && counts.Bad >= bad
	}}
}

// failedOnCurrent holds once the analysis has read of so many failed activity tasks in the current version's
// heartbeats. The target's counts do not show such an outage, because they have only failures in place of successes.
func failedOnCurrent(count int64) predicate {
	return predicate{fmt.Sprintf("%d failed activity tasks on the current version", count), func(s status) bool {
		return s.signal("activityTasks").Current.Bad >= count
	}}
}

func (f *fixture) awaitFailedActivityTasks(build string, count int32) {
	f.Helper()
	f.eventually(fmt.Sprintf("%d failed activity tasks in the heartbeats of %s", count, build), func() bool {
		return f.heartbeat(build).GetActivityTaskSlotsInfo().GetTotalFailedTasks() >= count
	})
}

// awaitUnlessWithdrawn is await, except that it fails at once if the target is withdrawn.
func (f *fixture) awaitUnlessWithdrawn(states ...predicate) status {
	f.Helper()
	s := f.await(predicate{names(states), func(s status) bool { return s.shows(withdrawn) || s.shows(states...) }})
	if s.shows(withdrawn) {
		f.Fatalf("a good release was withdrawn: %s", s.message())
	}
	return s
}

// expectPromotionAfter waits until the step of 50% has shown each of the states. Then it shortens the step, which must
// end in a promotion.
func (f *fixture) expectPromotionAfter(states ...predicate) {
	f.Helper()
	for _, state := range states {
		f.awaitUnlessWithdrawn(ramping(50), state)
	}
	f.write(steps("30s", 50))
	f.awaitUnlessWithdrawn(ready)
	f.write(steps("1h", 50))
}

func TestAnalysisPromotesAGoodVersionDuringADatabaseOutage(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(frequentHeartbeats, steps("1h", 50), analysed(v1alpha1.Analysis{}))
	f.awaitResults(f.batch("before", 30, "Order", order{}))
	f.write(image("v2"))
	f.await(ramping(50))
	f.trickle("outage", order{DatabaseDown: true}, counted("activities", 12, 12))
	f.expectPromotionAfter(failedOnCurrent(30))
}

func TestAnalysisPromotesAGoodVersionWithAPoisonedOrderAndOldStuckWorkflows(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(frequentHeartbeats, steps("1h", 50), analysed(v1alpha1.Analysis{}))
	stuck := f.batch("stuck", 30, "Subscription", subscription{Corrupt: true})
	f.awaitEvent(stuck, enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED, time.Time{})
	v2 := f.edit(image("v2"))
	f.await(ramping(50))
	must(f.direct.ExecuteWorkflow(f.ctx, sdk.StartWorkflowOptions{
		TaskQueue: w.queue("orders"),
		VersioningOverride: &sdk.PinnedVersioningOverride{
			Version: worker.WorkerDeploymentVersion{DeploymentName: f.temporalName(), BuildID: v2},
		},
	}, "Order", order{Poisoned: true}))(t)
	f.trickle("good", order{}, counted("activities", 12, 0))
	f.awaitFailedActivityTasks(v2, 30)
	f.batch("more", 50, "Order", order{})
	f.expectPromotionAfter(counted("activityTasks", 30, 0),
		predicate{"ten old stuck workflows that are routed to the target", func(status) bool {
			return f.routedTo(v2, stuck) >= 10
		}})
}

// routedTo counts the workflows that Temporal is trying to move to a version.
func (f *fixture) routedTo(build string, ids []string) (count int) {
	for _, id := range ids {
		transition := f.workflowInfo(id).GetVersioningInfo().GetVersionTransition()
		if transition.GetDeploymentVersion().GetBuildId() == build {
			count++
		}
	}
	return count
}

func TestAnalysisPromotesAVersionWhoseActivityPollsByFailingAsBefore(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(frequentHeartbeats, steps("1h", 50), analysed(v1alpha1.Analysis{}))
	f.write(image("v2"))
	f.await(ramping(50))
	ids := f.trickle("polling", order{StockChecks: 12}, counted("activities", 12, 12))
	// The shorter step starts a new sample, in which some workflows have ended. Only their histories show the failures.
	f.expectPromotionAfter(failedOnCurrent(100))
	f.awaitResults(ids[:1])
	d, execution := f.temporalReader(), &commonpb.WorkflowExecution{WorkflowId: ids[0]}
	equal(t, "past failures of CheckStock", must(d.PastActivityFailures(f.ctx, execution, "CheckStock"))(t), 11)
	equal(t, "past failures of Pack", must(d.PastActivityFailures(f.ctx, execution, "Pack"))(t), 0)
}

func TestAnalysisPromotesANewActivityThatPollsByFailingOnlyIfItIsIgnored(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(frequentHeartbeats, steps("1h", 50), analysed(v1alpha1.Analysis{}))
	f.write(image("v2-checksstock"))
	f.await(ramping(50))
	ids := f.trickle("counted", order{}, withdrawn)
	f.expectVerdict(f.awaitWithdrawal(), "activities", "activityTasks")
	f.terminate(ids)

	f.write(image("v3-checksstock"), ignoring("CheckStock"))
	f.await(ramping(50))
	f.awaitResults(f.trickle("ignored", order{}, counted("activities", 12, 0)))
	f.expectPromotionAfter(counted("workflows", 12, 0))
}

func TestAnalysisPromotesAGoodWorkerThatRunsOnlyActivities(t *testing.T) {
	w := newWorld(t, longRunning.option)
	packer, orders, request := w.packer()
	outage, poisoned := request, request
	outage.DatabaseDown, poisoned.Poisoned = true, true

	packer.write(image("v2-activitiesonly"))
	packer.await(ramping(50))
	ids := orders.batch("outage", 80, "Order", outage)
	packer.awaitUnlessWithdrawn(failedOnCurrent(100))
	orders.terminate(ids)
	orders.batch("recovered", 80, "Order", request)
	packer.expectPromotionAfter(counted("activityTasks", 30, 0))

	v3 := packer.edit(image("v3-activitiesonly"))
	packer.await(ramping(50))
	orders.batch("poisoned", 1, "Order", poisoned) // The ramp routes this ID to the target.
	packer.awaitFailedActivityTasks(v3, 30)
	orders.batch("good", 80, "Order", request)
	packer.expectPromotionAfter(counted("activityTasks", 30, 0))
}
