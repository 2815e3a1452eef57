package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "go.temporal.io/sdk/client"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// createLease makes the incumbent's Lease, in the name of a pod.
func (w *world) createLease(pod client.ObjectKey, seconds int32) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "98e39f52.temporal.io"}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new(pod.Name + "_0b7e5c1a"), LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro()),
	}}
	w.create(lease)
	return lease
}

// holdLease renews it for as long as the pod exists.
func (w *world) holdLease(pod client.ObjectKey) {
	lease := w.createLease(pod, 15)
	go wait.UntilWithContext(w.Context(), func(ctx context.Context) {
		if w.cluster.Client.Get(ctx, pod, &corev1.Pod{}) == nil {
			lease.Spec.RenewTime = new(metav1.NowMicro())
			_ = w.cluster.Client.Update(ctx, lease) // The next try follows in a second.
		}
	}, time.Second)
}

// asTheIncumbent creates a version's Deployment by the rules that the vectors pin, and waits for its poll.
func (f *fleet) asTheIncumbent(owner client.Object, kind string, changes ...change) string {
	f.Helper()
	parsed := rollout.ParseSpec(f.manifest(f.id.Name, changes...))
	build := workload.ComputeBuildID(parsed.Groups)
	deployment := parsed.Worker.Render(build, parsed.Groups[0], v1alpha1.ConnectionSpec{HostPort: f.cluster.Temporal})
	deployment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind(kind))}
	f.create(deployment)
	f.eventually("both queues of "+string(build), func() bool {
		described, _ := f.handle().DescribeVersion(f.ctx, sdk.WorkerDeploymentDescribeVersionOptions{BuildID: string(build)}) // It is not found at first.
		return len(described.Info.TaskQueuesInfos) == 2
	})
	return string(build)
}

// stored creates an object of any of temporal.io's kinds.
func (w *world) stored(kind, name string, spec any, finalizers ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": must(runtime.DefaultUnstructuredConverter.ToUnstructured(spec))(w)}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(w.namespace)
	object.SetName(name)
	object.SetFinalizers(finalizers)
	w.create(object)
	return object
}

