//go:build interop

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/workload"
)

// startFlux runs the real kustomize-controller. The test takes the place of source-controller: see push.
func (w *world) startFlux(programs cluster.Peers) {
	for kind, plural := range map[string]string{
		"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories", "Bucket": "buckets",
	} {
		w.install(strings.ReplaceAll(crdOf("source.toolkit.fluxcd.io", kind, "Namespaced"), strings.ToLower(kind)+"s",
			plural))
	}
	w.kubectl("", "apply", "--server-side", "-f", programs.FluxCRDs)
	w.awaitEstablished("", programs.FluxCRDs)
	flux := must(w.cluster.Run("flux", []string{"KUBECONFIG=" + w.cluster.Kubeconfig, "TMPDIR=" + w.cluster.Dir},
		programs.Flux, "--metrics-addr=0", "--health-addr=127.0.0.1:0"))(w)
	w.Cleanup(func() {
		if flux.Stop(0); w.Failed() {
			w.Log(flux.Tail())
		}
	})
}

// push gives a GitRepository a new commit with these manifests. It creates the Kustomization of the same name if
// needed.
func (w *world) push(name string, manifests ...string) {
	w.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	w.check(files.AddFS(fstest.MapFS{"all.yaml": {Data: []byte(strings.Join(manifests, "\n---\n")), Mode: 0o600}}))
	w.check(files.Close())
	w.check(compressed.Close())
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = reply.Write(archive.Bytes()) // Flux checks the digest.
	}))
	w.Cleanup(server.Close)
	w.kubectl(fmt.Sprintf(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %[1]s}, spec: {}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %[1]s},
