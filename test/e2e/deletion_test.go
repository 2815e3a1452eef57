package e2e

import (
	"fmt"
	"strings"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

var deleting = notReady(v1alpha1.ReasonDeleting)

func policy(name v1alpha1.DeletionPolicy) change {
	return func(s *spec) { s.Sunset.DeletionPolicy = name }
}

func (f *fixture) remove(cascade metav1.DeletionPropagation) {
	f.Helper()
	f.check(local.Client.Delete(f.ctx, f.get(), client.PropagationPolicy(cascade)))
}

func (w *world) awaitAbsent(key client.ObjectKey, object client.Object) {
	w.Helper()
	w.eventually(key.Name+" to go", func() bool { return apierrors.IsNotFound(local.Client.Get(w.ctx, key, object)) })
}

func (f *fixture) awaitDeleted() {
	f.Helper()
	f.awaitAbsent(f.id, &v1alpha1.WorkerDeployment{})
}

func TestDeletedUnderAnOpenPinnedWorkflow(t *testing.T) {
	w := newWorld(t)
	w.template("scaler", hpaTemplate, "")
	f, v1 := w.running(steps("1h", 25))
	pinned := f.pin(v1)
	v2 := f.edit(image("v2"))
	f.await(ramping(25))
	for _, entry := range f.get().ManagedFields {
		if entry.Manager == "rollcall" && strings.Contains(entry.FieldsV1.String(), "f:spec") {
			t.Errorf("the controller owns part of the spec: %s", entry.FieldsV1)
		}
	}

	w.kubectl("", "delete", "wd/orders", "connection/temporal", "--wait=false")
	w.contains(f.await(deleting, messageHas(pinned.GetID())).message(), `"deletionPolicy":"Force"`)
	equal(t, "routing", f.current()+f.rampingBuild(), "")
	f.write(image("v3"))
	f.await(deleting, messageHas("its spec will not take effect"), gone(v2))
	equal(t, "versions", f.status().VersionCount, 1)

	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	f.awaitDeleted()
	w.awaitAbsent(w.key("temporal"), &v1alpha1.Connection{})
	w.awaitRendered(hpaKind)
	equal(t, "left in Kubernetes", w.kubectl("", "get", "deployments,controllerrevisions,pods",
		"-l", "temporal.io/deployment-name=orders", "-o", "name"), "")
	_, err := w.direct.WorkflowService().DescribeWorkerDeployment(w.ctx, &workflowservice.DescribeWorkerDeploymentRequest{
		Namespace: "default", DeploymentName: f.temporalName(),
	})
	w.contains(fmt.Sprint(err), "no Worker Deployment found")
}

func TestDeletedInTheForeground(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pinned, before := f.pin(v1), f.deployment(v1).UID
	f.remove(metav1.DeletePropagationForeground)
	recreated := predicate{"a new Deployment", func(s status) bool { return s.version(v1).Deployment.UID != before }}
	after := f.await(deleting, podsOf(v1, 1), recreated).version(v1).Deployment.UID
	f.awaitReconciles(2)
	equal(t, "the Deployment that came back", f.deployment(v1).UID, after)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	f.awaitDeleted()
}

func TestDeletedLeavingOrphans(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*fixture){
		"by policy": func(f *fixture) {
			f.edit(policy(v1alpha1.DeletionOrphan))
			f.remove(metav1.DeletePropagationBackground)
		},
		"by cascade while the controller is away": func(f *fixture) {
			f.killController()
			f.remove(metav1.DeletePropagationOrphan)
			f.eventually("the garbage collector", func() bool { return len(f.get().Finalizers) == 1 })
			f.startController()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f, v1 := w.running()
			pod := f.pods(v1)[0].UID
			remove(f)
			f.awaitDeleted()
			equal(t, "owners", len(f.deployment(v1).OwnerReferences), 0)
			equal(t, "revisions", len(f.revisions(v1)), 0)
			equal(t, "a workflow runs on", f.result(f.start("orders", order{})), v1)
			w.running()
			equal(t, "the pod, once adopted again", f.pods(v1)[0].UID, pod)
		})
	}
}

