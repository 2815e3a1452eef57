package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/signals/workflows"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/test/model"
)

// contractBackend is the real Temporal server or the model, with the operations that only workers and
// applications perform.
type contractBackend struct {
	dial        func(credentials.Endpoint) (temporal.Conn, error)
	startWorker func(build string) (kill func())
	// open starts a workflow that is pinned to a build. The workflow stays open until finish is called.
	open func(build string) (finish func())
}

// TestModelOfTemporalKeepsTheServersContract runs one script against the real server and against the model,
// through the controller's own client. The results must be equal.
func TestModelOfTemporalKeepsTheServersContract(t *testing.T) {
	regular.parallel(t)
	w := &world{T: t, ctx: t.Context(), cluster: local, namespace: "contract"}
	address := must(secondTemporal())(t)
	w.direct = w.dial(address)
	defer w.direct.Close()
	f := &fixture{w, w.key("orders")}
	served := f.runContract(address, contractBackend{
		dial: temporal.Dial,
		startWorker: func(build string) func() {
			worker := must(local.Run("contract-"+build, []string{
				"TEMPORAL_ADDRESS=" + address, "HOME=" + local.Dir, "TASK_QUEUES=" + w.queue("orders"), "HEARTBEAT_INTERVAL=2s",
				"TEMPORAL_DEPLOYMENT_NAME=" + f.temporalName(), "TEMPORAL_WORKER_BUILD_ID=" + build,
			}, local.Programs.Worker))(t)
			return func() { worker.Stop(0) }
		},
		open: func(build string) func() { run := f.pin(build); return func() { f.approve(run) } },
	})

	server := &model.Temporal{
		Timings: model.Timings{LongPoll: time.Second, PollerTTL: 5 * time.Second, DrainageCheck: time.Second},
	}
	version := func(build string) model.Version {
		return model.Version{Namespace: "default", Deployment: f.temporalName(), Build: build}
	}
	modelled := f.runContract(address, contractBackend{
		dial: func(credentials.Endpoint) (temporal.Conn, error) { return server, nil },
		startWorker: func(build string) func() {
			return server.StartWorker(version(build), w.queue("orders"), "worker", true).Kill
		},
		open: func(build string) func() {
			workflow := server.Start(version(build), "order", w.queue("orders"))
			return func() { workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED }
		},
	})
	if t.Log(strings.Join(served, "")); cmp.Diff(served, modelled) != "" {
		t.Errorf("the server (-) and the model (+) differ:\n%s", cmp.Diff(served, modelled))
	}
}

// contractQueries are visibility queries. OURS is replaced by a condition that matches exactly one open
// workflow.
var contractQueries = []string{
	"OURS", "OURS AND ExecutionStatus = 'Completed'", "OURS AND ExecutionStatus NOT IN ('Completed', 'Failed')",
	"OURS GROUP BY ExecutionStatus",
	`OURS AND WorkflowType NOT IN ('it\'s', 'a"b')`, "OURS AND (TaskQueue IS NULL OR StartTime >= '2020-01-01T00:00:00Z')",
	"OURS AND Colour = 'red'", "OURS AND ExecutionStatus = 'Finished'",
	"OURS AND StartTime > 'yesterday'", "OURS GROUP BY WorkflowType",
	"OURS AND", "OURS AND TaskQueue IN ()", "OURS AND TaskQueue = 'it's'",
	"OURS AND TaskQueue = orders", "OURS AND WorkflowType = 'a\x00b'",
}

