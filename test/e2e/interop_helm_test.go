//go:build interop

package e2e

import (
	"strings"
	"testing"
)

func TestInteropHelm(t *testing.T) {
	helm3 := peers(t).Helm3
	t.Parallel()
	for major, helm := range map[string]struct{ program, clientSide, takeOwnership string }{
		"v3": {helm3, "", "--take-ownership"},
		"v4": {local.Programs.Helm, "--server-side=false", "--take-ownership --server-side=true --force-conflicts"},
	} {
		clusterWithHelm := func(t *testing.T) *world {
			w := emptyCluster(t)
			w.cluster.Programs.Helm = helm.program
			equal(t, "Helm's major version", strings.HasPrefix(w.helm("version --short"), major), true)
			return w
		}
		t.Run(major+" switch", func(t *testing.T) {
			clusterWithHelm(t).takeOverInMidRamp(helm.clientSide, helm.takeOwnership)
		})
		t.Run(major+" lifecycle", func(t *testing.T) { helmLifecycle(clusterWithHelm(t)) })
	}
}

func helmLifecycle(w *world) {
	const release = " rollcall charts/rollcall --namespace=rollcall-system --wait --timeout=3m"
	w.helm("install" + release + " --create-namespace")
	w.helm("install orders test/e2e/testdata/orders --set=tag=v1 --namespace=" + w.namespace +
		" --set=temporal=" + w.cluster.Temporal)
	f := &fixture{w, w.key("orders")}
	v1 := f.await(ready).TargetVersion.BuildID
	pod := f.pods(v1)[0].UID

	w.helm("upgrade" + release + " --reuse-values --set=image.tag=v2,metrics.port=9090,move.restricted=true")
	w.eventually("rollcall doctor to succeed", func() bool { _, code := w.rollcall("", "doctor"); return code == 0 })
	f.await(ready)
	w.helm("uninstall rollcall --namespace=rollcall-system --wait")
	w.expectNothingLeftButCRDs()
	equal(w, "the worker's pod", f.pods(v1)[0].UID, pod)
	equal(w, "the object's deletion", f.get().DeletionTimestamp, nil)
}