// leftoverWebhook has no server, and so refuses whatever it is asked about.
const leftoverWebhook = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: workers-validating}, webhooks: [{
name: templates.temporal.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: temporal-system, name: gone}},
rules: [{apiGroups: [temporal.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE, DELETE], resources: [workerresourcetemplates, workerdeployments]}]}]}`

func TestTakeoverInMidRamp(t *testing.T) {
	w := emptyCluster(t)
	const release, protection = " workers --namespace=temporal-system --wait --timeout=3m ", "temporal.io/delete-protection"
	w.helm("install workers-crds test/e2e/testdata/incumbent-crds --namespace=temporal-system --create-namespace --wait --server-side=false")
	w.helm("install" + release + "test/e2e/testdata/incumbent --server-side=false --take-ownership")
	w.holdLease(client.ObjectKey{Namespace: "temporal-system", Name: w.kubectl("", "get", "pods", "--namespace=temporal-system", "-o", "jsonpath={.items[0].metadata.name}")})
	connection := &v1alpha1.ConnectionSpec{HostPort: w.cluster.Temporal}
	w.stored("Connection", "temporal", connection, protection)
	w.stored("TemporalConnection", "temporal", connection, "temporal.io/migration-guard", protection)

	// An object of the old kind, with a template, under the incumbent's first identity.
	mail := &fleet{w, w.key("mail")}
	old := w.stored("TemporalWorkerDeployment", "mail", &w.manifest("mail").Spec, "temporal.io/migration-guard", protection)
	mailBuild := mail.asTheIncumbent(old, "TemporalWorkerDeployment")
	mail.promoteByHand(mailBuild)
	mail.setManager("temporal-worker-controller")
	template := &v1alpha1.WorkerResourceTemplate{ObjectMeta: w.meta("budget"), Spec: v1alpha1.WorkerResourceTemplateSpec{
		TemporalWorkerDeploymentRef: &v1alpha1.WorkerDeploymentReference{Name: "mail"},
		Template:                    runtime.RawExtension{Raw: []byte(`{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": {"minAvailable": 1, "selector": {"matchLabels": {}}}}`)},
	}}
	template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(old, old.GroupVersionKind())}
	w.create(template)
	copied := must(workload.RenderResource(template, workload.Place{Worker: workload.Worker{Namespace: w.namespace, Name: "mail"}, Build: workload.BuildID(mailBuild)}, false))(t)
	copied.SetAnnotations(nil)
	w.check(w.cluster.Client.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(copied.Unstructured), client.FieldOwner("temporal-worker-controller")))

	// An object in mid-ramp, under the identity without a UID. Its gate has passed, and left retention.
	f, changes := &fleet{w, w.key("orders")}, []change{image("v2"), gate(`{"fail": "the gate ran again"}`), steps("75s", 25)}
	object := w.stored("WorkerDeployment", "orders", &w.manifest("orders", changes...).Spec, protection)
	v1, v2 := f.asTheIncumbent(object, "WorkerDeployment"), f.asTheIncumbent(object, "WorkerDeployment", changes...)
	f.promoteByHand(v1)
	pinned := f.pin(v1)
	w.setStatus("workerdeployment/orders", fmt.Sprintf(`{"managerIdentity": "workers/temporal-system", "currentVersion": {"buildID": %q, "status": "Current"},
"targetVersion": {"buildID": %q, "status": "Ramping", "rampPercentage": 25, "deployment": {"name": %q},
"testWorkflows": [{"workflowID": %q, "runID": "gone", "taskQueue": %q, "status": "Completed"}]}}`,
		v1, v2, f.deployment(v2).Name, f.gateID(v2), w.queue("orders")))
	w.kubectl("", "patch", "connection/temporal", "--type=merge", "--patch", `{"spec": {"retries": 3}}`)
	stray := w.stored("WorkerDeployment", "stray", &w.manifest("stray").Spec)
	w.prints(1, "migrate --check", "the field spec.retries would be dropped", "TemporalWorkerDeployment "+w.namespace+"/mail is of an old kind",
		"stray: no Deployment has the build ID", "--manager-identity=workers/temporal-system/", "release workers-crds owns the CRDs")
	w.check(w.cluster.Client.Delete(w.ctx, stray))
	w.kubectl("", "patch", "connection/temporal", "--type=merge", "--patch", `{"spec": {"retries": null}}`)
	w.apply("mail")
	w.kubectl(leftoverWebhook, "apply", "-f", "-")
	w.prints(0, "migrate --check", "keep every field", "None would restart, in 2 WorkerDeployments", "validatingwebhookconfiguration/workers-validating")

	const upgrade = "upgrade" + release + "charts/rollcall --values=test/e2e/testdata/incumbent/values.yaml --take-ownership --server-side=true --force-conflicts --set=image.repository=rollcall"
	w.kubectl("", "create", "deployment", "workers-cert-manager", "--namespace=temporal-system", "--image=cert-manager", "--replicas=0")
	w.kubectl("", "annotate", "deployment/workers-cert-manager", "--namespace=temporal-system", "meta.helm.sh/release-name=workers")
	_, err := w.cluster.Helm(w.ctx, strings.Fields(upgrade+" --set=certmanager.install=true")...)
	w.contains(fmt.Sprint(err), "also installed cert-manager")

	templates := func() string {
		return w.kubectl("", "get", "deployments,pods", "-o", `jsonpath={range .items[*]}{.metadata.uid} {.spec.template}{"\n"}{end}`)
	}
	before := templates()
	must(f.handle().SetRampingVersion(w.ctx, sdk.WorkerDeploymentSetRampingVersionOptions{BuildID: v2, Percentage: 25}))(t)
	f.setManager("workers/temporal-system")
	began := f.describe().GetRoutingConfig().GetRampingVersionPercentageChangedTime().AsTime()
	w.contains(w.helm(upgrade), "were ignored: authProxy, certmanager, metrics, securityContext, webhook")
	equal(t, "the Namespace that the release made", w.kubectl("", "get", "namespace/workers", "-o", "jsonpath={.status.phase}"), "Active")
	s := f.await(ready, versionIs(v1, v1alpha1.VersionDraining), unharmed)
	length := f.describe().GetRoutingConfig().GetCurrentVersionChangedTime().AsTime().Sub(began)
	if t.Logf("a step of 75 s lasted %s", length); (length - 75*time.Second).Abs() > 3*time.Second {
		t.Error("want it to end on time")
	}
	equal(t, "the identity's new spelling", strings.HasPrefix(s.ManagerIdentity, "workers/temporal-system/"), true)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	equal(t, "events", f.story(), "RolloutComplete")

	w.kubectl(strings.NewReplacer("workers-validating", "another-operator", "workerresourcetemplates, workerdeployments", "temporalclusters").Replace(leftoverWebhook), "apply", "-f", "-")
	w.prints(0, "doctor", "kubectl delete validatingwebhookconfiguration/workers-validating")
	w.kubectl("", "delete", "validatingwebhookconfiguration/workers-validating")
	mail.await(ready, unharmed)
	w.kubectl("", "wait", "temporalworkerdeployment/mail", "temporalconnection/temporal", `--for=jsonpath={.metadata.labels.temporal\.io/migrated-to-wd}=true`, "--timeout=90s")
	w.kubectl("", "delete", "temporalworkerdeployment/mail", "temporalconnection/temporal", "--cascade=foreground", "--timeout=90s")
	w.kubectl("", "wait", "workerresourcetemplate/budget", "--for=condition=Ready", "--timeout=90s")
	equal(t, "the copies", w.kubectl("", "get", "poddisruptionbudgets", "-o", "jsonpath={.items[*].metadata.uid}"), string(copied.GetUID()))
	equal(t, "Deployments, their templates and pods", templates(), before)
	mail.release(image("v2"))
	w.contains(w.podLogs(), "RolloutComplete")

	// The rest of the manual's steps, and its way back.
	w.kubectl("", "delete", "secret", "--namespace=temporal-system", "--selector=owner=helm,name=workers-crds")
	w.helm("rollback workers 1 --namespace=temporal-system")
	w.contains(w.kubectl("", "get", "deployments", "--namespace=temporal-system", "-o", "name"), "workers-manager")
	equal(t, "the CRD's deletion", w.kubectl("", "get", "crd/workerdeployments.temporal.io", "-o", "jsonpath={.metadata.deletionTimestamp}"), "")
	equal(t, "the object's deletion", f.get().DeletionTimestamp, nil)
}

