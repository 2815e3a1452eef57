package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
)

// argument is the JSON argument of a workflow of the sample worker.
type argument = map[string]any

// ramps times releases with an analysis, under five workflows a second. The times come from Temporal's clock.
func ramps(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	b.figure("A step of 30 s, with the controller killed in its middle", "",
		r.goodStep("killed", nil, func() { r.sleep(15 * time.Second); r.start() }), 31, "s")
	b.figure("A step of 30 s, while both versions fail alike", "",
		r.goodStep("outage", argument{"declined": true}, func() {}), 31, "s")

	b.figure("A release whose workflows fail is withdrawn after", "never",
		r.badStep("failing", "v2-ordersfail", nil, v1alpha1.Analysis{}), 20, "s")
	b.figure("The same for one that panics on its first task", "never",
		r.badStep("panicking", "v2-orderspanic", nil, v1alpha1.Analysis{}), 60, "s")
	b.figure("The same for one whose activity fails on every attempt", "never",
		r.badStep("retrying", "v2-activitiesfail", nil, v1alpha1.Analysis{}), 30, "s")
	b.figure("The same for one whose workflows take eight times as long", "never",
		r.badStep("slow", "v2-slow", argument{"packingSeconds": 1},
			v1alpha1.Analysis{MaxDurationIncreasePercentage: new(int32(100))}), 60, "s")
	b.figure("The same for a worker that runs only activities, and fails them", "never", r.failingPacker(), 150, "s")
	for _, wakeUp := range []string{"timers", "signals"} {
		withdrawn, recovered := r.brokenReplay(wakeUp)
		b.figure("The same for one that breaks the replay of workflows with "+wakeUp, "never", withdrawn, 60, "s")
		b.info("From then until all those workflows have recovered", recovered, "s")
	}

	b.figure("An AllAtOnce release whose workflows fail is rolled back after", "never",
		r.badPromotion("promoted-failing", "v2-ordersfail"), 45, "s")
	b.figure("The same for one whose activity fails on every attempt", "never",
		r.badPromotion("promoted-retrying", "v2-activitiesfail"), 45, "s")
}

// goodStep returns how long a step of 30 s lasts.
func (r *testbed) goodStep(name string, order argument, meanwhile func()) float64 {
	r.settle(manifest(name, "v1"))
	defer r.traffic(name, order)()
	began := r.beginStep(manifest(name, "v2"), "30s", v1alpha1.Analysis{})
	meanwhile()
	return r.routedWhen(name, "RolloutComplete").Sub(began).Seconds()
}

// badStep returns how long a bad release keeps its share.
func (r *testbed) badStep(name, tag string, order argument, analysis v1alpha1.Analysis) float64 {
	r.settle(manifest(name, "v1"))
	defer r.traffic(name, order)()
	began := r.beginStep(manifest(name, tag), "1h", analysis)
	return r.routedWhen(name, "AnalysisFailed").Sub(began).Seconds()
}

// failingPacker is badStep for a worker that runs only the activities of another deployment's workflows.
func (r *testbed) failingPacker() float64 {
	r.release(manifest("flows", "v1"))
	r.settle(manifest("packer", "v1-activitiesonly"))
	defer r.traffic("flows", argument{"packingQueue": "packer"})()
	broken := manifest("packer", "v2-activitiesonly", corev1.EnvVar{Name: "PACKING_ERROR", Value: "out of boxes"})
	began := r.beginStep(broken, "1h", v1alpha1.Analysis{})
	return r.routedWhen("packer", "AnalysisFailed").Sub(began).Seconds()
}

