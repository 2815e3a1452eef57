package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/test/intercept"
)

var noPollers = is(v1alpha1.ConditionAvailable, "False", v1alpha1.ReasonNoActivePollers)

func TestWorkersDisconnectWhileTheirPodsStayReady(t *testing.T) {
	w := newWorld(t, longRunning.option, on(productionTemporal), productionTimings)
	other := w.proxy(must(productionTemporal())(t), nil)
	w.create(&v1alpha1.Connection{ObjectMeta: w.meta("other"), Spec: v1alpha1.ConnectionSpec{HostPort: other.Address}})
	healthy := w.apply("healthy", connection("other"))
	saturated := w.apply("saturated", connection("other"), env("ACTIVITY_SLOTS", "1"))
	f, v1 := w.running()
	healthy.await(ready)
	saturated.await(ready)
	statusCounts := []int{healthy.statusCount(), saturated.statusCount()}
	saturated.start("saturated", order{PackingSeconds: 600})

	heal := disconnectWorkers(w.temporal)
	s := f.await(noPollers, notReady(v1alpha1.ReasonNoActivePollers),
		is(v1alpha1.ConditionProgressing, "True", v1alpha1.ReasonWaitingForPollers), podsOf(v1, 1))
	w.contains(s.message(), v1, w.queue("orders"), "has ready pods")
	f.expectEvents(v1alpha1.ReasonNoActivePollers, 1)
	w.restartController()
	f.stays(noPollers)

	heal()
	f.await(ready)
	f.expectEvents(v1alpha1.ReasonActivePollers, 1)
	equal(t, "warnings", strings.Join(f.warnings(), " "), "NoActivePollers")

	saturated.await(predicate{"a busy worker", func(s status) bool {
		return s.CurrentVersion.TaskQueues[0].Activity == v1alpha1.PollingBusy
	}})
	for i, neighbour := range []*fixture{healthy, saturated} {
		neighbour.always(statusCounts[i], ready)
		equal(t, "events of "+neighbour.id.Name, neighbour.eventReasons(), "VersionCreated RolloutComplete")
	}
}

func TestSaturatedWorkerThatSendsNoHeartbeats(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(env("ACTIVITY_SLOTS", "1"), env("HEARTBEAT_INTERVAL", "-1s"))
	since := f.statusCount()
	f.start("orders", order{PackingSeconds: 600})
	f.await(predicate{"a busy worker", func(s status) bool {
		return s.CurrentVersion.TaskQueues[0].Activity == v1alpha1.PollingBusy
	}})
	f.always(since, ready)
}

func TestMatchingServiceRestartsAndForgetsAllPollers(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	since := f.statusCount()
	var emptyReads atomic.Int32
	restorePollers := w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.Method == "DescribeTaskQueue" {
			emptyReads.Add(1)
			return &workflowservice.DescribeTaskQueueResponse{}, nil
		}
		return forward()
	})
	w.eventually("three reads of the empty poller lists", func() bool { return emptyReads.Load() >= 4 })
	restorePollers()
	f.awaitReconciles(1)
	f.always(since, ready)
	equal(t, "warnings", len(f.warnings()), 0)
}

func TestFailedReadOfPollersIsUnknownAndOnlyOnceItLasts(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(env("SERVE_NEXUS", "1"))
	f.await(predicate{"all three types", func(s status) bool {
		return s.CurrentVersion.TaskQueues[0] == v1alpha1.TaskQueue{
			Name: w.queue("orders"), Workflow: "Polling", Activity: "Polling", Nexus: "Polling",
		}
	}})
	calls, heal := w.failing(errUnavailable, "DescribeTaskQueue")
	w.eventually("a failed read", func() bool { return calls.Load() > 0 })
	took := w.eventually("Unknown", func() bool { return !f.status().shows(ready) })
	if took < 14*time.Second {
		t.Errorf("a condition changed after %s, want 15 s", took)
	}
	f.await(is(v1alpha1.ConditionAvailable, "Unknown", v1alpha1.ReasonPollerStatusUnknown),
		is(v1alpha1.ConditionReady, "Unknown", v1alpha1.ReasonPollerStatusUnknown),
		is(v1alpha1.ConditionProgressing, "False", v1alpha1.ReasonPollerStatusUnknown))

	before, reads := calls.Load(), w.promises.readCount(f.temporalName())
	f.awaitReconciles(2)
	failed, reconciles := int(calls.Load()-before), w.promises.readCount(f.temporalName())-reads
	if failed > reconciles+1 {
		t.Errorf("%d failed calls in %d reconciles, want each reconcile to stop at its first failure", failed, reconciles)
	}
	heal()
	f.await(ready, notDegraded)
}

