package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/workload"
)

// In these tests, what one tenant writes must not harm another tenant, or gain the controller's permissions.

func TestQuantityThatWouldNeverBeDecodedStallsOnlyItsObject(t *testing.T) {
	w := newWorld(t)
	const endless = `"1e-2000000000"`
	// Remove the quantities even if this test fails, because they would hang the clients of other tests.
	t.Cleanup(func() {
		_, _ = w.cluster.Kubectl(w.ctx, "", "patch", "wd", "requests", "volume", "-n", w.namespace, "--type=merge",
			"--patch", `{"spec":{"template":{"spec":{"volumes":null,"containers":[{"name":"a"}]}}}}`)
	})
	for name, pod := range map[string]*strings.Replacer{
		"requests": strings.NewReplacer("name: worker,", "name: worker, resources: {requests: {cpu: "+endless+"}},"),
		"volume": strings.NewReplacer("containers:",
			"volumes: [{name: a, emptyDir: {sizeLimit: "+endless+"}}], containers:"),
	} {
		w.kubectl(strings.Replace(pod.Replace(plainManifest), "name: orders, namespace: default", "name: "+name, 1),
			"apply", "-f", "-")
	}
	scaler := strings.Replace(hpaTemplate,
		"maxReplicas: 9", "maxReplicas: 9, behavior: {scaleUp: {tolerance: "+endless+"}}", 1)
	w.template("scaler", scaler, "")
	f, _ := w.running()
	f.release(image("v2"))

	w.kubectl("", "wait", "--for=condition=Stalled", "wd/requests", "wd/volume")
	w.awaitTemplate("scaler", "False InvalidSpec", "tolerance")
	w.expectCLI(0, "list", "requests", "volume", "InvalidSpec")
	w.expectCLI(0, "why requests", "spec.template.spec.containers[0].resources.requests.cpu")
	w.expectCLI(0, "get volume", "sizeLimit")
	w.expectCLI(1, "status volume", "InvalidSpec")
	w.kubectl("", "delete", "wd", "requests", "volume")
}

// allowStatusWrites lets a ServiceAccount of another namespace write the status of WorkerDeployments in this
// namespace, as temporal-worker-controller can.
func (w *world) allowStatusWrites(account client.ObjectKey) {
	w.Helper()
	w.kubectl("", "create", "role", "incumbent", "--verb=update", "--resource=workerdeployments.temporal.io/status")
	w.kubectl("", "create", "rolebinding", "incumbent", "--role=incumbent",
		"--serviceaccount="+account.Namespace+":"+account.Name)
	w.eventually("the role to take effect", func() bool {
		_, err := w.cluster.Kubectl(w.ctx, "", "auth", "can-i", "update",
			"workerdeployments.temporal.io", "--subresource=status",
			"-n", w.namespace, "--as=system:serviceaccount:"+account.Namespace+":"+account.Name)
		return err == nil
	})
}

// A Lease that the controller accepts as temporal-worker-controller's would stop the controllers of all tests,
// so this test has its own cluster.
func TestLeaseOfATenantDoesNotStopTheController(t *testing.T) {
	w := emptyCluster(t)
	w.installCRDs()
	for _, name := range []string{"manager", "workers-manager-5d9c7b6f4-x2x7q", "no/name"} {
		for _, exists := range []bool{false, true} {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: w.newNamespace(), Name: name},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "manager", Image: "example.test/temporal-worker-controller:v1-silent"}},
				},
			}
			if exists && name != "no/name" {
				w.create(pod)
			}
			w.createLease(client.ObjectKeyFromObject(pod), 3600)
		}
	}
	w.startOwnController()
	w.create(&v1alpha1.Connection{
		ObjectMeta: w.meta("temporal"), Spec: v1alpha1.ConnectionSpec{HostPort: w.cluster.Temporal},
	})
	f, _ := w.running()

	// The real temporal-worker-controller may write statuses in all namespaces, so its Lease is accepted.
	home := w.newNamespace()
	w.kubectl("", "create", "clusterrole", "incumbent", "--verb=update", "--resource=workerdeployments.temporal.io/status")
	w.kubectl("", "create", "clusterrolebinding", "incumbent", "--clusterrole=incumbent",
		"--serviceaccount="+home+":workers-service-account")
	w.createLease(client.ObjectKey{Namespace: home, Name: "workers-manager-5d9c7b6f4-x2x7q"}, 3600)
	w.kubectl("", "wait", "controllerstatus/rollcall", "--for=condition=Available=False",
		"--timeout="+waitTimeout.String())
	f.write(image("v2"))
	f.expectEvents(v1alpha1.ReasonIncumbentRunning, 1)
	w.contains(f.events(v1alpha1.ReasonIncumbentRunning)[0].Message, home+"/workers-manager")
	equal(t, "observedGeneration", f.status().ObservedGeneration, 1)
}

