package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

// controllerStatus returns a ControllerStatus, which is empty until the controller has written it.
func (w *world) controllerStatus(name string) (own rollcallv1alpha1.ControllerStatus) {
	w.check(client.IgnoreNotFound(local.Client.Get(w.ctx, w.key(name), &own)))
	return own
}

// summary returns a condition's status and reason, or "" if the condition is missing.
func summary(all []metav1.Condition, conditionType string) string {
	if c := meta.FindStatusCondition(all, conditionType); c != nil {
		return string(c.Status) + " " + c.Reason
	}
	return ""
}

func (w *world) awaitControllerCondition(conditionType, want string) {
	w.Helper()
	w.eventually("the controller's "+conditionType+" to be "+want, func() bool {
		return summary(w.controllerStatus("rollcall").Status.Conditions, conditionType) == want
	})
}

func TestControllerIsDegradedAfterTwoMinutesWithoutTemporalAndNotByATenant(t *testing.T) {
	const mirror = "rollcall-test"
	w := newWorld(t, longRunning.option, alone,
		flags("--cluster-operator="+mirror), values(`clusterOperator="`+mirror+`"`))
	mirrored := func(conditionType string) string {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(schema.GroupVersionKind{
			Group: "config.openshift.io", Version: "v1", Kind: "ClusterOperator",
		})
		var typed rollcallv1alpha1.ControllerStatus
		if local.Client.Get(w.ctx, client.ObjectKey{Name: mirror}, object) == nil {
			w.check(json.Unmarshal(must(object.MarshalJSON())(t), &typed))
		}
		return summary(typed.Status.Conditions, conditionType)
	}
	f, _ := w.running(gate(""))
	w.awaitControllerCondition("TemporalDegraded", "False AsExpected")
	equal(t, "log lines about the missing kind", strings.Count(w.controllerLog(), "lacks a kind"), 1)
	w.install(crdOf("config.openshift.io", "ClusterOperator", "Cluster"))
	w.eventually("the mirror", func() bool { return mirrored("Available") == "True AsExpected" })

	// The controller must keep a condition that another client wrote, and must retry its own write after a
	// conflict.
	own := w.controllerStatus("rollcall")
	meta.SetStatusCondition(&own.Status.Conditions, metav1.Condition{Type: "Audited", Status: "True", Reason: "Theirs"})
	w.check(local.Client.Status().Update(w.ctx, &own))
	var raced atomic.Bool
	w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Resource == "controllerstatuses/status" && raced.CompareAndSwap(false, true) {
			// The error is ignored, because the test checks the label below.
			_ = local.Client.Patch(w.ctx, own.DeepCopy(), mergePatch([]byte(`{"metadata":{"labels":{"raced":"yes"}}}`)))
		}
		return forward()
	})

	renewed := func() time.Time {
		var lease coordinationv1.Lease
		w.check(local.Client.Get(w.ctx, w.key("rollcall"), &lease))
		return lease.Spec.RenewTime.Time
	}
	f.write(image("v2-gatefails"))
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed))
	since := time.Now()
	w.eventually("the Lease to be renewed", func() bool { return renewed().After(since) })
	equal(t, "the status, after a tenant's failed gate",
		w.controllerStatus("rollcall").ResourceVersion, own.ResourceVersion)

	_, heal := w.failing(errUnavailable)
	began := time.Now()
	f.triggerReconcile()
	w.awaitControllerCondition("TemporalDegraded", "True Unreachable")
	w.restartController()
	w.awaitControllerCondition("Degraded", "True Temporal_Unreachable")
	if took := time.Since(began); took < 2*time.Minute {
		t.Errorf("Degraded came after %s, want two minutes", took)
	}
	since = time.Now()
	w.eventually("the Lease to be renewed, which follows the mirror", func() bool { return renewed().After(since) })
	equal(t, "the mirror, which shows only the controller's own faults",
		mirrored("Available")+", "+mirrored("Degraded")+", "+mirrored("Upgradeable")+", "+mirrored("TemporalDegraded"),
		"True AsExpected, False AsExpected, True AsExpected, ")
	heal()
	w.awaitControllerCondition("Degraded", "False AsExpected")
	own = w.controllerStatus("rollcall")
	equal(t, "the other client's condition and label",
		summary(own.Status.Conditions, "Audited")+" "+own.Labels["raced"], "True Theirs yes")
	equal(t, "the first related object", own.Status.RelatedObjects[0],
		rollcallv1alpha1.RelatedObject{Resource: "namespaces", Name: w.namespace})
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), available)
}

func TestControllerStuckInItsOwnRolloutKeepsItsOldVersion(t *testing.T) {
	w := newWorld(t, alone)
	w.awaitControllerCondition("Progressing", "False AsExpected")
	w.killController()
	own := w.controllerStatus("rollcall")
	own.Status.Versions[0].Version = "v0.0.1"
	w.check(local.Client.Status().Update(w.ctx, &own))

	// These pods are only placeholders. The controller runs as a separate process, with POD_NAME set to one of
	// them.
	podWith := func(image string) (name string) {
		w.eventually("a pod of "+image, func() bool {
			var pods corev1.PodList
			w.check(local.Client.List(w.ctx, &pods, client.InNamespace(w.namespace)))
			for _, pod := range pods.Items {
				if pod.Spec.Containers[0].Image == image {
					name = pod.Name
				}
			}
			return name != ""
		})
		return name
	}
	w.kubectl("", "create", "deployment", "rollcall", "--image=example.test/rollcall:v1-silent")
	w.kubectl("", "rollout", "status", "deployment/rollcall")
	w.kubectl("", "set", "image", "deployment/rollcall", "*=example.test/rollcall:v2-unpullable")
	w.env = []string{"POD_NAME=" + podWith("example.test/rollcall:v2-unpullable")}
	w.startController()
	w.awaitControllerCondition("Progressing", "True Deployment_RollingOut")
	equal(t, "version", w.controllerStatus("rollcall").Status.Versions[0],
		rollcallv1alpha1.ComponentVersion{Name: "operator", Version: "v0.0.1"})

	w.killController()
	w.kubectl("", "set", "image", "deployment/rollcall", "*=example.test/rollcall:v3-silent")
	w.env = []string{"POD_NAME=" + podWith("example.test/rollcall:v3-silent")}
	w.startController()
	w.awaitControllerCondition("Progressing", "False AsExpected")
	if version := w.controllerStatus("rollcall").Status.Versions[0].Version; version == "v0.0.1" {
		t.Error("the version did not change when the old pods were gone")
	}
}

func TestControllerSaysThatItsCRDsAreOutdatedOrMissingAndWaits(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	// All tests share the CRDs, so the proxy changes the responses for this controller only.
	var missing atomic.Bool
	heal := w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if !strings.HasSuffix(r.URL.Path, "customresourcedefinitions/workerdeployments.temporal.io") {
			return forward()
		}
		if missing.Load() {
			return intercept.ErrorResponse(http.StatusNotFound, "not found")
		}
		r.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
		response := forward()
		older := strings.ReplaceAll(response.Body.String(), "rollcall.dev/schema-revision", "example.test/another-controller")
		response.Body.Reset()
		response.Body.WriteString(older)
		return response
	})
	w.startController()
	f := w.apply("orders")
	w.awaitControllerCondition("Available", "False CRDs_Outdated::Caches_NotSynced")
	equal(t, "statuses written meanwhile", f.statusCount(), 0)
	missing.Store(true)
	w.awaitControllerCondition("CRDsAvailable", "False Missing")
	heal()
	f.await(ready)
	w.awaitControllerCondition("Available", "True AsExpected")
}