func TestDeadWorkersHoldARampAndDegradeADrainingVersion(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	f.pin(v1)
	f.release(image("v2"))
	v3 := f.edit(image("v3"), steps("1h", 10, 50))
	f.await(ramping(10))

	heal := disconnectWorkers(w.temporal)
	s := f.await(noPollers, messageHas(v3), degraded(v1alpha1.ReasonVersionWithoutWorkers))
	w.contains(s.problem(v1alpha1.ReasonVersionWithoutWorkers), v1, w.queue("orders"))
	f.edit(steps("1h", 50))
	f.stays(ramping(10))
	heal()
	f.await(ramping(50), available, notDegraded)
}

func TestImageThatCannotBePulled(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	since := f.statusCount()
	v2 := f.edit(image("v2-unpullable"))
	s := f.await(messageHas("cannot pull"), is(v1alpha1.ConditionReconciling, "True", v1alpha1.ReasonWaitingForPollers))
	equal(t, "message", s.message(), "Version "+v2+` has no ready pods: container "worker" cannot pull `+
		"example.test/orders:v2-unpullable (ImagePullBackOff). "+v1+" still serves all traffic.")

	clock := func() state.Wait {
		return state.RecordOf(revision.Group(f.revisions(v2))[state.BuildID(v2)][0]).Wait
	}
	f.edit(deadline(12))
	started := clock()
	w.restartController()
	w.contains(f.await(stalled(v1alpha1.ReasonProgressDeadlineExceeded)).message(), "12s", "cannot pull")
	if took := time.Since(started.Since.Time); took < 12*time.Second {
		t.Errorf("stalled after %s, want its deadline of 12 s", took)
	}
	equal(t, "the deadline's start, after a restart", clock(), started)
	f.always(since, available)
	f.expectEvents(v1alpha1.ReasonProgressDeadlineExceeded, 1)
}

func TestWhyAVersionHasNoReadyPods(t *testing.T) {
	w := newWorld(t)
	pod := func(edit func(*corev1.PodSpec)) change { return func(s *spec) { edit(&s.Template.Spec) } }
	cases := map[string]struct {
		change      change
		wantMessage string
	}{
		"crashing": {image("v1-crashes"), `container "worker" exits with code 3`},
		"hungry":   {image("v1-oom"), "ran out of memory (OOMKilled)"},
		"silent":   {image("v1-silent"), "TEMPORAL_DEPLOYMENT_NAME and TEMPORAL_WORKER_BUILD_ID"},
		"homeless": {pod(func(p *corev1.PodSpec) {
			p.NodeSelector = map[string]string{"gpu": "yes"}
		}), "cannot be scheduled (0/1 nodes are available"},
		"unconfigured": {pod(func(p *corev1.PodSpec) {
			p.Containers[0].EnvFrom = []corev1.EnvFromSource{
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}},
			}
		}), `"settings" not found (CreateContainerConfigError)`},
		"unmounted": {pod(func(p *corev1.PodSpec) {
			p.Volumes = []corev1.Volume{
				{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}},
			}
		}), `a volume needs Secret "keys", which does not exist`},
	}
	for name, c := range cases {
		w.apply(name, c.change)
	}
	for name, c := range cases {
		(&fixture{w, w.key(name)}).await(notReady(v1alpha1.ReasonWaitingForPollers), messageHas(c.wantMessage))
	}
	w.create(&corev1.Secret{ObjectMeta: w.meta("keys")})
	(&fixture{w, w.key("unmounted")}).await(ready)

	quota := &corev1.ResourceQuota{
		ObjectMeta: w.meta("small"),
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("1")}},
	}
	w.create(quota)
	w.eventually("the quota to count", func() bool {
		return local.Client.Get(w.ctx, w.key("small"), quota) == nil && len(quota.Status.Used) > 0
	})
	w.apply("latecomer").await(messageHas("cannot be created: exceeded quota: small"))
}

