package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

func analysed(analysis v1alpha1.Analysis) change {
	return func(s *spec) { s.Rollout.Analysis = &analysis }
}

// traffic starts five workflows a second until it is stopped, or the test ends.
func (f *fixture) traffic(request order) (stop func()) {
	return f.every(200*time.Millisecond, func(ctx context.Context, _ int) {
		// The error is ignored, because a failed start only means less traffic.
		options := sdk.StartWorkflowOptions{TaskQueue: f.queue(f.id.Name), WorkflowExecutionTimeout: 2 * time.Minute}
		_, _ = f.direct.ExecuteWorkflow(ctx, options, "Order", request)
	})
}

// every calls do with 0, 1, 2 and so on, until it is stopped or the test ends. A slow call does not delay the next one.
func (w *world) every(interval time.Duration, do func(context.Context, int)) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	var calls sync.WaitGroup
	calls.Go(func() {
		tick := time.Tick(interval)
		for i := 0; ctx.Err() == nil; i++ {
			calls.Go(func() { do(ctx, i) })
			<-tick
		}
	})
	stop = func() { cancel(); calls.Wait() }
	w.Cleanup(stop)
	return stop
}

func (f *fixture) awaitWithdrawal() status {
	f.Helper()
	s := f.await(withdrawn)
	equal(f, "the ramping version", f.rampingBuild(), "")
	return s
}

func TestAnalysisWithdrawsAVersionWhoseWorkflowsFail(t *testing.T) {
	w := newWorld(t, timingSensitive.option, on(productionTemporal), productionTimings)
	f, v1 := w.running(steps("1h", 25), analysed(v1alpha1.Analysis{}))
	v2 := f.edit(image("v2-ordersfail"))
	stop := f.traffic(order{})
	s := f.awaitWithdrawal()
	stop()
	counts := s.TargetVersion.Analysis
	if counts.Target.Bad < 5 || counts.Current.Bad != 0 || counts.Current.Started == 0 || len(counts.BadWorkflows) != 3 {
		t.Fatalf("the counts are %+v", counts)
	}
	w.contains(s.message(), fmt.Sprintf("%d of its %d workflows", counts.Target.Bad, counts.Target.Started),
		"on "+v1, counts.BadWorkflows[0])
	equal(t, "the status of a listed bad workflow", f.workflowStatus(counts.BadWorkflows[0]),
		enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
	equal(t, "history", s.History[0].Outcome, v1alpha1.RolloutWithdrawn)
	f.expectWhy("temporal workflow show", v2+" was withdrawn", "workflows failed")

	pinned := f.pin(v2)
	f.expectEvents(v1alpha1.ReasonAnalysisFailed, 1)
	w.restartController()
	f.await(predicate{"one pinned workflow", func(s status) bool {
		return ptr.Equal(s.TargetVersion.PinnedWorkflows, new(int64(1)))
	}})
	f.stays(withdrawn, available, podsOf(v2, 1))
	f.expectEvents(v1alpha1.ReasonAnalysisFailed, 1)
	f.await(openOn(v2, 1, 0))
	w.expectCLI(0, "get orders", v2+" has 1 open workflow", "rollcall move orders", "--from "+v2)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v2)

	w.expectCLI(0, "retry orders", "starts again")
	f.await(ramping(25))
	f.stays(ramping(25)) // The failures of the first ramp do not count again.
	f.write(image("v3"), strategy(v1alpha1.StrategyAllAtOnce), func(s *spec) { s.Rollout.Analysis = nil })
	f.await(ready)
}

func TestAnalysisWithdrawsAVersionThatPanicsOnItsFirstTask(t *testing.T) {
	w := newWorld(t, timingSensitive.option, on(productionTemporal), productionTimings)
	f, v1 := w.running(steps("1h", 25), analysed(v1alpha1.Analysis{}))
	f.write(image("v2-orderspanic"))
	f.await(ramping(25))
	// Delayed workflows have no version yet, like the stuck ones. They must not displace the stuck workflows from
	// the sample.
	for range 20 {
		options := sdk.StartWorkflowOptions{TaskQueue: w.queue("orders"), StartDelay: time.Hour}
		must(f.direct.ExecuteWorkflow(w.ctx, options, "Order", order{}))(t)
	}
	stop := f.traffic(order{})
	s := f.awaitWithdrawal()
	stop()
	stuck := w.direct.GetWorkflow(w.ctx, s.TargetVersion.Analysis.BadWorkflows[0], "")
	equal(t, "a stuck workflow then finishes on", f.result(stuck), v1)
}