// brokenReplay is badStep for a release that cannot replay 40 open auto-upgrade workflows. Timers or signals give each
// of them a task every 5 s. It also returns how long the workflows need to recover after the withdrawal.
func (r *testbed) brokenReplay(name string) (withdrawn, recovered float64) {
	const open, interval = 40, 5 * time.Second
	r.settle(manifest(name, "v1"))
	// Temporal routes by a hash of the workflow ID. With fixed IDs, the target gets the same workflows in every run.
	id := func(i int) string { return fmt.Sprint("subscription-", i%open) }
	for i := range open {
		options := sdk.StartWorkflowOptions{ID: id(i), TaskQueue: name}
		must(r.sdk().ExecuteWorkflow(r.ctx, options, "Subscription", argument{"awaitSignals": name == "signals"}))
		r.sleep(interval / open)
	}
	defer each(open, func(i int) error { return r.sdk().TerminateWorkflow(r.ctx, id(i), "", "measured") })
	if name == "signals" {
		defer r.every(interval/open, func(ctx context.Context, i int) {
			_ = r.sdk().SignalWorkflow(ctx, id(i), "", "renew", nil) // The next signal makes up for a lost one.
		})()
	}
	defer r.traffic(name, nil)()
	began := r.beginStep(manifest(name, "v2-replaybreaks"), "1h", v1alpha1.Analysis{})
	ended := r.routedWhen(name, "AnalysisFailed")
	last := ended
	for i := range open {
		r.until(id(i)+" to recover", time.Second, func() bool {
			completed := r.firstTaskAfter(id(i), ended)
			last = state.Later(last, completed)
			return !completed.IsZero()
		})
	}
	return ended.Sub(began).Seconds(), last.Sub(ended).Seconds()
}

// firstTaskAfter returns when a workflow first completed a workflow task after since. It is zero if none has completed.
func (r *testbed) firstTaskAfter(id string, since time.Time) time.Time {
	for events := r.sdk().GetWorkflowHistory(r.ctx, id, "", false, 0); events.HasNext(); {
		event := must(events.Next())
		if at := event.GetEventTime().AsTime(); event.GetWorkflowTaskCompletedEventAttributes() != nil && at.After(since) {
			return at
		}
	}
	return time.Time{}
}

// badPromotion returns how long a bad AllAtOnce release stays current.
func (r *testbed) badPromotion(name, tag string) float64 {
	r.settle(manifest(name, "v1"))
	defer r.traffic(name, nil)()
	r.sleep(20 * time.Second) // The previous version's results from this time are the baseline.
	object := manifest(name, tag)
	object.Spec.Rollout.Analysis = &v1alpha1.Analysis{AfterPromotion: "10m"}
	check(r.patchSpec(object))
	began := r.routedWhen(name, "Verifying")
	return r.routedWhen(name, "AnalysisFailed").Sub(began).Seconds()
}

// beginStep releases an object with one step of 25%, and returns when that step began.
func (r *testbed) beginStep(
	object *v1alpha1.WorkerDeployment, length v1alpha1.Duration, analysis v1alpha1.Analysis,
) time.Time {
	object.Spec.Rollout = v1alpha1.Rollout{
		Strategy: v1alpha1.StrategyProgressive, Analysis: &analysis,
		Steps: []v1alpha1.Step{{RampPercentage: 25, PauseDuration: length}},
	}
	check(r.patchSpec(object))
	r.untilMessage(object.Name, "step 1")
	return r.routing(object.Name).GetRampingVersionChangedTime().AsTime()
}

// routedWhen waits until the Ready condition has the reason, and returns when the routing last changed.
func (r *testbed) routedWhen(name, reason string) time.Time {
	r.until(name+" to be "+reason, 100*time.Millisecond, func() bool { return shows(r.seen(name), reason) })
	routing := r.routing(name)
	return state.Later(routing.GetRampingVersionChangedTime().AsTime(), routing.GetCurrentVersionChangedTime().AsTime())
}

func (r *testbed) routing(name string) *deploymentpb.RoutingConfig {
	request := &workflowservice.DescribeWorkerDeploymentRequest{
		Namespace: "default", DeploymentName: namespace + "/" + name,
	}
	reply := must(r.sdk().WorkflowService().DescribeWorkerDeployment(r.ctx, request))
	return reply.GetWorkerDeploymentInfo().GetRoutingConfig()
}

// traffic starts five workflows a second.
func (r *testbed) traffic(queue string, order argument) (stop func()) {
	return r.every(200*time.Millisecond, func(ctx context.Context, _ int) {
		// The error is ignored, because a failed start only means less traffic.
		_, _ = r.sdk().ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{TaskQueue: queue}, "Order", order)
	})
}

// every calls do with 0, 1, 2 and so on. A slow call does not delay the next one.
func (r *testbed) every(interval time.Duration, do func(context.Context, int)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var calls sync.WaitGroup
	calls.Go(func() {
		tick := time.Tick(interval)
		for i := 0; ctx.Err() == nil; i++ {
			calls.Go(func() { do(ctx, i) })
			<-tick
		}
	})
	return func() { cancel(); calls.Wait() }
}
