package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// ExternalMetric returns the value of a metric, for the labels in a HorizontalPodAutoscaler's selector.
type ExternalMetric func(ctx context.Context, name string, selector labels.Set) (float64, error)

const externalMetricsService = `---
{apiVersion: v1, kind: Service, metadata: {name: metrics, namespace: default},
spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.external.metrics.k8s.io},
spec: {group: external.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
insecureSkipTLSVerify: true, service: {name: metrics, namespace: default, port: %d}}}`

// StartAutoscaler runs Kubernetes' own HorizontalPodAutoscaler controller, and serves its external metrics. Its usual
// syncPeriod is 15 s.
func (c *Cluster) StartAutoscaler(ctx context.Context, metric ExternalMetric, syncPeriod time.Duration) error {
	const group = "external.metrics.k8s.io/v1beta1"
	routes := http.NewServeMux()
	reply := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(json.RawMessage(body)) // The autoscaler asks again.
	}
	routes.HandleFunc("/apis/"+group, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "`+group+`", "resources":
[{"name": "any", "namespaced": true, "kind": "ExternalMetricValueList", "verbs": ["get"]}]}`)
	})
	routes.HandleFunc("/apis/"+group+"/namespaces/{namespace}/{name}", func(w http.ResponseWriter, r *http.Request) {
		selector, _ := labels.ConvertSelectorToLabelsMap(r.FormValue("labelSelector")) // It has only matchLabels.
		value, err := metric(r.Context(), r.PathValue("name"), selector)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		reply(w, fmt.Sprintf(`{"kind": "ExternalMetricValueList", "apiVersion": %q, "items":
[{"metricName": %q, "timestamp": %q, "value": "%.0fm"}]}`,
			group, r.PathValue("name"), time.Now().Format(time.RFC3339), value*1000))
	})
	server := httptest.NewTLSServer(routes)
	c.onStop(server.Close)
	manifest := fmt.Sprintf(externalMetricsService, server.Listener.Addr().(*net.TCPAddr).Port)
	if _, err := c.Kubectl(ctx, manifest, "apply", "-f", "-"); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Available", "apiservice/v1beta1.external.metrics.k8s.io")
	if err == nil {
		_, err = c.Run("horizontal-pod-autoscaler", nil, c.Programs.ControllerManager, "--kubeconfig="+c.Kubeconfig,
			"--leader-elect=false", "--secure-port=0", "--controllers=horizontalpodautoscaling",
			"--horizontal-pod-autoscaler-sync-period="+syncPeriod.String())
	}
	return err
}