func TestAnalysisFindsPanicsOnTheWayFromUnversionedWorkers(t *testing.T) {
	w := newWorld(t, on(secondTemporal))
	must(local.Run(w.namespace+"-unversioned", []string{
		"TEMPORAL_ADDRESS=" + w.temporal.Address, "HOME=" + local.Dir, "TASK_QUEUES=" + w.queue("orders"),
	}, local.Programs.Worker))(t)
	f := &fixture{w, w.key("orders")}
	f.result(f.start("orders", order{}))
	w.apply("orders", image("v1-orderspanic"), steps("1h", 50), analysed(v1alpha1.Analysis{}))
	f.await(ramping(50))
	for range 60 {
		f.start("orders", order{})
	}
	counts := f.await(withdrawn).TargetVersion.Analysis
	if counts.Target.Bad <= counts.Current.Bad {
		t.Errorf("the counts are %+v", counts)
	}
}

func TestAnalysisJudgesAnEarlierStepWhoseWorkflowsEndLate(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 80, 90), analysed(v1alpha1.Analysis{MaxFailurePercentage: new(10.0)}))
	f.write(image("v2"))
	f.await(ramping(80))
	for range 30 {
		options := sdk.StartWorkflowOptions{TaskQueue: w.queue("orders"), WorkflowExecutionTimeout: 40 * time.Second}
		must(f.direct.ExecuteWorkflow(w.ctx, options, "Order", order{AwaitApproval: true}))(t)
	}
	w.expectCLI(0, "promote orders")
	f.await(ramping(90))
	f.await(withdrawn, messageHas("At 80%"), messageHas("above the ceiling"))
}

func TestAnalysisPromotesAGoodVersionAlsoWhileBothFail(t *testing.T) {
	w := newWorld(t, timingSensitive.option, on(secondTemporal))
	f, _ := w.running(steps("30s", 25), analysed(v1alpha1.Analysis{}))
	for i, request := range []order{{}, {Declined: true}} {
		since := f.statusCount()
		f.write(image(fmt.Sprint("v", i+2)))
		stop := f.traffic(request)
		f.await(ramping(25))
		began := f.describe().GetRoutingConfig().GetRampingVersionChangedTime().AsTime()
		f.await(ready)
		stop()
		length := f.describe().GetRoutingConfig().GetCurrentVersionChangedTime().AsTime().Sub(began)
		if length < 30*time.Second {
			t.Errorf("a step of 30 s lasted %s", length)
		}
		if !slices.ContainsFunc(f.promises.statusesOf(f.id)[since:], func(s status) bool {
			counts := s.TargetVersion.Analysis
			return counts != nil && counts.Target.Started >= 10 && (counts.Target.Bad > 0) == request.Declined
		}) {
			t.Errorf("no status had the running counts of %+v", request)
		}
	}
}

func TestAnalysisHoldsAStepWithoutDataOrWhileItCannotCount(t *testing.T) {
	w := newWorld(t)
	const hostile = `It's'); DROP --`
	f, _ := w.running(steps("30s", 50), analysed(v1alpha1.Analysis{
		OnNoData: v1alpha1.NoDataHold, MinSample: new(int32(3)), IgnoreWorkflowTypes: []string{"Order", hostile},
	}))
	f.write(image("v2-ordersfail"))
	f.await(ramping(50))
	for range 30 {
		f.start("orders", order{})
	}
	f.await(ramping(50), messageHas("until 3 workflows have started"), notDegraded)

	_, heal := w.failing(grpcstatus.Error(codes.Internal, "the visibility store is down"), "CountWorkflowExecutions")
	f.write(analysed(v1alpha1.Analysis{IgnoreWorkflowTypes: []string{"Order"}}))
	f.await(ramping(50), messageHas("the visibility store is down"))
	heal()
	f.await(ready)
}

func TestAnalysisHoldsAStepForAStuckFirstTaskUpToTheDeadline(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("30s", 90), analysed(v1alpha1.Analysis{}))
	f.write(image("v2-orderspanic"))
	f.await(ramping(90))
	f.awaitReconciles(1)
	for range 6 { // Six workflows are too few for a verdict.
		f.start("orders", order{})
	}
	f.write(deadline(2))
	f.await(ramping(90), stalled(v1alpha1.ReasonProgressDeadlineExceeded),
		messageHas("stuck on their first workflow task"))
}

