//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/dev/process"
)

// startPrometheus runs Prometheus, and creates the ClusterCheckProvider for it. It scrapes each pod of the namespace at
// the address that addressOf gives, and adds the labels that Kubernetes' service discovery would.
func (w *world) startPrometheus(program string, addressOf func(corev1.Pod) string) *process.Process {
	discovery := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		type group struct {
			Targets []string          `json:"targets"`
			Labels  map[string]string `json:"labels"`
		}
		pods, groups := corev1.PodList{}, []group{}
		_ = local.Client.List(request.Context(), &pods, client.InNamespace(w.namespace)) // Prometheus asks again.
		for _, pod := range pods.Items {
			groups = append(groups,
				group{[]string{addressOf(pod)}, map[string]string{"namespace": pod.Namespace, "pod": pod.Name}})
		}
		reply.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(reply).Encode(groups)
	}))
	w.Cleanup(discovery.Close)
	address, dir := "127.0.0.1:"+must(cluster.FreePort())(w), w.directoryWith(map[string]string{
		"prometheus.yaml": fmt.Sprintf(`{global: {scrape_interval: 1s}, scrape_configs: [
  {job_name: workers, http_sd_configs: [{url: %q, refresh_interval: 1s}]}]}`, discovery.URL),
	})
	server := must(w.cluster.Run(w.namespace+"-prometheus", nil, program, "--web.listen-address="+address,
		"--config.file="+filepath.Join(dir, "prometheus.yaml"), "--storage.tsdb.path="+dir))(w)
	w.Cleanup(func() { server.Stop(0) })
	w.applyOwn("ClusterCheckProvider", w.namespace,
		fmt.Sprintf("type: Prometheus, url: 'http://%s', namespaces: [%s]", address, w.namespace))
	return server
}

func (w *world) presets() change {
	var checks []v1alpha1.Check
	for _, preset := range []v1alpha1.CheckPreset{v1alpha1.PresetActivityErrors, v1alpha1.PresetActivityLatency} {
		checks = append(checks, v1alpha1.Check{
			Name: strings.ToLower(string(preset)), Prometheus: &v1alpha1.PrometheusCheck{Preset: preset}, Window: "10s",
			ProviderRef: v1alpha1.ProviderReference{Kind: "ClusterCheckProvider", Name: w.namespace},
		})
	}
	return analysed(v1alpha1.Analysis{Checks: checks, OnNoData: "Hold"})
}

func (f *fixture) awaitCheckOutput(parts ...string) {
	f.Helper()
	f.eventually(fmt.Sprintf("rollcall check to print %q", parts), func() bool {
		output, _ := f.rollcall("", "check", f.id.Name)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(output, part) })
	})
}

func TestInteropPrometheusWithdrawsASlowerReleaseAndItsOutageOnlyHolds(t *testing.T) {
	program := peers(t).Prometheus
	w := newWorld(t, onTypeScript(t))
	const variable = "METRICS_ADDRESS"
	withMetrics := func() change { return env(variable, "127.0.0.1:"+must(cluster.FreePort())(t)) }
	prometheus := w.startPrometheus(program, func(pod corev1.Pod) string {
		variables := pod.Spec.Containers[0].Env
		if i := slices.IndexFunc(variables, func(v corev1.EnvVar) bool { return v.Name == variable }); i >= 0 {
			return variables[i].Value
		}
		return ""
	})
	f, _ := w.running(withMetrics(), steps("30s", 50), w.presets())
	f.traffic(order{PackingSeconds: 1})
	f.awaitCheckOutput("activityerrors: Pass, 0 on", "activitylatency: Pass, 1.")

	f.write(image("v2-slow"), withMetrics())
	s := f.awaitWithdrawal()
	t.Log(s.message())
	w.contains(s.message(), `the check "activitylatency" has failed in 3 windows`)
	w.contains(s.signal("checks/activitylatency").Check.Query, `pod=~"(orders-v2-slow`)
	f.release(image("v3"), withMetrics())

	f.write(image("v4"), withMetrics())
	f.await(ramping(50))
	prometheus.Stop(0)
	held := []predicate{notReady(v1alpha1.ReasonWaitingForCheck), messageHas("refuses the connection"), ramping(50)}
	f.await(held...)
	w.throughout(40*time.Second, "the step is held for four more windows",
		func() bool { return f.status().shows(held...) })
}

// No worker on these SDKs runs here. The test serves their names, as each SDK's metrics reference gives them.
func TestInteropPrometheusPresetsKnowEachSDKsNames(t *testing.T) {
	program := peers(t).Prometheus
	for sdk, names := range map[string]struct {
		failed, latency string
		unit            float64
	}{
		"Go and Java": {"failed_total", "latency_seconds", 1}, "Python and .NET": {"failed", "latency", 1000},
		"Python with the counter suffix": {"failed_total", "latency", 1000},
	} {
		t.Run(sdk, func(t *testing.T) {
			w, began := newWorld(t, alone), time.Now()
			worker := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
				attempts := time.Since(began).Seconds()
				reply.Header().Set("Content-Type", "text/plain; version=0.0.4")
				for name, value := range map[string]float64{
					names.failed: attempts / 4, names.latency + "_count": attempts, names.latency + "_sum": attempts * 2 * names.unit,
				} {
					fmt.Fprintf(reply, "temporal_activity_execution_%s{namespace=\"default\"} %g\n", name, value)
				}
			}))
			t.Cleanup(worker.Close)
			w.startPrometheus(program, func(corev1.Pod) string { return worker.Listener.Addr().String() })
			f, _ := w.running(steps("30s", 50), w.presets())
			f.awaitCheckOutput("activityerrors: Pass, 0.25 on", "activitylatency: Pass, 2 on")
		})
	}
}
