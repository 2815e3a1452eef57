package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/pkg/dependency"
	"github.com/rollcall/rollcall/test/intercept"
)

func dependsOn(apiVersion, kind, name string) change {
	return func(s *spec) {
		s.DependsOn = append(s.DependsOn, v1alpha1.DependencyReference{APIVersion: apiVersion, Kind: kind, Name: name})
	}
}

func noDependencies(s *spec) { s.DependsOn = nil }

func dependencies(value string, reason v1alpha1.Reason) predicate {
	return is(v1alpha1.ConditionDependenciesReady, metav1.ConditionStatus(value), reason)
}

var awaitingDependencies = is(v1alpha1.ConditionProgressing, "True", v1alpha1.ReasonWaitingForDependencies)

// crdOf returns a CRD that accepts any spec and status.
func crdOf(group, kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
metadata: {name: %[3]ss.%[1]s},
spec: {group: %[1]s, scope: %[4]s, names: {kind: %[2]s, plural: %[3]ss},
versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind), scope)
}

func (w *world) install(crd string) {
	w.Helper()
	w.kubectl("---\n"+crd, "apply", "--server-side", "-f", "-")
	w.awaitEstablished("---\n"+crd, "-")
}

func (w *world) setStatus(object, status string) {
	w.Helper()
	w.kubectl("", "patch", object, "--subresource=status", "--type=merge", "--patch", `{"status": `+status+`}`)
}

func readyCondition(generation int, value, reason string) string {
	return fmt.Sprintf(`{"observedGeneration": %d, "conditions": [{"type": "Ready", "status": %q, "reason": %q}]}`,
		generation, value, reason)
}

func TestDependencyOfAKindThatComesLateAndIsGrantedLater(t *testing.T) {
	w := newWorld(t)
	group := w.namespace + ".example.test"
	source := "sources." + group + "/ping"
	bystander := w.apply("bystander", dependsOn("temporal.io/v1alpha1", "Connection", "temporal"))
	f, v1 := w.running(steps("1h", 10), gate(""))
	routed := w.counting("SetWorkerDeploymentRampingVersion", "SetWorkerDeploymentCurrentVersion")
	bystander.await(ready)
	routed.Store(0)

	v2 := f.edit(image("v2"), dependsOn(group+"/v1", "Source", "ping"))
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyKindUnknown), awaitingDependencies, podsOf(v2, 1), available)
	w.install(crdOf(group, "Source", "Namespaced"))
	w.contains(f.await(dependencies("False", v1alpha1.ReasonDependencyForbidden)).message(),
		`{apiGroups: ["`+group+`"], resources: [sources], verbs: [get, list, watch]}`, "rollcall.dev/dependency")
	bystander.stays(ready)

	w.kubectl("---\n"+`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
metadata: {name: `+group+`, labels: {duck.knative.dev/source: "true"}},
rules: [{apiGroups: [`+group+`], resources: [sources], verbs: [get, list, watch]}]}`, "apply", "-f", "-")
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyDoesNotExist))
	manifest := "---\n{apiVersion: " + group + "/v1, kind: Source, metadata: {name: ping}, spec: {schedule: hourly}}"
	must(local.Kubectl(w.ctx, manifest, "apply", "--namespace", w.newNamespace(), "-f", "-"))(t)
	f.stays(dependencies("Unknown", v1alpha1.ReasonDependencyDoesNotExist))

	w.kubectl(manifest, "apply", "-f", "-")
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyNotConfigured))
	w.setStatus(source, readyCondition(1, "False", "Sink not found"))
	f.await(dependencies("False", "SinkNotFound"), notReady("SinkNotFound"))
	w.setStatus(source, readyCondition(0, "True", ""))
	f.await(dependencies("Unknown", v1alpha1.ReasonGenerationNotEqual))
	w.setStatus(source, readyCondition(1, "Unknown", ""))
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyNotReady))
	f.expectEvents(v1alpha1.ReasonGateWorkflowStarted, 1)
	equal(t, "routing writes so far", routed.Load(), 0)

	w.setStatus(source, readyCondition(1, "True", ""))
	f.await(dependencies("True", v1alpha1.ReasonDependenciesReady))
	f.await(ramping(10))
	w.setStatus(source, readyCondition(1, "False", "Broken"))
	f.await(notReady("Broken"))
	f.edit(steps("1h", 50))
	f.stays(ramping(10))
	equal(t, "routing writes", routed.Load(), 1)

	w.kubectl("", "delete", "crd", "sources."+group)
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyKindUnknown))
	f.edit(image("v1"))
	f.await(is(v1alpha1.ConditionRolloutComplete, "True", v1alpha1.ReasonRolloutComplete))
	equal(t, "routing", f.current()+f.rampingBuild(), v1)
}