func TestAnalysisWithdrawsAVersionThatLosesItsWorkers(t *testing.T) {
	w := newWorld(t, longRunning.option)
	f, _ := w.running(steps("1h", 10), analysed(v1alpha1.Analysis{}))
	v2 := f.edit(image("v2"))
	f.await(ramping(10))
	heal := disconnectWorkers(w.temporal)
	f.await(noPollers, messageHas("v1-"), messageHas(v2))
	f.stays(ramping(10)) // Both versions lost their pollers, so the analysis must not blame the new one.
	heal()
	f.await(available, ramping(10))

	w.kubectl("", "set", "image", "deployment/"+f.deployment(v2).Name, "*=example.test/orders:v2-silent")
	f.await(withdrawn, messageHas("lost all its pollers"))

	v3 := f.edit(image("v3"))
	f.await(ramping(10))
	w.kubectl("", "set", "image", "deployment/"+f.deployment(v3).Name, "*=example.test/orders:v3-crashes")
	f.await(withdrawn, messageHas("keep crashing"), messageHas("exits with code 3"))

	object := w.manifest("instant", analysed(v1alpha1.Analysis{}))
	w.contains(fmt.Sprint(local.Client.Create(w.ctx, object)), "spec.rollout.analysis", "Progressive")
}

func TestAnalysisWithdrawsACrashingVersionAlthoughOneCurrentPodCrashesToo(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(autoscaled, steps("1h", 10), analysed(v1alpha1.Analysis{}))
	f.scale(v1, 4)
	f.await(podsOf(v1, 4))
	v2 := f.edit(image("v2"))
	f.await(ramping(10))
	w.setStatus("pod/"+f.pods(v1)[0].Name, `{"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [
{"name": "worker", "image": "orders", "imageID": "", "ready": false, "restartCount": 9, `+
		`"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}`)
	f.await(predicate{"three ready pods", func(s status) bool { return s.version(v1).Pods.Ready == 3 }})
	w.kubectl("", "patch", "deployment/"+f.deployment(v2).Name, "--type=merge",
		"--patch", `{"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}`)
	w.kubectl("", "set", "image", "deployment/"+f.deployment(v2).Name, "*=example.test/orders:v2-crashes")
	f.await(withdrawn, messageHas("keep crashing"))
}

// before130 makes the server behave like one older than 1.30, by removing the features that 1.30 added.
func before130(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
	search, ok := call.Request.(interface{ GetQuery() string })
	if ok && strings.Contains(search.GetQuery(), "TemporalReportedProblems") {
		return nil, grpcstatus.Error(codes.InvalidArgument,
			"invalid query: column name 'TemporalReportedProblems' is not a valid search attribute")
	}
	reply, err := forward()
	if namespace, ok := reply.(*workflowservice.DescribeNamespaceResponse); ok && err == nil {
		namespace.NamespaceInfo.Capabilities.ReportedProblemsSearchAttribute = false
	}
	described, _ := reply.(*workflowservice.DescribeWorkerDeploymentResponse)
	for _, summary := range described.GetWorkerDeploymentInfo().GetVersionSummaries() {
		summary.LastCurrentTime = nil
	}
	return reply, err
}

func TestAnalysisAndRollbackOnAServerBefore130(t *testing.T) {
	w := newWorld(t)
	w.temporal.Use(before130)
	f, _ := w.running()
	f.release(image("v2"))
	f.write(image("v1"), steps("1h", 50), analysed(v1alpha1.Analysis{}))
	equal(t, "recorded as a rollback", f.await(ready).History[0].Rollback, true)

	f.write(image("v3-ordersfail"))
	f.await(ramping(50))
	f.traffic(order{AwaitApproval: true}) // Only open workflows are searched for stuck ones.
	f.traffic(order{})
	f.await(withdrawn)
	w.awaitMissingFeatures("ReportedProblems")
}

func (w *world) awaitMissingFeatures(want string) {
	w.Helper()
	w.eventually("the Connection to lack "+want, func() bool {
		return w.kubectl("", "get", "connection/temporal", "-o", "jsonpath={.status.missingFeatures[*].name}") == want
	})
}
