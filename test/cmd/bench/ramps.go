package main

import (
	"context"
	"sync"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
)

// ramps times a ramp step of 25% with an analysis, under five workflows a second. The times come from
// Temporal's clock.
func ramps(b *bench) {
	const step = 30 * time.Second
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	routing := func(name string) *deploymentpb.RoutingConfig {
		request := &workflowservice.DescribeWorkerDeploymentRequest{
			Namespace: "default", DeploymentName: namespace + "/" + name,
		}
		reply := must(r.sdk().WorkflowService().DescribeWorkerDeployment(r.ctx, request))
		return reply.GetWorkerDeploymentInfo().GetRoutingConfig()
	}
	// ramp starts a ramp, waits until the Ready condition has the reason, and returns how long the ramp lasted.
	ramp := func(name, tag string, declined bool, reason string, meanwhile func()) float64 {
		r.settle(manifest(name, "v1"))
		defer r.traffic(name, declined)()
		object := manifest(name, tag)
		object.Spec.Rollout = v1alpha1.Rollout{
			Strategy: v1alpha1.StrategyProgressive,
			Steps:    []v1alpha1.Step{{RampPercentage: 25, PauseDuration: v1alpha1.Duration(step.String())}},
			Analysis: &v1alpha1.Analysis{},
		}
		if reason == "AnalysisFailed" {
			object.Spec.Rollout.Steps[0].PauseDuration = "1h"
		}
		check(r.patchSpec(object))
		r.untilMessage(name, "step 1")
		began := routing(name).GetRampingVersionChangedTime().AsTime()
		meanwhile()
		r.until(name+" to be "+reason, 100*time.Millisecond, func() bool { return shows(r.seen(name), reason) })
		ended := routing(name)
		end := state.Later(ended.GetRampingVersionChangedTime().AsTime(), ended.GetCurrentVersionChangedTime().AsTime())
		return end.Sub(began).Seconds()
	}
	nothing, kill := func() {}, func() { r.sleep(step / 2); r.start() }
	b.figure("A step of 30 s, with the controller killed in its middle", "",
		ramp("killed", "v2", false, "RolloutComplete", kill), 31, "s")
	b.figure("A step of 30 s, while both versions fail alike", "",
		ramp("outage", "v2", true, "RolloutComplete", nothing), 31, "s")
	b.figure("A release whose workflows fail is withdrawn after", "never",
		ramp("failing", "v2-ordersfail", false, "AnalysisFailed", nothing), 20, "s")
	b.figure("The same for one that panics on its first task", "never",
		ramp("panicking", "v2-orderspanic", false, "AnalysisFailed", nothing), 60, "s")
}

// traffic starts five workflows a second.
func (r *testbed) traffic(queue string, declined bool) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var starting sync.WaitGroup
	starting.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			starting.Go(func() {
				// The error is ignored, because a failed start only means less traffic.
				_, _ = r.sdk().ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{TaskQueue: queue},
					"Order", map[string]bool{"declined": declined})
			})
		}
	})
	return func() { cancel(); starting.Wait() }
}