// With this poller freshness, a settled object is reconciled twice after its rollout, and then not for an hour.
// Only a watch can trigger the reconciles that the test waits for.
func TestDependenciesAndPodsAreWatchedAndNotPolled(t *testing.T) {
	w := newWorld(t, flags("--poller-freshness=1h"))
	w.create(&corev1.ConfigMap{ObjectMeta: w.meta("settings")})
	f, v1 := w.running(dependsOn("v1", "ConfigMap", "settings"), autoscaled)
	for pods := int32(2); pods <= 4; pods++ {
		w.kubectl("", "delete", "configmap", "settings")
		f.await(dependencies("Unknown", v1alpha1.ReasonDependencyDoesNotExist))
		w.create(&corev1.ConfigMap{ObjectMeta: w.meta("settings")})
		f.await(ready)
		f.scale(v1, pods)
		f.await(podsOf(v1, pods))
	}
}

func TestRolloutWaitsForAJobWhichStaysCompleteAfterItsTTL(t *testing.T) {
	w := newWorld(t)
	migrate := func() {
		w.create(&batchv1.Job{ObjectMeta: w.meta("migrate"), Spec: batchv1.JobSpec{
			Suspend: new(true), TTLSecondsAfterFinished: new(int32(0)),
			Template: corev1.PodTemplateSpec{
				Spec: corev1.PodSpec{
					RestartPolicy: "Never", Containers: []corev1.Container{{Name: "job", Image: "example.test/migrate:done"}},
				},
			},
		}})
	}
	f := w.apply("orders", dependsOn("batch/v1", "Job", "migrate"), dependsOn("v1", "ConfigMap", "settings"))
	s := f.await(notReady(v1alpha1.ReasonWaitingForDependencies), awaitingDependencies)
	w.contains(s.message(), `Job "migrate" does not exist.`, `ConfigMap "settings" does not exist.`)
	w.create(&corev1.ConfigMap{ObjectMeta: w.meta("settings")})
	migrate()
	f.await(messageHas(`Job "migrate" is not complete yet`), podsOf(s.TargetVersion.BuildID, 1))

	w.kubectl("", "patch", "job", "migrate", "--patch", `{"spec": {"suspend": false}}`)
	f.await(ready)
	w.eventually("the TTL", func() bool { return local.Client.Get(w.ctx, w.key("migrate"), &batchv1.Job{}) != nil })
	w.restartController()
	f.stays(ready)

	f.write(image("v2"), deadline(3))
	f.await(stalled(v1alpha1.ReasonProgressDeadlineExceeded), messageHas(`Job "migrate" does not exist`), available)
}

func TestDependencyThatFailsLaterNeverStopsARollback(t *testing.T) {
	w := newWorld(t)
	settings := &corev1.ConfigMap{ObjectMeta: w.meta("settings")}
	w.create(settings)
	f, v1 := w.running(dependsOn("v1", "ConfigMap", "settings"))
	v2 := f.release(image("v2"))
	w.check(local.Client.Delete(w.ctx, settings))
	f.await(is(v1alpha1.ConditionReady, "Unknown", v1alpha1.ReasonDependencyDoesNotExist), awaitingDependencies, available)
	equal(t, "current", f.current(), v2)
	f.write(image("v1"))
	f.await(versionIs(v1, v1alpha1.VersionCurrent))
}