func TestOrphanPolicyUnderADeletionInTheForeground(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(policy(v1alpha1.DeletionOrphan))
	pinned := f.pin(v1)
	w.killController()
	f.remove(metav1.DeletePropagationForeground)
	w.eventually("the garbage collector", func() bool { return len(f.deployments(v1)) == 0 })
	w.startController()
	f.awaitDeleted()
	equal(t, "owners", len(f.deployment(v1).OwnerReferences), 0)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestDeletionIsForced(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(policy(v1alpha1.DeletionForce))
	f.pin(v1)
	name := f.deployment(v1).Name
	refusals, heal := w.failing(errUnavailable, "SetWorkerDeploymentCurrentVersion")
	f.remove(metav1.DeletePropagationBackground)
	w.eventually("a first try to fail", func() bool { return refusals.Load() > 0 })
	heal()
	f.awaitDeleted()
	equal(t, "current", f.current(), "")
	w.awaitAbsent(w.key(name), &appsv1.Deployment{})
}

func TestDeletedWhenTemporalIsGoneOrWasNeverReached(t *testing.T) {
	w := newWorld(t)
	never := w.apply("never", connection("missing"))
	never.await(notReady(v1alpha1.ReasonConnectionNotFound))
	never.remove(metav1.DeletePropagationBackground)
	w.awaitAbsent(never.id, &v1alpha1.WorkerDeployment{})

	f, v1 := w.running()
	w.failing(errUnavailable)
	f.remove(metav1.DeletePropagationBackground)
	message := f.await(deleting, messageHas("the network is down"), podsOf(v1, 1)).message()
	_, command, _ := strings.Cut(message, "To stop waiting: kubectl ")
	w.kubectl("", strings.Fields(strings.ReplaceAll(command, "'", ""))...)
	f.awaitDeleted()
}

func TestWholeNamespaceIsDeleted(t *testing.T) {
	w := newWorld(t)
	deletedNamespace := w.newNamespace()
	w.args = append(w.args, "--watch-namespaces="+w.namespace+","+deletedNamespace)
	w.restartController()
	object := w.manifest("orders")
	object.Namespace = deletedNamespace
	w.create(&v1alpha1.Connection{
		ObjectMeta: metav1.ObjectMeta{Namespace: deletedNamespace, Name: "temporal"},
		Spec:       v1alpha1.ConnectionSpec{HostPort: w.temporal.Address},
	})
	w.create(object)
	f := &fixture{w, client.ObjectKeyFromObject(object)}
	v1 := f.await(ready).TargetVersion.BuildID
	f.pin(v1)

	w.kubectl("", "delete", "namespace", deletedNamespace, "--wait=false")
	w.awaitAbsent(client.ObjectKey{Name: deletedNamespace}, &corev1.Namespace{})
	equal(t, "current", f.current(), v1)
	var events corev1.EventList
	w.check(local.Client.List(w.ctx, &events, client.InNamespace("default"),
		client.MatchingFields{"involvedObject.name": deletedNamespace}))
	if len(events.Items) != 1 {
		t.Fatalf("the Namespace has the events %v", events.Items)
	}
	w.contains(events.Items[0].Type+" "+events.Items[0].Message, "Warning WorkerDeployment orders",
		"describe --name "+f.temporalName())
}

func TestLastUserOfAConnectionMovesAway(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "0s"))
	pinned := f.pin(v1)
	w.setConnection("other", v1alpha1.ConnectionSpec{HostPort: w.temporal.Address})
	f.release(connection("other"), image("v2"))
	w.kubectl("", "delete", "connection/temporal", "--wait=false")
	f.awaitReconciles(2)
	w.check(local.Client.Get(w.ctx, w.key("temporal"), &v1alpha1.Connection{}))
	f.approve(pinned)
	w.awaitAbsent(w.key("temporal"), &v1alpha1.Connection{})
}