func TestGateIsTerminatedFailsOrPanics(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	since := f.statusCount()

	failing := f.edit(image("v2"), gate(`{"awaitApproval": true}`))
	f.await(messageHas("is running"), is(v1alpha1.ConditionProgressing, "True", v1alpha1.ReasonWaitingForPromotion))
	w.check(w.direct.TerminateWorkflow(w.ctx, f.gateID(failing), "", "a person gave up"))
	w.contains(f.await(stalled(v1alpha1.ReasonGateWorkflowFailed)).message(),
		f.gateID(failing), "was terminated: a person gave up")

	failing = f.edit(image("v3-gatefails"), gate(""))
	s := f.await(stalled(v1alpha1.ReasonGateWorkflowFailed))
	w.contains(s.message(), f.gateID(failing), "failed: the test order came to the wrong total")
	equal(t, "the run's status", s.TargetVersion.TestWorkflows[0].Status, v1alpha1.WorkflowFailed)
	f.expectEvents(v1alpha1.ReasonGateWorkflowFailed, 2)
	w.restartController()
	f.stays(stalled(v1alpha1.ReasonGateWorkflowFailed))
	f.expectEvents(v1alpha1.ReasonGateWorkflowFailed, 2)

	f.write(image("v4-gatepanics"))
	f.await(messageHas("its workflow task keeps failing: the price list is nil"),
		notReady(v1alpha1.ReasonWaitingForPromotion))
	f.always(since, available)
}

func TestGateThatTimesOutOrIsCancelled(t *testing.T) {
	w := newWorld(t)
	restoreTimeout := w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if start, ok := call.Request.(*workflowservice.StartWorkflowExecutionRequest); ok {
			equal(t, "the gate's timeout", start.GetWorkflowExecutionTimeout().AsDuration(), time.Hour)
			start.WorkflowExecutionTimeout.Seconds = 2
		}
		return forward()
	})
	f := w.apply("orders", gate(`{"awaitApproval": true}`))
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), messageHas("timed out"))
	restoreTimeout()

	build := f.edit(gate(`{"packingSeconds": 600}`))
	f.await(messageHas("is running"))
	w.check(w.direct.CancelWorkflow(w.ctx, f.gateID(build), ""))
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), messageHas("was cancelled"))
}

func TestMetricsFollowTheStatusAndAreDeletedWithTheObject(t *testing.T) {
	address := "127.0.0.1:" + must(cluster.FreePort())(t)
	w := newWorld(t, alone, flags("--metrics-bind-address="+address))
	scrape := func() string {
		response, err := http.Get("http://" + address + "/metrics")
		w.check(err)
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body))(t))
	}
	f, _ := w.running(steps("1h", 25))
	f.edit(image("v2"))
	f.await(ramping(25))
	disconnectWorkers(w.temporal)
	f.await(noPollers)
	f.awaitReconciles(1)

	own := `name="orders",namespace="` + w.namespace + `"`
	w.contains(scrape(),
		`rollcall_condition{`+own+`,reason="NoActivePollers",status="False",type="Ready"} 1`,
		`rollcall_versions{`+own+`,status="Ramping"} 1`,
		`rollcall_ramp_percentage{`+own+`} 25`,
		`rollcall_task_queues_without_pollers{`+own+`} 1`,
		`rollcall_rollouts_total{`+own+`,outcome="Completed"} 1`,
		`rollcall_rollout_duration_seconds_count{outcome="Completed"} 1`,
		`rollcall_temporal_calls_total{code="OK",method="SetWorkerDeploymentRampingVersion"} 1`)
	w.check(local.Client.Delete(w.ctx, f.get()))
	w.eventually("its series to go", func() bool { return !strings.Contains(scrape(), own) })
}

func TestPodsThatPollWithoutAVersionAreNamedAsSuch(t *testing.T) {
	newWorld(t).expectUnversionedPodsToBeNamed()
}

func (w *world) expectUnversionedPodsToBeNamed() {
	f, _ := w.running()
	v2 := f.edit(image("v2-unversioned"))
	f.await(messageHas(fmt.Sprintf("Version %s has ready pods, but they poll %q (activity, workflow) without a version.",
		v2, w.queue("orders"))), available)
}
