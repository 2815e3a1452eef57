//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
)

// startKEDA runs KEDA's operator, which scales between zero and one pod. Above that KEDA uses a
// HorizontalPodAutoscaler, which TestTrafficOfEightPodsMovesOntoEightWithTheRealHPA covers.
func (w *world) startKEDA(programs cluster.Peers) {
	w.kubectl("", "apply", "--server-side", "-f", programs.KEDACRDs)
	w.awaitEstablished("", programs.KEDACRDs)
	dir, own := w.TempDir(), w.authority(nil, "keda")
	for name, content := range map[string]string{"ca.crt": own.certificate, "tls.crt": own.certificate,
		"tls.key": own.key} {
		w.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	keda := must(w.cluster.Run("keda", []string{
		"KUBECONFIG=" + w.cluster.Kubeconfig, "WATCH_NAMESPACE=" + w.namespace, "POD_NAMESPACE=" + w.namespace,
		"KEDA_CLUSTER_OBJECT_NAMESPACE=" + w.namespace,
	}, programs.KEDA, "--cert-dir="+dir, "--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--metrics-service-bind-address=127.0.0.1:0"))(w)
	w.Cleanup(func() {
		if w.Failed() {
			w.Log(keda.Tail())
		}
		keda.Stop(0)
	})
}

func TestInteropKEDAKeepsATargetAndWakesADrainingVersion(t *testing.T) {
	programs := peers(t)
	w := newWorld(t, allKinds)
	w.startKEDA(programs)
	f, v1 := w.running(autoscaled, sunset("0s", "1h"))
	first, second := f.pin(v1), f.pin(v1)
	w.template("scaler", fmt.Sprintf(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {scaleTargetRef: {},
minReplicaCount: 0, maxReplicaCount: 3, pollingInterval: 1, cooldownPeriod: 8, triggers: [{type: temporal, metadata: {
endpoint: %q, taskQueue: %q, namespace: "", workerDeploymentName: "", workerDeploymentBuildId: ""}}]}}`,
		local.Temporal, f.queue("orders")), "")
	f.await(podsOf(v1, 0))

	// The target has no backlog during its gate and its step, so KEDA would stop it at each poll.
	v2 := f.edit(image("v2"), gate(""), steps("1h", 10))
	f.await(ramping(10), podsOf(v2, 1))
	w.throughout(20*time.Second, "nobody has scaled the target since it was created", func() bool {
		return f.deployment(v2).Generation == 1
	})
	w.expectCLI(0, "promote orders --full")
	f.await(versionIs(v1, v1alpha1.VersionDraining), podsOf(v1, 0))
	equal(t, "KEDA starts a pod for a workflow on", f.approve(first), v1)
	f.await(podsOf(v1, 0))
	f.stays(podsOf(v1, 0), notDegraded)

	w.kubectl("", "annotate", "scaledobjects", "--all", "autoscaling.keda.sh/paused=true")
	equal(t, "while KEDA is paused, Rollcall starts a pod for a workflow on", f.approve(second), v1)
}