// runContract runs the script, and returns how the client interpreted each reply. On both backends, it waits
// for the changes that take effect asynchronously.
func (f *fixture) runContract(address string, p contractBackend) (script []string) {
	pool := temporal.NewPool(p.dial, 100, prometheus.NewRegistry())
	ctx := f.ctx
	queue := state.Queue{Name: f.queue("orders"), Type: state.Workflow}
	defer pool.Release("test")
	us := temporal.Deployment{
		Client: must(pool.Client("test", credentials.Endpoint{HostPort: address}))(f), Namespace: "default",
		Name: f.temporalName(), Identity: "us", Priority: temporal.Urgent,
	}
	them := us
	them.Identity = "them"
	note := func(what string, seen ...any) { script = append(script, what+": "+fmt.Sprintln(seen...)) }
	result := func(_ []byte, fault *state.Error) any {
		if fault == nil {
			return "done"
		}
		return fault.Kind
	}
	describe := func(what string) (token []byte) {
		routing, versions := us.Describe(ctx)
		r := routing.Value
		note(what, routing.Presence, r.Current, r.Ramping, r.Share, r.Manager, len(versions),
			versions["v1"].EverRouted, versions["v2"].EverRouted)
		return r.Token
	}
	becomes := func(build state.BuildID, want string) {
		f.eventually(string(build)+" to be "+want, func() bool {
			_, versions := us.Describe(ctx)
			return string(versions[build].Status) == want
		})
	}

	describe("before any worker")
	killV1, killV2 := p.startWorker("v1"), p.startWorker("v2")
	defer killV2()
	for _, build := range []state.BuildID{"v1", "v2"} {
		f.eventually("both queues", func() bool { return len(us.DescribeVersion(ctx, build).Value.Queues) == 2 })
		becomes(build, "Inactive")
	}
	f.eventually("both to poll", func() bool { return len(us.DescribeQueue(ctx, queue, false).Value.LastPoll) == 2 })
	note("Nexus pollers",
		len(us.DescribeQueue(ctx, state.Queue{Name: queue.Name, Type: state.Nexus}, false).Value.LastPoll))
	stale := describe("registered")
	note("claim", result(us.ClaimManager(ctx, stale)))
	note("a stale token", result(us.Route(ctx, state.Route{Build: "v1", Share: state.All}, stale)))
	note("not the manager", result(them.Route(ctx, state.Route{Build: "v1", Share: state.All}, nil)))
	note("an unknown build", result(us.Route(ctx, state.Route{Build: "v9", Share: state.All}, nil)))
	note("promote", result(us.Route(ctx, state.Route{Build: "v1", Share: state.All}, describe("claimed"))))
	note("ramp the current", result(us.Route(ctx, state.Route{Build: "v1", Share: 10}, nil)))
	note("stamp", result(nil, us.SetMetadata(ctx, "v1", "test")), us.DescribeVersion(ctx, "v1").Value.HasMetadata)

	gate := plan.StartGate{
		Subject: plan.Subject{Build: "v2"}, Queue: queue.Name, WorkflowType: "SmokeTest", Retry: 1,
		Input: state.GateInput{Data: []byte(`{"awaitApproval": true}`), Encoding: "json/plain", Definition: "first"},
	}
	note("no gate yet", us.DescribeGate(ctx, "test-contract", queue.Name).Presence)
	runID, fault := us.StartGate(ctx, "test-contract", gate)
	_, again := us.StartGate(ctx, "test-contract", gate)
	note("gate", result(nil, fault), result(nil, again),
		result(nil, us.EndGate(ctx, state.Execution{WorkflowID: "test-contract", RunID: runID})))
	run := us.DescribeGate(ctx, "test-contract", queue.Name).Value
	note("ended gate", run.Status, run.EndedByUs, run.Definition, run.Retry, run.RunID == runID)

	window := analysis.Window{Share: 10}
	window.Since.Time = time.Now()
	finish := p.open("v1")
	note("ramp", result(us.Route(ctx, state.Route{Build: "v2", Share: 10}, nil)))
	query := analysis.Query{
		Window: window, Target: "v2", Current: "v1", Queues: []string{queue.Name},
		Policy: analysis.Policy{MinSample: 1, Ceiling: 1},
	}
	measurement, failure := signals.Measure(ctx, workflows.Signal.New(), us, query)
	note("measurement", measurement.Counts, failure == nil)
	conn := must(p.dial(credentials.Endpoint{HostPort: address}))(f)
	defer conn.Close()
	for _, query := range contractQueries {
		query = strings.ReplaceAll(query, "OURS", "TemporalWorkerDeploymentVersion = '"+f.temporalName()+":v1'")
		var reply workflowservice.CountWorkflowExecutionsResponse
		err := conn.Invoke(ctx, workflowservice.WorkflowService_CountWorkflowExecutions_FullMethodName,
			&workflowservice.CountWorkflowExecutionsRequest{Namespace: "default", Query: query}, &reply)
		note(fmt.Sprintf("%q", query), serviceerror.ToStatus(err).Code(), reply.GetCount())
	}
	note("promote the ramping", result(us.Route(ctx, state.Route{Build: "v2", Share: state.All}, describe("ramping"))))
	becomes("v1", "Draining")
	pinned := us.Pinned(ctx, temporal.PinnedQuery{
		Builds: []state.BuildID{"v1", "v2"}, GateID: func(state.BuildID, string) string { return "test-contract" },
	})
	note("pinned", pinned["v1"].Value.Any, pinned["v2"].Value.Any, us.CountPinned(ctx, "v1").Value)
	note("delete the draining", result(nil, us.DeleteVersion(ctx, "v1")))

	// Use the largest number of versions that one shared query can name.
	retired := []state.BuildID{"v1"}
	for i := range 499 {
		retired = append(retired, state.BuildID(fmt.Sprint("long-gone-", i)))
	}
	shared, _ := us.Join(retired, 300*time.Millisecond)
	note("shared pinned", shared.Pinned(ctx, "v1").Presence, shared.Pinned(ctx, "long-gone-7").Presence)
	f.eventually("the shared lists", func() bool {
		listing, _ := shared.Listing(ctx)
		return listing.Routing.Current == "v2" && listing.Newest != "" &&
			!shared.Polls(ctx)[temporal.Poller{Build: "v2", Queue: queue}].IsZero()
	})

	finish()
	becomes("v1", "Drained")
	note("delete under pollers", result(nil, us.DeleteVersion(ctx, "v1")), result(nil, us.Delete(ctx)))
	killV1()
	f.eventually("the record to be deletable", func() bool { return us.DeleteVersion(ctx, "v1") == nil })
	note("delete again", result(nil, us.DeleteVersion(ctx, "v1")))
	describe("at the end")
	return script
}
