package e2e

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// In these tests, a WorkerDeployment or its child objects are lost, damaged or created again.

// recreate exports the object without its status, deletes it with --cascade=orphan, and creates it again.
func (f *fixture) recreate(changes ...change) {
	f.Helper()
	old := f.get()
	export := &v1alpha1.WorkerDeployment{ObjectMeta: f.meta(f.id.Name), Spec: old.Spec}
	export.Annotations = old.Annotations
	for _, apply := range changes {
		apply(&export.Spec)
	}
	f.remove(metav1.DeletePropagationOrphan)
	f.awaitDeleted()
	f.create(export)
}

func TestRestoreReplaysNoRequest(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	v2 := f.release(image("v2"))
	w.expectCLI(0, "rollback orders")
	f.await(versionIs(v1, v1alpha1.VersionCurrent))
	w.expectCLI(0, "retry orders")
	f.await(ready)
	w.kubectl("", "annotate", "wd/orders", v1alpha1.VerbRetry.Annotation()+"-")

	f.recreate()
	f.await(ready)
	f.stays(ready, versionIs(v2, v1alpha1.VersionCurrent))
	f.expectEvents(v1alpha1.ReasonRollbackRequested, 1)
}

func TestRestoreLosesNoVerdictOrPause(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 50), analysed(v1alpha1.Analysis{}))
	f.write(image("v2-ordersfail"))
	stop := f.traffic(order{})
	f.await(withdrawn)
	stop()
	f.recreate()
	f.await(withdrawn, messageHas("workflows failed"))
	f.stays(withdrawn)
	equal(t, "the ramping version", f.rampingBuild(), "")

	f.write(image("v3"))
	f.await(ramping(50))
	w.expectCLI(0, "pause orders")
	f.recreate()
	f.await(notReady(v1alpha1.ReasonPaused), ramping(50))
}

func TestObjectIsCreatedAgainForAnotherTemporalNamespace(t *testing.T) {
	w := newWorld(t)
	other := rand.Text()
	must(w.direct.WorkflowService().RegisterNamespace(w.ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: other, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	}))(t)
	f, v1 := w.running(sunset("0s", "0s"))
	pinned, pod := f.pin(v1), f.pods(v1)[0].UID
	f.recreate(image("v2"), func(s *spec) { s.WorkerOptions.TemporalNamespace = other })
	s := f.await(ready, degraded(v1alpha1.ReasonUnmanagedWorkers))
	w.contains(s.problem(v1alpha1.ReasonUnmanagedWorkers), f.deployment(v1).Name, `"default"`)
	f.awaitReconciles(2)
	equal(t, "the old pod", f.pods(v1)[0].UID, pod)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	w.check(local.Client.Delete(w.ctx, f.deployment(v1)))
	f.await(notDegraded)
}

func (f *fixture) annotateRevision(build, change string) {
	f.Helper()
	f.kubectl("", "annotate", "--overwrite", "controllerrevision/"+f.revisions(build)[0].Name,
		workload.AnnotationRecord+change)
}

func TestRecordCannotBeParsed(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 25))
	v2 := f.edit(image("v2"))
	f.await(ramping(25))
	w.expectCLI(0, "abort orders")
	f.await(aborted)
	f.awaitReconciles(1)
	f.annotateRevision(v2, `={"steering": {"abor`)
	unreadable := stalled(v1alpha1.ReasonRecordUnreadable)
	f.await(unreadable, messageHas(workload.AnnotationRecord))
	w.restartController()
	f.stays(unreadable)
	equal(t, "the ramping version", f.rampingBuild(), "")
	w.expectCLI(0, "retry orders")
	f.await(ramping(25), notDegraded)
}

func TestRecordIsRemoved(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 25, 50))
	v2 := f.edit(image("v2"))
	f.await(ramping(25))
	w.expectCLI(0, "pause orders")
	f.awaitReconciles(1)
	f.annotateRevision(v2, "-")
	w.eventually("the record to come back", func() bool {
		return slices.ContainsFunc(f.revisions(v2), func(r appsv1.ControllerRevision) bool {
			return strings.Contains(r.Annotations[workload.AnnotationRecord], `"paused":true`)
		})
	})
	w.expectCLI(0, "promote orders --full")
	f.await(ready, notDegraded)
}

func TestPausedDeploymentIsDeletedAndComesBackRunning(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pinned := f.pin(v1)
	f.release(image("v2"))
	w.kubectl("", "rollout", "pause", "deployment/"+f.deployment(v1).Name)
	f.awaitReconciles(2)
	deleted := f.deployment(v1)
	w.check(local.Client.Delete(w.ctx, deleted))
	f.await(podsOf(v1, 1), predicate{"a new Deployment", func(s status) bool {
		return s.version(v1).Deployment.UID != deleted.UID
	}})
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestRelabelledDeploymentLeavesNoDuplicate(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	original := f.deployment(v1)
	for _, change := range []string{
		workload.LabelBuildID + "=another", workload.LabelBuildID + "-", workload.LabelName + "-",
	} {
		w.kubectl("", "label", "--overwrite", "deployment/"+original.Name, change)
		w.eventually("a Deployment with the labels", func() bool { return len(f.deployments(v1)) == 1 })
		if f.deployment(v1).UID != original.UID {
			t.Fatalf("after %s, there is a second Deployment", change)
		}
	}
	f.await(ready, notDegraded)
	var all appsv1.DeploymentList
	w.check(local.Client.List(w.ctx, &all, client.InNamespace(w.namespace),
		client.MatchingLabels{workload.LabelName: "orders"}))
	equal(t, "Deployments", len(all.Items), 1)
}

func TestDeletedAfterSomebodyDeletedTheWorkerDeploymentInTemporal(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	f.edit(replicas(0))
	w.killController()
	f.setManager("")
	must(f.handle().SetCurrentVersion(w.ctx, sdk.WorkerDeploymentSetCurrentVersionOptions{}))(t)
	w.eventually("Temporal to let the version go", func() bool {
		_, err := f.handle().DeleteVersion(w.ctx, sdk.WorkerDeploymentDeleteVersionOptions{BuildID: v1, SkipDrainage: true})
		return err == nil
	})
	must(w.direct.WorkerDeploymentClient().Delete(w.ctx, sdk.WorkerDeploymentDeleteOptions{Name: f.temporalName()}))(t)
	f.remove(metav1.DeletePropagationBackground)
	w.startController()
	f.awaitDeleted()
}
