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
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// createLease creates the leader election Lease of temporal-worker-controller, with a pod as its holder.
func (w *world) createLease(pod client.ObjectKey, seconds int32) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "98e39f52.temporal.io"},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new(pod.Name + "_0b7e5c1a"), LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro()),
		},
	}
	w.create(lease)
	return lease
}

// holdLease creates that Lease, and renews it for as long as the pod exists.
func (w *world) holdLease(pod client.ObjectKey) {
	lease := w.createLease(pod, 15)
	go wait.UntilWithContext(w.Context(), func(ctx context.Context) {
		if w.cluster.Client.Get(ctx, pod, &corev1.Pod{}) == nil {
			lease.Spec.RenewTime = new(metav1.NowMicro())
			_ = w.cluster.Client.Update(ctx, lease) // The next try follows in a second.
		}
	}, time.Second)
}

// deployAsUpstream creates a version's Deployment as temporal-worker-controller would, by the rules that the
// test vectors fix. It waits until the version polls, and returns the build ID.
func (f *fixture) deployAsUpstream(owner client.Object, kind string, changes ...change) string {
	f.Helper()
	parsed := state.ParseSpec(f.manifest(f.id.Name, changes...))
	build := workload.ComputeBuildID(parsed.Groups)
	deployment := parsed.Worker.Render(build, parsed.Groups[0], v1alpha1.ConnectionSpec{HostPort: f.cluster.Temporal})
	deployment.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind(kind)),
	}
	f.create(deployment)
	f.eventually("both queues of "+string(build), func() bool {
		// The error is ignored, because Temporal does not know the version before its first poll.
		options := sdk.WorkerDeploymentDescribeVersionOptions{BuildID: string(build)}
		described, _ := f.handle().DescribeVersion(f.ctx, options)
		return len(described.Info.TaskQueuesInfos) == 2
	})
	return string(build)
}

// createUnstructured creates an object of any kind in the API group temporal.io.
func (w *world) createUnstructured(kind, name string, spec any, finalizers ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{
		Object: map[string]any{"spec": must(runtime.DefaultUnstructuredConverter.ToUnstructured(spec))(w)},
	}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(w.namespace)
	object.SetName(name)
	object.SetFinalizers(finalizers)
	w.create(object)
	return object
}

