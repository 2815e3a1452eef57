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
	"github.com/rollcall/rollcall/internal/rollout"
)

// ramps times a step at 25%, under analysis and five workflows a second, by Temporal's clock.
func ramps(b *bench) {
	const step = 30 * time.Second
	r := b.newRig(cluster.Options{})
	defer r.stop()
	r.start()
	routing := func(name string) *deploymentpb.RoutingConfig {
		request := &workflowservice.DescribeWorkerDeploymentRequest{Namespace: "default", DeploymentName: namespace + "/" + name}
		return must(r.sdk().WorkflowService().DescribeWorkerDeployment(r.ctx, request)).GetWorkerDeploymentInfo().GetRoutingConfig()
	}
	// ramp returns how long the ramp lasted, once Ready has a reason.
	ramp := func(name, tag string, declined bool, reason string, meanwhile func()) float64 {
		r.settle(manifest(name, "v1"))
		defer r.traffic(name, declined)()
		object := manifest(name, tag)
		object.Spec.Rollout = v1alpha1.Rollout{
			Strategy: v1alpha1.StrategyProgressive, Steps: []v1alpha1.Step{{RampPercentage: 25, PauseDuration: v1alpha1.Duration(step.String())}}, Analysis: &v1alpha1.Analysis{},
		}
		if reason == "AnalysisFailed" {
			object.Spec.Rollout.Steps[0].PauseDuration = "1h"
		}
		check(r.respecify(object))
		r.untilSaid(name, "step 1")
		began := routing(name).GetRampingVersionChangedTime().AsTime()
		meanwhile()
		r.until(name+" to be "+reason, 100*time.Millisecond, func() bool { return shows(r.seen(name), reason) })
		ended := routing(name)
		return rollout.Later(ended.GetRampingVersionChangedTime().AsTime(), ended.GetCurrentVersionChangedTime().AsTime()).Sub(began).Seconds()
	}
	nothing, kill := func() {}, func() { r.pass(step / 2); r.start() }
	b.figure("A step of 30 s, with the controller killed in its middle", "", ramp("killed", "v2", false, "RolloutComplete", kill), 31, "s")
	b.figure("A step of 30 s, while both versions fail alike", "", ramp("outage", "v2", true, "RolloutComplete", nothing), 31, "s")
	b.figure("A release whose workflows fail is withdrawn after", "never", ramp("failing", "v2-ordersfail", false, "AnalysisFailed", nothing), 20, "s")
	b.figure("The same for one that panics on its first task", "never", ramp("panicking", "v2-orderspanic", false, "AnalysisFailed", nothing), 60, "s")
}

// traffic starts five workflows a second.
func (r *rig) traffic(queue string, declined bool) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var starting sync.WaitGroup
	starting.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			starting.Go(func() {
				// One that cannot be started is only less traffic.
				_, _ = r.sdk().ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{TaskQueue: queue}, "Order", map[string]bool{"declined": declined})
			})
		}
	})
	return func() { cancel(); starting.Wait() }
}
