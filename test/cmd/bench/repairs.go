package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/test/intercept"
)

// repairs times a large move, and the answer to a query to a stopped version.
func repairs(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	const workflows = 2000
	// A move gets half of the budget, and needs two calls for each workflow. It makes a few more to list them, and to
	// look for a busy one.
	allowed := float64(temporal.DefaultBudget) / 2 / 2
	took, calls, throttled := r.moveIdle(workflows)
	b.figure("Moving 2,000 idle workflows takes", "", took.Seconds(), 1.15*workflows/allowed, "s")
	b.figure("Calls a second during that move", "", float64(calls)/took.Seconds(), float64(temporal.DefaultBudget), "")
	b.figure("Throttled calls during that move", "", float64(throttled), 0, "")
	b.figure("A caller who retries a query to a stopped version is answered after", "never", r.queryStopped().Seconds(),
		45, "s")
}

func (r *testbed) moveIdle(workflows int) (took time.Duration, calls, throttled int64) {
	const name = "waiting"
	r.settle(manifest(name, "v1"))
	from := r.seen(name).Status.CurrentVersion.BuildID
	each(workflows, func(int) error {
		options := sdk.StartWorkflowOptions{TaskQueue: name}
		_, err := r.sdk().ExecuteWorkflow(r.ctx, options, "Order", argument{"awaitApproval": true})
		return err
	})
	r.untilPinned(name, from, workflows)
	r.settle(manifest(name, "v2"))

	var refused atomic.Int64
	defer r.proxy.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		reply, err := forward()
		if call.FromController && status.Code(err) == codes.ResourceExhausted {
			refused.Add(1)
		}
		return reply, err
	})()
	began, before := time.Now(), r.calls.Load()
	must(r.Rollcall(r.ctx, "", "move", name, "--namespace", namespace, "--from", from, "--unchecked", "--yes"))
	took, calls = time.Since(began), r.calls.Load()-before
	r.untilPinned(name, r.seen(name).Status.CurrentVersion.BuildID, workflows)
	return took, calls, refused.Load()
}

func (r *testbed) untilPinned(name, build string, workflows int) {
	query := fmt.Sprintf("ExecutionStatus = 'Running' AND %s = '%s/%s:%s'",
		temporal.VersionAttribute, namespace, name, build)
	r.until(fmt.Sprint(workflows, " workflows on ", build), time.Second, func() bool {
		count := must(r.sdk().CountWorkflow(r.ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query}))
		return count.GetCount() == int64(workflows)
	})
}

// queryStopped returns how long a caller waits, who gives each attempt 5 s.
func (r *testbed) queryStopped() time.Duration {
	const name = "queried"
	release := func(tag string) {
		object := manifest(name, tag)
		object.Spec.Sunset = v1alpha1.Sunset{ScaledownDelay: "1m", WakeOnQuery: true}
		r.settle(object)
	}
	release("v1")
	old := state.BuildID(r.seen(name).Status.CurrentVersion.BuildID)
	run := must(r.sdk().ExecuteWorkflow(r.ctx, sdk.StartWorkflowOptions{TaskQueue: name}, "Order", argument{}))
	check(run.Get(r.ctx, nil))
	release("v2")
	r.until("the old version to stop", 100*time.Millisecond, func() bool {
		return state.ListedVersions(r.seen(name).Status)[old].EligibleForDeletion
	})
	return r.until("an answer", time.Millisecond, func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
		defer cancel()
		_, err := r.sdk().QueryWorkflow(ctx, run.GetID(), "", sdk.QueryTypeStackTrace)
		return err == nil
	})
}
