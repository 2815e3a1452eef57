package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

func (f *fixture) eventReasons() string {
	var reasons []string
	for _, event := range f.events() {
		reasons = append(reasons, event.Reason)
	}
	return strings.Join(reasons, " ")
}

func TestGatedRampedUpgradeUnderAPinnedWorkflowWithTheControllerKilledMidStep(t *testing.T) {
	w := newWorld(t, timingSensitive.option, scoped)
	f, v1 := w.running(gate(`{"packingSeconds": 1}`), steps("30s", 25), sunset("1s", "1s"))
	pinned := f.start("orders", order{AwaitApproval: true})
	f.awaitPinned(v1, pinned)
	since := f.statusCount()

	v2 := f.edit(image("v2"))
	f.await(ramping(25), notReady(v1alpha1.ReasonRamping))
	began := f.describe().GetRoutingConfig().GetRampingVersionPercentageChangedTime().AsTime()
	w.throughout(time.Until(began.Add(12*time.Second)), "the step", func() bool { return f.status().shows(ramping(25)) })
	w.killController()
	w.throughout(time.Until(began.Add(18*time.Second)), "the step", func() bool { return f.status().shows(ramping(25)) })
	restarted := time.Now()
	w.startController()

	f.await(ready, versionIs(v1, v1alpha1.VersionDraining))
	ended := f.describe().GetRoutingConfig().GetCurrentVersionChangedTime().AsTime()
	if ended.Sub(began) < 30*time.Second || ended.Sub(restarted) >= 30*time.Second {
		t.Errorf("the step lasted %s, want 30 s from its beginning and not from the restart", ended.Sub(began))
	}
	equal(t, "a new workflow runs on", f.result(f.start("orders", order{})), v2)
	f.stays(podsOf(v1, 1))
	f.await(predicate{
		"what keeps v1", func(s status) bool { return strings.Contains(s.version(v1).KeptBy, pinned.GetID()) },
	})

	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	s := f.await(gone(v1))
	w.eventually("the revision of v1 to go", func() bool { return len(f.revisions(v1)) == 0 })
	equal(t, "Deployments of v1", len(f.deployments(v1)), 0)
	equal(t, "Temporal knows v1", f.registered(v1), false)
	f.always(since, available, notDegraded)
	equal(t, "events", f.eventReasons(), "VersionCreated GateWorkflowStarted GateWorkflowPassed RolloutComplete "+
		"VersionCreated GateWorkflowStarted GateWorkflowPassed RampChanged RolloutComplete "+
		"VersionDrained VersionScaledDown VersionDeleted")

	equal(t, "history", len(s.History), 2)
	equal(t, "newest rollout", s.History[0].BuildID+" "+string(s.History[0].Outcome), v2+" Completed")
	equal(t, "gate", s.TargetVersion.TestWorkflows[0].WorkflowID, f.gateID(v2))
	equal(t, "queue", s.CurrentVersion.TaskQueues[0], v1alpha1.TaskQueue{
		Name: w.queue("orders"), Workflow: "Polling", Activity: "Polling",
	})
	var own corev1.Namespace
	w.check(local.Client.Get(w.ctx, client.ObjectKey{Name: w.namespace}, &own))
	equal(t, "manager", s.ManagerIdentity, "rollcall/"+string(own.UID))
	request := &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace:         "default",
		DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{DeploymentName: f.temporalName(), BuildId: v2},
	}
	reply := must(w.direct.WorkflowService().DescribeWorkerDeploymentVersion(w.ctx, request))(t)
	described := reply.GetWorkerDeploymentVersionInfo().GetMetadata().GetEntries()
	equal(t, "metadata", string(described["temporal.io/controller"].GetData()), `"`+s.ManagerIdentity+`"`)
}

func TestControllerDiesAfterEveryWrite(t *testing.T) {
	w := newWorld(t, alone)
	var deaths atomic.Int32
	var dying atomic.Bool
	die := func() {
		if dying.CompareAndSwap(false, true) {
			deaths.Add(1)
			w.restartController()
			dying.Store(false)
		}
	}
	killAfterWrite := func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		response := forward()
		if r.IsWrite() && response.Code < 300 && r.Resource != "leases" &&
			!strings.HasPrefix(r.Resource, "controllerstatuses") {
			die()
		}
		return response
	}
	removeAPIKill := w.api.Use(killAfterWrite)
	removeTemporalKill := w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		reply, err := forward()
		reads := strings.HasPrefix(call.Method, "Describe") || strings.HasPrefix(call.Method, "List") ||
			strings.HasPrefix(call.Method, "Get")
		if call.FromController && !reads && err == nil {
			die()
		}
		return reply, err
	})
	gates := w.counting("StartWorkflowExecution")

	f, v1 := w.running(gate(""), steps("30s", 50), sunset("0s", "0s"))
	v2 := f.edit(image("v2"))
	f.await(ramping(50))
	f.await(ready)
	f.await(gone(v1), notDegraded)
	w.eventually("the revision of v1 to go", func() bool { return len(f.revisions(v1)) == 0 })
	removeAPIKill()
	removeTemporalKill()
	w.eventually("the last restart", func() bool { return !dying.Load() })

	equal(t, "current", f.current(), v2)
	equal(t, "Deployments of v2", len(f.deployments(v2)), 1)
	equal(t, "gates started", gates.Load(), 2)
	if t.Logf("the controller died %d times", deaths.Load()); deaths.Load() < 15 {
		t.Error("want the controller to be killed at least 15 times")
	}
}