func TestForgedRevisionRunsNoPod(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pinned := f.pin(v1)
	f.release(image("v2"))
	f.awaitReconciles(1)

	genuine, deleted := f.revisions(v1)[0], f.deployment(v1)
	var data revision.Data
	w.check(json.Unmarshal(genuine.Data.Raw, &data))
	data.Deployments[0].Spec.Template.Spec.ServiceAccountName = "administrator"
	forged := &appsv1.ControllerRevision{
		ObjectMeta: w.meta("forged"), Revision: 99, Data: runtime.RawExtension{Raw: must(json.Marshal(data))(t)},
	}
	forged.APIVersion = "apps/v1"
	forged.Kind = "ControllerRevision"
	forged.Labels = genuine.Labels
	forged.Annotations = genuine.Annotations

	w.killController()
	w.create(forged.DeepCopy())
	// If a JSON key appears twice, the hash may cover only one value while the decoder merges both.
	twice := forged.DeepCopy()
	twice.Name, twice.Revision, twice.Annotations = "twice", 100, nil
	twice.Data.Raw = bytes.Replace(genuine.Data.Raw, []byte(`"spec":{`),
		[]byte(`"spec":{"template":{"spec":{"hostNetwork":true}}},"spec":{`), 1)
	w.create(twice)
	w.check(local.Client.Delete(w.ctx, deleted))
	w.startController()
	w.eventually("the Deployment to come back", func() bool { return len(f.deployments(v1)) == 1 })
	equal(t, "the restored template", f.deployment(v1).Spec.Template.String(), deleted.Spec.Template.String())
	if t.Failed() {
		return
	}
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)

	// The admission policy also stops a user who may not create Deployments from changing the record.
	w.kubectl("", "create", "role", "author", "--verb=*", "--resource=controllerrevisions")
	w.kubectl("", "create", "rolebinding", "author", "--role=author", "--user=author")
	asAuthor := func(manifest []byte, args ...string) string {
		_, err := local.Kubectl(w.ctx, string(manifest),
			append([]string{"--as=author", "--namespace", w.namespace}, args...)...)
		return fmt.Sprint(err)
	}
	stored := "controllerrevision/" + f.revisions(f.current())[0].Name
	w.eventually("the role to take effect", func() bool {
		return asAuthor(nil, "annotate", stored, "example.test/note=harmless") == "<nil>"
	})
	forged.Name = "another"
	const wantError = "you may not create Deployments"
	w.contains(asAuthor(must(json.Marshal(forged))(t), "create", "-f", "-"), wantError)
	w.contains(asAuthor(nil, "annotate", "--overwrite", stored, workload.AnnotationRecord+"={}"), wantError)
	w.contains(asAuthor(nil, "annotate", stored, workload.AnnotationRecord+"-"), wantError)
	w.contains(asAuthor(nil, "label", "--overwrite", stored, workload.LabelBuildID+"="+v1), wantError)
	forged.Annotations = nil
	equal(t, "a revision with no record, as a StatefulSet's",
		asAuthor(must(json.Marshal(forged))(t), "create", "-f", "-"), "<nil>")
}

func TestDeploymentWithOurLabelsIsNotOurs(t *testing.T) {
	w := newWorld(t)
	labels := map[string]string{workload.LabelName: "orders", workload.LabelBuildID: "theirs"}
	theirs := &appsv1.Deployment{ObjectMeta: w.meta("theirs"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "web", Image: "example.test/web:v1-silent"}},
		}},
	}}
	theirs.Labels = labels
	w.create(theirs)
	f, _ := w.running(sunset("0s", "0s"))
	f.stays(ready, gone("theirs"))
	w.check(local.Client.Get(w.ctx, w.key("theirs"), theirs))
	equal(t, "its generation and owners", fmt.Sprint(theirs.Generation, theirs.OwnerReferences), "1 []")
}