// leftoverWebhook has no server behind it, so every request that it matches is rejected.
const leftoverWebhook = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
metadata: {name: workers-validating}, webhooks: [{
name: templates.temporal.example.test, admissionReviewVersions: [v1], sideEffects: None,
clientConfig: {service: {namespace: temporal-system, name: gone}},
rules: [{apiGroups: [temporal.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE, DELETE],
resources: [workerresourcetemplates, workerdeployments]}]}]}`

func TestTakeoverInMidRamp(t *testing.T) {
	emptyCluster(t).takeOverInMidRamp("--server-side=false", "--take-ownership --server-side=true --force-conflicts")
}

// takeOverInMidRamp follows docs/switching.md. It installs the old charts with the Helm flag clientSide, and upgrades
// with takeOwnership.
func (w *world) takeOverInMidRamp(clientSide, takeOwnership string) {
	t := w.T
	const release = " workers --namespace=temporal-system --wait --timeout=3m "
	const protection = "temporal.io/delete-protection"
	w.helm("install workers-crds test/e2e/testdata/incumbent-crds " +
		"--namespace=temporal-system --create-namespace --wait " + clientSide)
	w.helm("install" + release + "test/e2e/testdata/incumbent --take-ownership " + clientSide)
	manager := w.kubectl("", "get", "pods", "--namespace=temporal-system", "-o", "jsonpath={.items[0].metadata.name}")
	w.holdLease(client.ObjectKey{Namespace: "temporal-system", Name: manager})
	connection := &v1alpha1.ConnectionSpec{HostPort: w.cluster.Temporal}
	w.createUnstructured("Connection", "temporal", connection, protection)
	w.createUnstructured("TemporalConnection", "temporal", connection, "temporal.io/migration-guard", protection)

	// "mail" is an object of the old kind, with a template. It has the oldest form of temporal-worker-controller's
	// manager identity.
	mail := &fixture{w, w.key("mail")}
	old := w.createUnstructured("TemporalWorkerDeployment", "mail", &w.manifest("mail").Spec,
		"temporal.io/migration-guard", protection)
	mailBuild := mail.deployAsUpstream(old, "TemporalWorkerDeployment")
	mail.promoteByHand(mailBuild)
	mail.setManager("temporal-worker-controller")
	template := &v1alpha1.WorkerResourceTemplate{ObjectMeta: w.meta("budget"), Spec: v1alpha1.WorkerResourceTemplateSpec{
		TemporalWorkerDeploymentRef: &v1alpha1.WorkerDeploymentReference{Name: "mail"},
		Template: runtime.RawExtension{Raw: []byte(`{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", ` +
			`"spec": {"minAvailable": 1, "selector": {"matchLabels": {}}}}`)},
	}}
	template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(old, old.GroupVersionKind())}
	w.create(template)
	place := workload.Place{
		Worker: workload.Worker{Namespace: w.namespace, Name: "mail"}, Build: workload.BuildID(mailBuild),
	}
	rendered := must(workload.RenderResource(template, place, false))(t)
	rendered.SetAnnotations(nil)
	w.check(w.cluster.Client.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(rendered.Unstructured),
		client.FieldOwner("temporal-worker-controller")))

	// "orders" is in the middle of a ramp, and has the form of the manager identity without a UID. Its gate has
	// passed, and Temporal has since deleted the gate's workflow at the end of retention.
	f := &fixture{w, w.key("orders")}
	changes := []change{image("v2"), gate(`{"fail": "the gate ran again"}`), steps("75s", 25)}
	object := w.createUnstructured("WorkerDeployment", "orders", &w.manifest("orders", changes...).Spec, protection)
	v1, v2 := f.deployAsUpstream(object, "WorkerDeployment"), f.deployAsUpstream(object, "WorkerDeployment", changes...)
	f.promoteByHand(v1)
	pinned := f.pin(v1)
	w.setStatus("workerdeployment/orders", fmt.Sprintf(`{"managerIdentity": "workers/temporal-system",
"currentVersion": {"buildID": %q, "status": "Current"},
"targetVersion": {"buildID": %q, "status": "Ramping", "rampPercentage": 25, "deployment": {"name": %q},
"testWorkflows": [{"workflowID": %q, "runID": "gone", "taskQueue": %q, "status": "Completed"}]}}`,
		v1, v2, f.deployment(v2).Name, f.gateID(v2), w.queue("orders")))
	w.kubectl("", "patch", "connection/temporal", "--type=merge", "--patch", `{"spec": {"retries": 3}}`)
	stray := w.createUnstructured("WorkerDeployment", "stray", &w.manifest("stray").Spec)
	w.expectCLI(1, "migrate --check", "the field spec.retries would be dropped",
		"TemporalWorkerDeployment "+w.namespace+"/mail is of an old kind",
		"stray: no Deployment has the build ID", "--manager-identity=workers/temporal-system/",
		"Helm release workers-crds owns the CRDs", "memory limit of 256Mi")
	w.check(w.cluster.Client.Delete(w.ctx, stray))
	w.kubectl("", "patch", "connection/temporal", "--type=merge", "--patch", `{"spec": {"retries": null}}`)
	w.apply("mail")
	w.kubectl(leftoverWebhook, "apply", "-f", "-")
	w.expectCLI(0, "migrate --check", "keep every field", "None would restart, in 2 WorkerDeployments",
		"validatingwebhookconfiguration/workers-validating")

	upgrade := "upgrade" + release + "charts/rollcall --values=test/e2e/testdata/incumbent/values.yaml " +
		takeOwnership + " --set=image.repository=rollcall"
	w.kubectl("", "create", "deployment", "workers-cert-manager", "--namespace=temporal-system",
		"--image=cert-manager", "--replicas=0")
	w.kubectl("", "annotate", "deployment/workers-cert-manager", "--namespace=temporal-system",
		"meta.helm.sh/release-name=workers", "meta.helm.sh/release-namespace=temporal-system")
	w.expectCLI(0, "migrate --check", "Helm release workers also installed cert-manager")
	_, err := w.cluster.Helm(w.ctx, strings.Fields(upgrade+" --set=certmanager.install=true")...)
	w.contains(fmt.Sprint(err), "also installed cert-manager")

	templates := func() string {
		return w.kubectl("", "get", "deployments,pods",
			"-o", `jsonpath={range .items[*]}{.metadata.uid} {.spec.template}{"\n"}{end}`)
	}
	before := templates()
	must(f.handle().SetRampingVersion(w.ctx, sdk.WorkerDeploymentSetRampingVersionOptions{BuildID: v2, Percentage: 25}))(t)
	f.setManager("workers/temporal-system")
	began := f.describe().GetRoutingConfig().GetRampingVersionPercentageChangedTime().AsTime()
	w.contains(w.helm(upgrade), "were ignored: authProxy, certmanager, webhook", "memory is 256Mi, which is too low")
	equal(t, "the Namespace that the release made",
		w.kubectl("", "get", "namespace/workers", "-o", "jsonpath={.status.phase}"), "Active")
	s := f.await(ready, versionIs(v1, v1alpha1.VersionDraining), notDegraded)
	length := f.describe().GetRoutingConfig().GetCurrentVersionChangedTime().AsTime().Sub(began)
	if t.Logf("a step of 75 s lasted %s", length); (length - 75*time.Second).Abs() > 3*time.Second {
		t.Error("want the step to end on time")
	}
	equal(t, "the manager identity has its new form",
		strings.HasPrefix(s.ManagerIdentity, "workers/temporal-system/"), true)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	equal(t, "events", f.eventReasons(), "RolloutComplete")

	unrelatedWebhook := strings.NewReplacer(
		"workers-validating", "another-operator",
		"workerresourcetemplates, workerdeployments", "temporalclusters",
	).Replace(leftoverWebhook)
	w.kubectl(unrelatedWebhook, "apply", "-f", "-")
	w.expectCLI(0, "doctor", "kubectl delete validatingwebhookconfiguration/workers-validating")
	w.kubectl("", "delete", "validatingwebhookconfiguration/workers-validating")
	mail.await(ready, notDegraded)
	w.kubectl("", "wait", "temporalworkerdeployment/mail", "temporalconnection/temporal",
		`--for=jsonpath={.metadata.labels.temporal\.io/migrated-to-wd}=true`, "--timeout=90s")
	w.kubectl("", "delete", "temporalworkerdeployment/mail", "temporalconnection/temporal",
		"--cascade=foreground", "--timeout=90s")
	w.kubectl("", "wait", "workerresourcetemplate/budget", "--for=condition=Ready", "--timeout=90s")
	equal(t, "the rendered resources",
		w.kubectl("", "get", "poddisruptionbudgets", "-o", "jsonpath={.items[*].metadata.uid}"), string(rendered.GetUID()))
	equal(t, "Deployments, their templates and pods", templates(), before)
	mail.release(image("v2"))
	w.contains(w.podLogs(), "RolloutComplete")

	// Follow the remaining steps of docs/switching.md, and then its steps for switching back.
	w.kubectl("", "delete", "secret", "--namespace=temporal-system", "--selector=owner=helm,name=workers-crds")
	w.helm("rollback workers 1 --namespace=temporal-system")
	w.contains(w.kubectl("", "get", "deployments", "--namespace=temporal-system", "-o", "name"), "workers-manager")
	equal(t, "the CRD's deletion", w.kubectl("", "get", "crd/workerdeployments.temporal.io",
		"-o", "jsonpath={.metadata.deletionTimestamp}"), "")
	equal(t, "the object's deletion", f.get().DeletionTimestamp, nil)
}

