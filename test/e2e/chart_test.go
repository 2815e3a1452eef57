package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func renderChart(t *testing.T, args string) string {
	output, err := local.Helm(t.Context(),
		strings.Fields("template rollcall charts/rollcall --set=crds.install=false "+args)...)
	return fmt.Sprint(output, err)
}

func TestChartRefusesBadValuesAndRendersWhatIsOffByDefault(t *testing.T) {
	regular.parallel(t)
	must(local.Helm(t.Context(), "lint", "--strict", "charts/rollcall"))(t)
	const allowed = "--set-json=workerResourceTemplate.allowedResources="
	for args, parts := range map[string][]string{
		"--values=test/e2e/testdata/incumbent/values.yaml": {"which is temporal-worker-controller and not Rollcall"},
		"--set=replicas=two":                   {"replicas", "want integer"},
		"--set=monitoring.alert.enabled=true":  {"alert", "not allowed"},
		"--set=image.tag=20260101":             {`"rollcall:20260101"`},
		"--set=serviceAccount.create=false":    {"name: \"rollcall-service-account\""},
		"--set=namespace.create=true -n other": {"kind: Namespace\nmetadata:\n  name: \"rollcall\""},
		"--set=clusterOperator=rollcall":       {"kind: ClusterOperator", "--cluster-operator=rollcall"},
		"--set=monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true,monitoring.serviceMonitor.enabled=true": {
			"kind: ServiceMonitor", "alert: RollcallWorkNotServed", `"grafana_dashboard": "1"`,
		},
		"--set=extraContainers[0].name=a,rbac.extra=a,team=a": {"no effect: extraContainers, rbac.extra."},
		"--set=environment=a,commonEnv=b,fullnameOverride=":   {"kind: Deployment"},
		"--set=certmanager.install=true":                      {"a sync would remove it"},
		"--set=metrics.port=8081":                             {"metrics-bind-address=:8081", "probe-bind-address=:8082"},
		"--set=metrics.enabled=false":                         {"metrics-bind-address=0"},
		"--set=terminationGracePeriodSeconds=0":               {"terminationGracePeriodSeconds: 0"},
		allowed + `[{"kinds":["Policy","hpa","Odd"],"apiGroups":["a"],"resources":["others","hpas","policies"]}]`: {
			`{"hpa":["hpas"],"odd":["others"],"policy":["policies"]}`, `value: "Odd,Policy,hpa"`,
		},
	} {
		output := renderChart(t, args)
		for _, part := range parts {
			if !strings.Contains(output, part) {
				t.Errorf("with %s, %q is missing from: %.600s", args, part, output)
			}
		}
	}
	for args, absent := range map[string][]string{
		"": {"monitoring.coreos.com", "kind: ConfigMap", "volumes:"},
		"--set=metrics.enabled=false,prometheus.enabled=true": {"kind: Service\n", "kind: ServiceMonitor", "name: metrics"},
		"--set=defaultPodAntiAffinity=false":                  {"affinity"},
		"--set=defaultPodAntiAffinity.enabled=false":          {"affinity"},
		"--set=rbac.createEndUserRoles=false":                 {"editor-role"},
	} {
		output := renderChart(t, args)
		for _, part := range absent {
			if strings.Contains(output, part) || !strings.Contains(output, "kind: Deployment") {
				t.Errorf("with %q, want a chart without %q: %.600s", args, part, output)
			}
		}
	}
}

func TestChartHonoursEveryValueOfTheUpstreamChart(t *testing.T) {
	w := newWorld(t, alone)
	rendered := must(local.Helm(w.ctx, "template", "workers", "charts/rollcall", "--namespace="+w.namespace,
		"--values=test/e2e/testdata/every-incumbent-value.yaml", "--set=crds.install=false,shared.install=false"))(t)
	w.contains(rendered, "kind: ServiceMonitor", `"release": "monitoring"`, "kind: Namespace", "port: 9090",
		"workers-"+w.namespace+"-workerdeployment-editor-role", "workers-"+w.namespace+"-temporalconnection-viewer-role",
		"eks.amazonaws.com/role-arn")
	_, deployment, _ := strings.Cut(rendered, "apiVersion: apps/v1")
	deployment, _, _ = strings.Cut(deployment, "\n---")
	stored := w.kubectl("apiVersion: apps/v1"+deployment, "create", "--dry-run=server", "-f", "-", "-o",
		"jsonpath={.spec}")
	w.contains(stored, `"replicas":3`, `"image":"example.test/rollcall:v1"`, `"imagePullPolicy":"Always"`,
		`"imagePullSecrets":[{"name":"registry"}]`, `"memory":"600Mi"`, `"nodeSelector":{"pool":"system"}`,
		`"key":"dedicated"`, `"nodeAffinity"`, `"scrape":"true"`, `"team":"platform"`, `"priorityClassName":"high"`,
		`"priority":1000`, `"terminationGracePeriodSeconds":10`, `"serviceAccountName":"controller"`, "SSL_CERT_FILE",
		`"mountPath":"/trust"`, `"name":"company-roots"`, `"readOnlyRootFilesystem":false,"runAsUser":1234`,
		`"drop":["ALL"]`, `"maxSkew":1`, "--metrics-bind-address=:9090", "--watch-namespaces=shop,billing",
		"--wrt-hpa-match-labels-strip-temporal-prefix", `"value":"HorizontalPodAutoscaler,scaledobject"`)
}
