package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/intercept"
)

func TestTemporalAnswersNotFoundForADeploymentThatWeHaveSeen(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "0s"))
	f.pin(v1)
	v2 := f.release(image("v2"))

	_, heal := w.failing(grpcstatus.Error(codes.NotFound, "no Worker Deployment found"), "DescribeWorkerDeployment")
	w.restartController()
	f.await(notReady(v1alpha1.ReasonTemporalStateFetchFailed), messageHas("which it had before"))
	f.stays(podsOf(v1, 1), podsOf(v2, 1), versionIs(v2, v1alpha1.VersionCurrent))
	heal()
	f.await(ready)
}

func TestWipedServerGetsTheTargetAsAFirstVersion(t *testing.T) {
	server := must(intercept.NewTemporal(local.Temporal, nil))(t)
	t.Cleanup(server.Close)
	w := newWorld(t, on(func() (string, error) { return server.Address, nil }))
	f, _ := w.running()
	v2 := f.release(image("v2"))
	f.edit(steps("1h", 10))

	w.check(server.Redirect(must(secondTemporal())(t)))
	w.eventually("the target to be current on the new server", func() bool { return f.current() == v2 })
	f.await(ready)
}

func TestWorkflowIsPinnedByOverrideToARetiredVersion(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]option{
		"which the server reactivates": nil, "which stays Drained": {on(secondTemporal)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, options...)
			f, drained := w.running(sunset("0s", "1h"))
			inactive := f.edit(image("v2"), strategy(v1alpha1.StrategyManual))
			f.await(messageHas("rollcall promote"))
			first := f.pin(inactive)
			f.release(image("v3"), strategy(v1alpha1.StrategyAllAtOnce))
			f.await(podsOf(drained, 0))
			w.throughout(17*time.Second, "the inactive version's workers", func() bool {
				return f.status().shows(podsOf(inactive, 1))
			})
			equal(t, "the workflow on the inactive version finishes on", f.approve(first), inactive)

			equal(t, "the workflow on the drained version finishes on", f.approve(f.pin(drained)), drained)
			f.await(podsOf(drained, 0), podsOf(inactive, 0))
		})
	}
}

func TestDrainingVersionsDeploymentIsDeletedOrScaledToZero(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(autoscaled)
	pinned := f.pin(v1)
	f.release(image("v2"))
	w.kubectl("", "set", "image", "deployment/"+f.deployment(v1).Name, "worker=example.test/orders:v1-fixed")
	f.scale(v1, 2)
	fixed := predicate{
		"the fixed image", func(s status) bool { return s.version(v1).Image == "example.test/orders:v1-fixed" },
	}
	f.await(fixed, podsOf(v1, 2))
	f.stays(fixed)

	deleted := f.deployment(v1)
	w.killController()
	w.check(local.Client.Delete(w.ctx, deleted))
	w.startController()
	f.await(fixed, podsOf(v1, 2), predicate{"a new Deployment", func(s status) bool {
		return s.version(v1).Deployment.UID != deleted.UID
	}})
	equal(t, "name", f.deployment(v1).Name, deleted.Name)
	equal(t, "revisions", len(f.revisions(v1)), 1)
	if owners := f.revisions(v1)[0].OwnerReferences; len(owners) > 0 {
		t.Errorf("the revision has the owners %v", owners)
	}

	f.scale(v1, 0)
	w.eventually("its pods to come back", func() bool { return *f.deployment(v1).Spec.Replicas == 2 })
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestAdmissionAddsASidecar(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(customBuild("1.0"))
	// The patch has the same result as a mutating webhook.
	w.kubectl("", "patch", "deployment", f.deployment(v1).Name, "--type=json", "--patch",
		`[{"op": "add", "path": "/spec/template/spec/containers/-", `+
			`"value": {"name": "mesh", "image": "example.test/mesh:1"}}]`)
	generation := f.deployment(v1).Generation
	f.awaitReconciles(3)
	f.await(ready)
	equal(t, "generation", f.deployment(v1).Generation, generation)
}

func TestBuildsThatNeverBecomeCurrentAreCleanedUp(t *testing.T) {
	w := newWorld(t, longRunning.option)
	f, v1 := w.running(sunset("1h", "5s"))
	var builds []string
	for i := range 50 {
		if i%25 == 0 {
			builds = append(builds, f.edit(image(fmt.Sprintf("ci%d", i)), gate(`{"awaitApproval": true}`)))
			f.await(messageHas("is running"))
		} else {
			builds = append(builds, f.edit(image(fmt.Sprintf("ci%d-unpullable", i))))
		}
	}
	f.release(image("v1"))
	f.await(predicate{"one version", func(s status) bool { return s.VersionCount == 1 }}, notDegraded)
	for _, build := range builds {
		equal(t, "Deployments of "+build, len(f.deployments(build)), 0)
		w.eventually("the revision of "+build+" to go", func() bool { return len(f.revisions(build)) == 0 })
	}
	equal(t, "the gate of "+builds[25], f.workflowStatus(f.gateID(builds[25])),
		enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED)
	equal(t, "versions in Temporal", len(f.describe().GetVersionSummaries()), 1)
	equal(t, "current", f.current(), v1)
}

func TestRecordThatCannotBeDeletedBlocksNothingElse(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "0s"))
	w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.Method == "DeleteWorkerDeploymentVersion" && strings.Contains(fmt.Sprint(call.Request), v1) {
			return nil, grpcstatus.Error(codes.FailedPrecondition, "the record is damaged")
		}
		return forward()
	})
	v2 := f.release(image("v2"))
	f.release(image("v3"))
	s := f.await(gone(v2), ready, degraded(v1alpha1.ReasonVersionDeleteFailed))
	w.contains(s.problem(v1alpha1.ReasonVersionDeleteFailed), v1, "the record is damaged")
	equal(t, "Temporal knows v2", f.registered(v2), false)
}