func TestNamespaceThatTheUpstreamControllerWatchesIsNotReconciled(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.newNamespace(), Name: "manager"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "manager", Image: "example.test/temporal-worker-controller:v1-silent",
			Args: []string{"--leader-elect", "--watch-namespaces", "billing," + w.namespace},
		}}},
	}
	w.create(pod)
	w.allowStatusWrites(client.ObjectKey{Namespace: pod.Namespace, Name: "default"})
	w.holdLease(client.ObjectKeyFromObject(pod))
	w.startController()
	f := w.apply("orders")
	w.awaitControllerCondition("Available", "False Takeover_IncumbentRunning")
	f.expectWhy("rollcall doctor", "is not reconciling", "temporal-worker-controller runs")
	f.expectEvents(v1alpha1.ReasonIncumbentRunning, 1)
	equal(t, "statuses written meanwhile", f.statusCount(), 0)
	w.check(local.Client.Delete(w.ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "98e39f52.temporal.io"},
	}))
	released := time.Now()
	f.await(ready)
	equal(t, "Rollcall waited for another leader to take the Lease", time.Since(released) > 10*time.Second, true)
}

func TestNothingIsReconciledUntilItIsKnownWhetherTheUpstreamControllerRuns(t *testing.T) {
	w := newWorld(t, alone)
	w.killController()
	allow := w.forbid("leases")
	w.startController()
	f := w.apply("orders")
	w.awaitControllerCondition("Available", "False Takeover_IncumbentRunning")
	f.expectWhy("rollcall doctor", "cannot be listed")
	equal(t, "statuses written meanwhile", f.statusCount(), 0)
	allow()
	f.await(ready)
}