func TestManualRolloutWaitsForAPerson(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", strategy(v1alpha1.StrategyManual), gate(""), deadline(20))
	s := f.await(notReady(v1alpha1.ReasonWaitingForPromotion), messageHas("rollcall promote"))
	v1 := s.TargetVersion.BuildID
	w.contains(s.message(), "rollcall promote orders -n "+w.namespace)
	w.throughout(22*time.Second, "no deadline", func() bool {
		return f.status().shows(notReady(v1alpha1.ReasonWaitingForPromotion))
	})
	equal(t, "current", f.current(), "")
	f.promoteByHand(v1)
	equal(t, "manager", f.await(ready).ManagerIdentity, "")
}

func TestProgressiveRampsUpFromUnversionedWorkers(t *testing.T) {
	w := newWorld(t)
	must(local.Run(w.namespace+"-unversioned", []string{
		"TEMPORAL_ADDRESS=" + w.temporal.Address, "HOME=" + local.Dir, "TASK_QUEUES=" + w.queue("orders"),
	}, local.Programs.Worker))(t)
	f := &fixture{w, w.key("orders")}
	equal(t, "a workflow runs on the build", f.result(f.start("orders", order{})), "")

	w.apply("orders", steps("1h", 10))
	f.await(ramping(10), available)
	equal(t, "current", f.current(), "")
}

func TestKstatusFollowsGoodAndBadRollouts(t *testing.T) {
	w := newWorld(t)
	object := &unstructured.UnstructuredList{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("WorkerDeploymentList"))
	watch := must(local.Client.Watch(w.ctx, object,
		client.InNamespace(w.namespace), client.MatchingFields{"metadata.name": "orders"}))(t)
	defer watch.Stop()
	// follows computes kstatus for each update of the object from a generation on. The result must be InProgress
	// at least once, and then want.
	follows := func(generation int64, want kstatus.Status) {
		t.Helper()
		inProgress := false
		for event := range watch.ResultChan() {
			revision := event.Object.(*unstructured.Unstructured)
			got := must(kstatus.Compute(revision))(t).Status
			switch {
			case revision.GetGeneration() < generation:
			case got == kstatus.InProgressStatus:
				inProgress = true
			case got == want && inProgress:
				return
			default:
				t.Fatalf("generation %d is %s, want InProgress and then %s", generation, got, want)
			}
		}
		t.Fatal("the watch ended")
	}
	defer time.AfterFunc(3*(*waitTimeout), watch.Stop).Stop()

	f := w.apply("orders", gate(""))
	follows(1, kstatus.CurrentStatus)
	for i, release := range []struct {
		changes []change
		want    kstatus.Status
	}{
		{[]change{image("v2")}, kstatus.CurrentStatus},
		{[]change{image("v3-gatefails")}, kstatus.FailedStatus},
		{[]change{image("v4-unpullable"), deadline(3)}, kstatus.FailedStatus},
		{[]change{image("v5-crashes")}, kstatus.FailedStatus},
		{[]change{image("v6-silent")}, kstatus.FailedStatus},
		{[]change{image("v7"), deadline(600)}, kstatus.CurrentStatus},
	} {
		f.write(release.changes...)
		follows(int64(i+2), release.want)
	}
	var outcomes []string
	for _, record := range slices.Backward(f.status().History) {
		outcomes = append(outcomes, strings.TrimSpace(string(record.Outcome)+" "+string(record.Reason)))
	}
	equal(t, "history", strings.Join(outcomes, ", "), "Completed, Completed, Failed GateWorkflowFailed, "+
		strings.Repeat("Failed ProgressDeadlineExceeded, ", 3)+"Completed")
}

func TestExampleManifestRollsOut(t *testing.T) {
	w := newWorld(t)
	example := must(os.ReadFile(filepath.Join(local.Programs.Root, "examples", "manifests", "orders.yaml")))(t)
	w.kubectl(strings.Replace(string(example), "value: orders", "value: "+w.queue("orders"), 1),
		"apply", "--server-side", "-f", "-")
	w.kubectl("", "wait", "--for=condition=Ready", "--timeout=90s", "wd/orders")
	w.contains(w.kubectl("", "get", "wd", "orders"), "READY", "True", "RolloutComplete")
	w.contains(w.kubectl("", "describe", "wd", "orders"), "GateWorkflowPassed", "poll all their task queues")
}