func TestIncumbentInAnotherNamespaceIsLeftItsOwn(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.newNamespace(), Name: "manager"}, Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "manager", Image: "example.test/temporal-worker-controller:v1-silent", Args: []string{"--leader-elect", "--watch-namespaces", "billing," + w.namespace}},
	}}}
	w.create(pod)
	w.allowStatusWrites(client.ObjectKey{Namespace: pod.Namespace, Name: "default"})
	w.holdLease(client.ObjectKeyFromObject(pod))
	w.startController()
	f := w.apply("orders")
	w.awaitOwn("Available", "False Takeover_IncumbentRunning")
	f.because("rollcall doctor", "not at work", "temporal-worker-controller runs")
	f.announced(v1alpha1.ReasonIncumbentRunning, 1)
	equal(t, "statuses written meanwhile", f.mark(), 0)
	w.check(local.Client.Delete(w.ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "98e39f52.temporal.io"}}))
	released := time.Now()
	f.await(ready)
	equal(t, "its next leader was given time", time.Since(released) > 10*time.Second, true)
}

func TestNothingIsServedUntilItIsKnownWhetherTheIncumbentRuns(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	allow := w.forbid("leases")
	w.startController()
	f := w.apply("orders")
	w.awaitOwn("Available", "False Takeover_IncumbentRunning")
	f.because("rollcall doctor", "cannot be listed")
	equal(t, "statuses written meanwhile", f.mark(), 0)
	allow()
	f.await(ready)
}
