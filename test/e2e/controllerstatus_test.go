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

// ownStatus is empty until the controller has written it.
func (w *world) ownStatus(name string) (own rollcallv1alpha1.ControllerStatus) {
	w.check(client.IgnoreNotFound(local.Client.Get(w.ctx, w.key(name), &own)))
	return own
}

// summary is a condition's status and reason.
func summary(all []metav1.Condition, conditionType string) string {
	if c := meta.FindStatusCondition(all, conditionType); c != nil {
		return string(c.Status) + " " + c.Reason
	}
	return ""
}

func (w *world) awaitOwn(conditionType, want string) {
	w.Helper()
	w.eventually("the controller's "+conditionType+" to be "+want, func() bool {
		return summary(w.ownStatus("rollcall").Status.Conditions, conditionType) == want
	})
}

func TestControllerIsDegradedAfterTwoMinutesWithoutTemporalAndNotByATenant(t *testing.T) {
	const mirror = "rollcall-test"
	w := newWorld(t, alone, flags("--cluster-operator="+mirror), values(`clusterOperator="`+mirror+`"`))
	mirrored := func(conditionType string) string {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(schema.GroupVersionKind{Group: "config.openshift.io", Version: "v1", Kind: "ClusterOperator"})
		var typed rollcallv1alpha1.ControllerStatus
		if local.Client.Get(w.ctx, client.ObjectKey{Name: mirror}, object) == nil {
			w.check(json.Unmarshal(must(object.MarshalJSON())(t), &typed))
		}
		return summary(typed.Status.Conditions, conditionType)
	}
	f, _ := w.running(gate(""))
	w.awaitOwn("TemporalDegraded", "False AsExpected")
	equal(t, "times that the missing kind was told", strings.Count(w.controllerLog(), "lacks a kind"), 1)
	w.install(crdOf("config.openshift.io", "ClusterOperator", "Cluster"))
	w.eventually("the mirror", func() bool { return mirrored("Available") == "True AsExpected" })

	// Another writer's condition survives, and so does our write when theirs comes first.
	own := w.ownStatus("rollcall")
	meta.SetStatusCondition(&own.Status.Conditions, metav1.Condition{Type: "Audited", Status: "True", Reason: "Theirs"})
	w.check(local.Client.Status().Update(w.ctx, &own))
	var raced atomic.Bool
	w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Resource == "controllerstatuses/status" && raced.CompareAndSwap(false, true) {
			_ = local.Client.Patch(w.ctx, own.DeepCopy(), mergePatch([]byte(`{"metadata":{"labels":{"raced":"yes"}}}`))) // The label is checked below.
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
	equal(t, "the status, after a tenant's failed gate", w.ownStatus("rollcall").ResourceVersion, own.ResourceVersion)

	_, heal := w.failing(errUnavailable)
	began := time.Now()
	f.poke()
	w.awaitOwn("TemporalDegraded", "True Unreachable")
	w.restartController()
	w.awaitOwn("Degraded", "True Temporal_Unreachable")
	if took := time.Since(began); took < 2*time.Minute {
		t.Errorf("Degraded came after %s, want two minutes", took)
	}
	w.eventually("the mirror", func() bool { return mirrored("Degraded") == "True Temporal_Unreachable" })
	equal(t, "the mirror's others", mirrored("Available")+", "+mirrored("Upgradeable")+", "+mirrored("TemporalDegraded"), "True AsExpected, True AsExpected, ")
	heal()
	w.eventually("the mirror to clear", func() bool { return mirrored("Degraded") == "False AsExpected" })
	own = w.ownStatus("rollcall")
	equal(t, "the other writer's", summary(own.Status.Conditions, "Audited")+" "+own.Labels["raced"], "True Theirs yes")
	equal(t, "the first related object", own.Status.RelatedObjects[0], rollcallv1alpha1.RelatedObject{Resource: "namespaces", Name: w.namespace})
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), available)
}

func TestControllerStuckInItsOwnRolloutKeepsItsOldVersion(t *testing.T) {
	w := newWorld(t, alone)
	w.awaitOwn("Progressing", "False AsExpected")
	w.killController()
	own := w.ownStatus("rollcall")
	own.Status.Versions[0].Version = "v0.0.1"
	w.check(local.Client.Status().Update(w.ctx, &own))

	// The pods only stand for the controller, which runs beside them under the name of one.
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
	w.awaitOwn("Progressing", "True Deployment_RollingOut")
	equal(t, "version", w.ownStatus("rollcall").Status.Versions[0], rollcallv1alpha1.ComponentVersion{Name: "operator", Version: "v0.0.1"})

	w.killController()
	w.kubectl("", "set", "image", "deployment/rollcall", "*=example.test/rollcall:v3-silent")
	w.env = []string{"POD_NAME=" + podWith("example.test/rollcall:v3-silent")}
	w.startController()
	w.awaitOwn("Progressing", "False AsExpected")
	if version := w.ownStatus("rollcall").Status.Versions[0].Version; version == "v0.0.1" {
		t.Error("the version did not change when the old pods were gone")
	}
}

func TestControllerSaysThatItsCRDsAreOutdatedOrMissingAndWaits(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	// The CRDs are shared by all tests, so only this controller is told otherwise.
	var missing atomic.Bool
	heal := w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if !strings.HasSuffix(r.URL.Path, "customresourcedefinitions/workerdeployments.temporal.io") {
			return forward()
		}
		if missing.Load() {
			return intercept.Refusal(http.StatusNotFound, "not found")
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
	w.awaitOwn("Available", "False CRDs_Outdated::Caches_NotSynced")
	equal(t, "statuses written meanwhile", f.mark(), 0)
	missing.Store(true)
	w.awaitOwn("CRDsAvailable", "False Missing")
	heal()
	f.await(ready)
	w.awaitOwn("Available", "True AsExpected")
}