func TestRolloutWaitsForAnotherWorkerDeploymentAndACycleIsNamed(t *testing.T) {
	w := newWorld(t)
	const apiVersion, kind = "temporal.io/v1alpha1", "WorkerDeployment"
	billing := w.apply("billing", image("v1-silent"))
	object := w.manifest("orders")
	object.Annotations = map[string]string{
		dependency.Annotation: `{"apiVersion": "` + apiVersion + `", "kind": "` + kind + `", ` +
			`"name": "billing", "namespace": "` + w.namespace + `"}`,
	}
	w.create(object)
	orders := &fixture{w, w.key("orders")}
	orders.await(awaitingDependencies, messageHas(`WorkerDeployment "billing" is not ready`))
	billing.release(image("v2"))
	orders.await(ready)

	billing.write(dependsOn(apiVersion, kind, "orders"))
	billing.await(notReady(v1alpha1.ReasonDependencyCycle), messageHas("billing -> orders -> billing"))
	orders.await(notReady(v1alpha1.ReasonDependencyCycle), messageHas("orders -> billing -> orders"), available)
	billing.release(noDependencies)
	orders.await(ready)
}

func TestDependencyThatCannotBeReadOrIsAnInvalidReference(t *testing.T) {
	w := newWorld(t)
	w.create(&corev1.ConfigMap{ObjectMeta: w.meta("settings")})
	heal := w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Resource == "configmaps" {
			return intercept.ErrorResponse(http.StatusInternalServerError, "etcd is slow")
		}
		return forward()
	})
	f := w.apply("orders", dependsOn("v1", "ConfigMap", "settings"))
	f.await(dependencies("Unknown", v1alpha1.ReasonDependencyGetFailed))
	heal()
	f.await(ready)
	w.eventually("the watch", func() bool { return w.api.Watching("configmaps") == 1 })

	// Validation at admission cannot know that this kind is cluster-scoped.
	f.write(noDependencies, dependsOn("v1", "Namespace", "default"))
	f.await(dependencies("False", v1alpha1.ReasonReferenceError), messageHas("lives in a namespace"))
	w.eventually("the watch to end", func() bool { return w.api.Watching("configmaps") == 0 })

	// The admission policy matches patterns, so it misses the capitalized key "Namespace". Go's JSON decoder
	// ignores case, and reads that key as the namespace.
	f.release(noDependencies)
	w.kubectl("", "annotate", "wd", "orders",
		dependency.Annotation+`={"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "Namespace": "kube-system"}`)
	f.await(dependencies("False", v1alpha1.ReasonReferenceError), messageHas("in this namespace"))
}

func TestMalformedDependencyIsRefusedOnApply(t *testing.T) {
	regular.parallel(t)
	field := func(refs string) string { return plainManifest + "  dependsOn: [" + refs + "]\n" }
	annotated := func(text string) string {
		return strings.Replace(plainManifest, "namespace: default}",
			"namespace: default, annotations: {knative.dev/dependency: '"+text+"'}}", 1)
	}
	const job = "{apiVersion: batch/v1, kind: Job, name: migrate},"
	for manifest, wantError := range map[string]string{
		field(strings.Repeat(job, 32)):                              "",
		field(strings.Repeat(job, 33)):                              "at most 32",
		field("{apiVersion: batch/v1, kind: job, name: a}"):         "such as Job",
		field("{apiVersion: batch/, kind: Job, name: a}"):           "such as batch/v1",
		field("{apiVersion: batch/v1, kind: Job, name: ns/a}"):      "without the namespace",
		field("{apiVersion: v1, kind: Secret, name: a}"):            "a Secret cannot",
		field("{apiVersion: v1, kind: Pod, name: a, namespace: b}"): "unknown field",

		annotated(`{"kind":"PingSource","name":"a","apiVersion":"sources.knative.dev/v1"}`):    "",
		annotated(` { "apiVersion": "v1", "kind": "Pod", "name": "a", "namespace": "" } `):     "",
		annotated(`{"apiVersion": "v1", "kind": "Pod", "name": "a", "namespace": "default"}`):  "",
		annotated(`{"apiVersion": "v1", "kind": "Pod", "name": "a", "namespace": "xdefault"}`): "in this namespace",
		annotated(`{"apiVersion": "v1", "kind": "Secret", "name": "a"}`):                       "a Secret cannot",
		annotated(`{"apiVersion": "v1", "kind": "Pod"}`):                                       "must be JSON such as",
		annotated(`{apiVersion: v1, kind: Pod, name: a}`):                                      "must be JSON such as",
	} {
		if gotError := admit(t, manifest); (gotError == "") != (wantError == "") || !strings.Contains(gotError, wantError) {
			t.Errorf("%s\nthe server said %q, want %q", manifest, gotError, wantError)
		}
	}
}