func TestBuildIsDeployedAgainWhileItsDeploymentIsBeingDeleted(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "0s"))
	w.check(local.Client.Patch(w.ctx, f.deployment(v1),
		mergePatch([]byte(`{"metadata":{"finalizers":["example.test/slow"]}}`))))
	f.release(image("v2"))
	w.eventually("the deletion to begin", func() bool { return f.deployment(v1).DeletionTimestamp != nil })

	f.write(image("v1"))
	f.await(messageHas("is being deleted"))
	w.check(local.Client.Patch(w.ctx, f.deployment(v1), mergePatch([]byte(`{"metadata":{"finalizers":null}}`))))
	f.await(ready)
	equal(t, "current", f.current(), v1)

	// Deploy the build once more, after its version has also been deleted in Temporal.
	f.release(image("v2"))
	f.await(gone(v1))
	equal(t, "current", f.release(image("v1")), v1)
}

func TestTwoTemplatesShareASuffix(t *testing.T) {
	w := newWorld(t)
	buildWith := func(value string) state.BuildID {
		return workload.ComputeBuildID(state.ParseSpec(w.manifest("orders", env("SETTING", value))).Groups)
	}
	seen := map[state.BuildID]string{}
	var first, second string
	for i := 0; first == ""; i++ {
		second = fmt.Sprint(i)
		first, seen[buildWith(second)] = seen[buildWith(second)], second
	}

	f, older := w.running(env("SETTING", first), sunset("0s", "0s"))
	equal(t, "the first build ID", older, string(buildWith(second)))
	newer := f.release(env("SETTING", second))
	if newer == older || f.current() != newer {
		t.Fatalf("the change was ignored: %s, then %s", older, newer)
	}
	f.await(gone(older))
	w.eventually("the older one's revision to go", func() bool { return len(f.revisions(older)) == 0 })
	f.awaitReconciles(1)
	equal(t, "the build ID, once the older is gone", f.status().TargetVersion.BuildID, newer)
}

func TestTwoBuildIDsShareADeploymentName(t *testing.T) {
	w := newWorld(t)
	w.kubectl("", "create", "deployment", "orders-3-0", "--image=example.test/theirs:v1", "--replicas=0")
	f, dotted := w.running(customBuild("2.4.0"))
	dashed := f.release(customBuild("2-4-0"))
	equal(t, "the first name", f.deployment(dotted).Name, "orders-2-4-0")
	if name := f.deployment(dashed).Name; name == "orders-2-4-0" {
		t.Errorf("both are named %s", name)
	}

	f.release(customBuild("3.0"))
	var theirs appsv1.Deployment
	w.check(local.Client.Get(w.ctx, w.key("orders-3-0"), &theirs))
	equal(t, "changes to another owner's Deployment", fmt.Sprint(theirs.Generation, theirs.OwnerReferences), "1 []")
}

func TestCustomBuildIDRollsInPlace(t *testing.T) {
	w := newWorld(t)
	f, build := w.running(customBuild("stable"))
	uid := f.deployment(build).UID

	f.write(image("v2-unpullable"))
	f.await(notReady(v1alpha1.ReasonWaitingForPollers), messageHas("in place"), messageHas("cannot pull"), available)
	equal(t, "build", f.release(image("v3")), build)
	equal(t, "Deployment", f.deployment(build).UID, uid)
	equal(t, "image", f.await(ready).CurrentVersion.Image, "example.test/orders:v3")
}

