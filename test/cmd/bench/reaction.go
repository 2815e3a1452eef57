package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	deploymentpb "go.temporal.io/api/deployment/v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/test/intercept"
)

// reaction measures the time from a worker's first poll to its promotion. It alternates between a minimal
// polling loop as the baseline, a rollout, and a rollout with a gate.
func reaction(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	var firstPolls sync.Map
	r.proxy.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if poll, ok := call.Request.(interface {
			GetDeploymentOptions() *deploymentpb.WorkerDeploymentOptions
		}); ok && strings.HasPrefix(call.Method, "Poll") {
			tag, _, _ := strings.Cut(poll.GetDeploymentOptions().GetBuildId(), "-")
			firstPolls.LoadOrStore(tag, time.Now())
		}
		return forward()
	})
	r.start()
	const rounds = 7
	times := map[string][]time.Duration{}
	for round := range rounds + 1 { // Round 0 creates the first version, and is not measured.
		delay := time.Second + 4*time.Second*time.Duration(round)/rounds
		for _, way := range []string{"loop", "plain", "gated"} {
			tag := fmt.Sprint(way, round)
			object := manifest(way, tag, corev1.EnvVar{Name: "START_DELAY", Value: delay.String()})
			object.Spec.Sunset.ScaledownDelay = "0s"
			if way == "gated" {
				object.Spec.Rollout.Gate = &v1alpha1.Gate{WorkflowType: "SmokeTest"}
			}
			if way == "loop" {
				r.promoteByPolling(tag, delay)
			} else {
				r.release(object)
			}
			if first, _ := firstPolls.Load(tag); round > 0 {
				times[way] = append(times[way], time.Since(first.(time.Time)))
			}
		}
	}
	loop, plain := median(times["loop"]), median(times["plain"])
	b.info("First poll to promotion by a careful loop, median", loop, "s")
	b.figure("First poll to Ready, median", "8.2 s", plain, 1.5*loop, "s")
	b.figure("The same with a gate", "9.1 s", median(times["gated"]), plain+1.5, "s")
}

// promoteByPolling is the baseline. It starts a worker, and describes the deployment, the version and its
// queues every 100 ms. It promotes the version as soon as all queues have a poller.
func (r *testbed) promoteByPolling(tag string, delay time.Duration) {
	build := state.BuildID(tag)
	must(r.Run(tag, []string{
		"HOME=" + r.Dir, "TEMPORAL_ADDRESS=" + r.proxy.Address, "TASK_QUEUES=loop",
		"START_DELAY=" + delay.String(), "GOMAXPROCS=1",
		"TEMPORAL_DEPLOYMENT_NAME=loop", "TEMPORAL_WORKER_BUILD_ID=" + tag,
	}, r.Programs.Worker))
	pool := temporal.NewPool(temporal.Dial, 10000, prometheus.NewRegistry())
	defer pool.Release("loop")
	d := temporal.Deployment{
		Client: must(pool.Client("loop", credentials.Endpoint{HostPort: r.proxy.Address})), Namespace: "default",
		Name: "loop", Identity: "loop", Priority: temporal.Urgent,
	}
	r.until("the loop's promotion", 100*time.Millisecond, func() bool {
		routing, versions := d.Describe(r.ctx)
		if _, registered := versions[build]; !registered {
			return false
		}
		queues := d.DescribeVersion(r.ctx, build).Value.Queues
		notPolled := func(q state.Queue) bool { return d.DescribeQueue(r.ctx, q, false).Value.LastPoll[build].IsZero() }
		if len(queues) < 2 || slices.ContainsFunc(queues, notPolled) {
			return false
		}
		_, fault := d.Route(r.ctx, state.Route{Build: build, Share: state.All}, routing.Value.Token)
		return fault == nil
	})
}