spec: {interval: 1h, retryInterval: 5s, timeout: 2m, prune: true, wait: true,
sourceRef: {kind: GitRepository, name: %[1]s}}}`, name), "apply", "--server-side", "-f", "-")
	w.setStatus("gitrepository/"+name, fmt.Sprintf(`{"artifact": {"url": %q, "revision": "main@sha256:%[2]x",
"digest": "sha256:%[2]x"}}`, server.URL, sha256.Sum256(archive.Bytes())))
}

func (w *world) fluxField(name, path string) string {
	return w.kubectl("", "get", "kustomization/"+name, "-o", "jsonpath={.status."+path+"}")
}

// awaitFlux waits until a Kustomization has this reason for the last commit, and returns its message.
func (w *world) awaitFlux(name, reason string) string {
	w.Helper()
	const ready = `conditions[?(@.type=="Ready")]`
	revision := w.kubectl("", "get", "gitrepository/"+name, "-o", "jsonpath={.status.artifact.revision}")
	w.eventually("the Kustomization "+name+" to be "+reason, func() bool {
		return w.fluxField(name, "lastAttemptedRevision") == revision && w.fluxField(name, ready+".reason") == reason
	})
	return w.fluxField(name, ready+".message")
}

// syncAgain makes Flux apply the same commit again, and waits until it has.
func (w *world) syncAgain(name string) {
	w.Helper()
	at := time.Now().Format(time.RFC3339Nano)
	w.kubectl("", "annotate", "--overwrite", "kustomization/"+name, "reconcile.fluxcd.io/requestedAt="+at)
	w.eventually("the sync", func() bool { return w.fluxField(name, "lastHandledReconcileAt") == at })
}

func (w *world) inGit(changes ...change) (connection, worker string) {
	return fmt.Sprintf("apiVersion: temporal.io/v1alpha1\nkind: Connection\nmetadata: {name: temporal, namespace: %s}\n"+
		"spec: {hostPort: %q}", w.namespace, w.cluster.Temporal), w.manifestYAML(changes...)
}

func TestInteropFluxHealthSteeringAndPruning(t *testing.T) {
	programs := peers(t)
	w := emptyCluster(t)
	w.installCRDs()
	w.startOwnController()
	w.startFlux(programs)
	f := &fixture{w, w.key("orders")}
	commit := func(changes ...change) { connection, worker := w.inGit(changes...); w.push("shop", connection, worker) }

	commit()
	w.awaitFlux("shop", "ReconciliationSucceeded")
	equal(t, "Ready once Flux is", f.status().shows(ready), true)
	v1 := f.current()
	pinned := f.pin(v1)
	commit(image("v2-gatefails"), gate(""))
	w.contains(w.awaitFlux("shop", "HealthCheckFailed"), "failed early due to stalled resources", "WorkerDeployment")

	commit(image("v3"), steps("1h", 25))
	v3 := f.await(ramping(25)).TargetVersion.BuildID
	w.awaitFlux("shop", "Progressing")
	w.expectCLI(0, "abort orders")
	w.awaitFlux("shop", "HealthCheckFailed")
	w.syncAgain("shop")
	equal(t, "the request after a sync", strings.HasPrefix(f.get().Annotations["rollcall.dev/abort"], v3), true)
	f.await(aborted)

	// Flux undoes what kubectl writes, unless it has this field manager.
	w.kubectl("", "annotate", "workerdeployment/orders", "example.test/lost=a")
	w.kubectl("", "annotate", "workerdeployment/orders", "--field-manager=flux-client-side-apply", "example.test/kept=a")
	w.syncAgain("shop")
	annotations := f.get().Annotations
	equal(t, "annotations from kubectl", annotations["example.test/lost"]+","+annotations["example.test/kept"], ",a")

	w.expectCLI(0, "retry orders")
	f.await(ramping(25))
	w.expectCLI(0, "promote orders --full")
	w.awaitFlux("shop", "ReconciliationSucceeded")
	f.await(ready, podsOf(v1, 1))

	w.push("shop", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rest, namespace: "+w.namespace+"}")
	f.await(notReady(v1alpha1.ReasonDeleting), podsOf(v1, 1))
	equal(t, "after pruning, the pinned workflow ends on", f.approve(pinned), v1)
	w.eventually("the objects to go", func() bool {
		return w.kubectl("", "get", "workerdeployments,connections,deployments", "-o", "name") == ""
	})
}

func TestInteropFluxPrunesASourceAndNoSnapshot(t *testing.T) {
	programs := peers(t)
	w := emptyCluster(t)
	w.installCRDs()
	w.startOwnController()
	w.startFlux(programs)
	f := &fixture{w, w.key("orders")}
	commit := func(colour string) (build string) {
		connection, worker := w.inGit(variablesFrom(workload.ConfigMap, colour),
			onChange(workload.ConfigMap, "*", v1alpha1.ConfigurationVersioned))
		w.push("shop", connection, worker, fmt.Sprintf(
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: %s}\ndata: {COLOUR: %[1]s}", colour, w.namespace))
		w.awaitFlux("shop", "ReconciliationSucceeded")
		return f.current()
	}
	v1 := commit("red")
	f.pin(v1)
	f.awaitVariable(commit("blue"), 1, "COLOUR", "blue")
	equal(t, "the old source", w.kubectl("", "get", "configmap/red", "--ignore-not-found"), "")
	f.replacePod(v1)
	f.awaitVariable(v1, 1, "COLOUR", "red")
}

// This follows "With Flux" in docs/switching.md, for CRDs that a Kustomization has installed.
func TestInteropFluxSwitch(t *testing.T) {
	programs := peers(t)
	w := emptyCluster(t)
	w.startFlux(programs)
	w.push("crds", w.helm("template test/e2e/testdata/incumbent-crds"))
	w.awaitFlux("crds", "ReconciliationSucceeded")
	w.createUnstructured("Connection", "temporal", &v1alpha1.ConnectionSpec{HostPort: w.cluster.Temporal})
	f := &fixture{w, w.key("orders")}
	v1 := f.deployAsUpstream(w.createUnstructured("WorkerDeployment", "orders", &w.manifest("orders").Spec),
		"WorkerDeployment")
	f.promoteByHand(v1)
	pod := f.pods(v1)[0].UID
	w.expectCLI(0, "migrate --check", "Flux Kustomization crds owns the CRDs", "flux suspend kustomization crds")

	w.kubectl("", "patch", "kustomization/crds", "--type=merge", "--patch", `{"spec": {"suspend": true}}`)
	w.push("rollcall", string(must(os.ReadFile(filepath.Join(local.Programs.Root, "install.yaml")))(t)))
	w.awaitFlux("rollcall", "ReconciliationSucceeded")
	w.kubectl("", "delete", "kustomization/crds", "--timeout=90s")
	f.await(ready)

	// Removing Rollcall must not remove the CRDs either.
	w.kubectl("", "delete", "kustomization/rollcall", "--timeout=90s")
	equal(t, "CRDs that are being deleted", w.kubectl("", "get", "crds", "-o", "jsonpath={..deletionTimestamp}"), "")
	equal(t, "the object's deletion", f.get().DeletionTimestamp, nil)
	equal(t, "the worker's pod", f.pods(v1)[0].UID, pod)
}