func TestZeroReplicas(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	f.write(replicas(0))
	f.await(podsOf(v2, 0), podsOf(v1, 1), is(v1alpha1.ConditionAvailable, "True", v1alpha1.ReasonScaledToZero))

	v3 := f.edit(image("v3"))
	f.await(podsOf(v3, 0), notReady(v1alpha1.ReasonWaitingForPollers), messageHas("replicas: 0"))
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestObjectIsCreatedAgainOverOrphans(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(steps("1h", 25))
	v2 := f.edit(image("v2"))
	f.await(ramping(25))
	before, pods := f.describe().GetRoutingConfig(), slices.Concat(f.pods(v1), f.pods(v2))

	w.killController()
	backup := f.get()
	w.check(local.Client.Patch(w.ctx, f.get(), mergePatch([]byte(`{"metadata":{"finalizers":null}}`))))
	w.check(local.Client.Delete(w.ctx, backup, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	w.check(local.Client.DeleteAllOf(w.ctx, &appsv1.ControllerRevision{}, client.InNamespace(w.namespace)))
	w.eventually("the object to go", func() bool {
		return local.Client.Get(w.ctx, f.id, &v1alpha1.WorkerDeployment{}) != nil
	})
	events := len(f.events())
	w.create(&v1alpha1.WorkerDeployment{ObjectMeta: w.meta("orders"), Spec: backup.Spec})
	w.startController()

	f.await(ramping(25), available, versionIs(v1, v1alpha1.VersionCurrent))
	f.awaitReconciles(1)
	for _, build := range []string{v1, v2} {
		equal(t, "owner of "+build, metav1.GetControllerOf(f.deployment(build)).UID, f.get().UID)
	}
	equal(t, "routing unchanged", proto.Equal(f.describe().GetRoutingConfig(), before), true)
	equal(t, "pods unchanged", f.pods(v1)[0].UID+f.pods(v2)[0].UID, pods[0].UID+pods[1].UID)
	equal(t, "events", len(f.events()), events)
}

func TestCacheLagsBehindOurOwnWrites(t *testing.T) {
	w := newWorld(t, alone)
	creates := w.countingRequests(func(r intercept.Request) bool {
		return r.Method == http.MethodPost && r.Resource == "deployments"
	})
	refused := w.countingRejectedWrites()
	f, _ := w.running(gate(`{"packingSeconds": 2}`))
	w.api.WatchDelay.Store(int64(time.Second))

	f.release(image("v2"))
	w.api.WatchDelay.Store(0)
	equal(t, "Deployments created", creates.Load(), 2)
	equal(t, "writes refused", refused.Load(), 0)
	f.expectEvents(v1alpha1.ReasonRolloutComplete, 2)
	equal(t, "events", f.eventReasons(),
		strings.TrimSpace(strings.Repeat("VersionCreated GateWorkflowStarted GateWorkflowPassed RolloutComplete ", 2)))
}

func TestVersionLimit(t *testing.T) {
	w := newWorld(t, variables("CONTROLLER_MAX_DEPLOYMENT_VERSIONS_INELIGIBLE_FOR_DELETION=2"))
	f, v1 := w.running(sunset("0s", "1h"))
	pinned := f.pin(v1)
	f.release(image("v2"))
	f.await(degraded(v1alpha1.ReasonVersionLimitNear))

	v3 := f.edit(image("v3"))
	f.await(stalled(v1alpha1.ReasonVersionLimitReached), available)
	equal(t, "Deployments of v3", len(f.deployments(v3)), 0)
	f.approve(pinned)
	f.await(ready)
}

func TestRefusedScaleDownIsReportedOnceAndSteadily(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "1h"))
	var tries atomic.Int32
	heal := w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Resource == "deployments" && r.Method == http.MethodPatch {
			tries.Add(1)
			return intercept.ErrorResponse(http.StatusForbidden, "a freeze is on")
		}
		return forward()
	})
	f.release(image("v2"))
	refused := degraded(v1alpha1.ReasonDeploymentScaleFailed)
	f.await(refused, ready)
	f.awaitReconciles(1)
	since, before := f.statusCount(), tries.Load()
	w.eventually("more tries", func() bool { return tries.Load() > before+3 })
	f.always(since, refused)
	heal()
	f.await(podsOf(v1, 0), notDegraded)
	f.expectEvents(v1alpha1.ReasonDeploymentScaleFailed, 1)
}

func TestSummaryStaysDrainingAlthoughTheVersionHasDrained(t *testing.T) {
	w := newWorld(t)
	w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		reply, err := forward()
		described, _ := reply.(*workflowservice.DescribeWorkerDeploymentResponse)
		for _, summary := range described.GetWorkerDeploymentInfo().GetVersionSummaries() {
			if summary.GetStatus() == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED {
				summary.Status = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINING
			}
		}
		return reply, err
	})
	f, v1 := w.running(sunset("0s", "1h"))
	f.release(image("v2"))
	f.await(podsOf(v1, 0), versionIs(v1, v1alpha1.VersionDrained))
}

func TestBuildReturnsAfterItsVersionWasDeleted(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "1s"))
	v2 := f.release(image("v2"))
	f.await(gone(v1))
	f.release(image("v1"))
	f.await(gone(v2))
	w.eventually("Temporal to forget "+v2, func() bool { return !f.registered(v2) })
	f.write(image("v2"))
	ids := f.trickle("meanwhile", order{}, ready, versionIs(v2, v1alpha1.VersionCurrent))
	f.await(ready, polling(1))
	f.awaitResults(ids)
	equal(t, "the build that packs a new order", f.result(f.start("orders", order{})), v2)
}
