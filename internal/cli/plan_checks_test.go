package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const hpa = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {}, maxReplicas: 5}}"

func template(object, more string) string {
	return fmt.Sprintf("---\napiVersion: temporal.io/v1alpha1\nkind: WorkerResourceTemplate\nmetadata: {name: scaler}\n"+
		"spec: {workerDeploymentRef: {name: orders}, template: %s, %s}\n", object, more)
}

func replaced(text string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(text)
}

const grouped = `apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: orders}
spec:
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: default}
  rollout: {strategy: AllAtOnce}
  deploymentLabels: {team: shop}
  workerGroups:
  - name: light
    deployment: {replicas: 1, template: {spec: {containers: [{name: worker, image: "light:v1"}]}}}
  - name: heavy
    deployment: {template: {spec: {containers: [{name: worker, image: "heavy:v1"}]}}}
`

// planOffline returns all the output, without the line breaks of its comments.
func planOffline(t *testing.T, manifest string, args ...string) (output string, code int) {
	stdout, stderr, code := run(t, "rollcall", manifest, append([]string{"plan", "--offline", "-f", "-"}, args...)...)
	return strings.Join(strings.Fields(strings.ReplaceAll(stdout+stderr, "\n#", " ")), " "), code
}

func TestPlanWarnsOfLikelyMistakesAndOnlyOfThose(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	withVariable := func(variable string) string { return orders + "        env: [" + variable + "]\n" }
	withQuery := func(query string) string {
		return orders + template(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {query: "`+query+`"}}`, "")
	}
	fixedSize := replaced(orders, "  template:", "  replicas: 2\n  template:")
	needsSettings := orders + "        envFrom: [{configMapRef: {name: settings}}]\n---\napiVersion: v1\nkind: ConfigMap\n"
	for _, c := range []struct{ want, manifest string }{
		{"", orders},
		{"", orders + "      initContainers: [{name: a, image: 'a:1', volumeMounts: [{name: temporal-tls, mountPath: /a}]}]"},
		{"-:19: spec.template.spec.containers[0].image: The image uses the tag latest", replaced(orders, ":v1", ":latest")},
		{"the tag latest", replaced(orders, "test/orders:v1", "test:5000/orders")},
		{"initContainers[0].image: The image uses", orders + "      initContainers: [{name: init, image: busybox}]\n"},
		{"", replaced(orders, ":v1", ":latest"+digest)},
		{"env[0]: Rollcall sets TEMPORAL_ADDRESS", withVariable("{name: TEMPORAL_ADDRESS, value: proxy}")},
		{"Rollcall sets TEMPORAL_NAMESPACE", withVariable("{name: TEMPORAL_NAMESPACE, value: other}")},
		{"", withVariable("{name: TEMPORAL_NAMESPACE, value: default}, {name: TEMPORAL_TLS, value: 'true'}")},
		{"spec.replicas: This field is ignored", replaced(grouped, "  workerGroups:", "  replicas: 2\n  workerGroups:")},
		{"spec.workerGroups[1].deployment.selector: This field is ignored",
			replaced(grouped, "{template:", "{selector: {matchLabels: {a: b}}, template:")},
		{"sets spec.replicas, so Rollcall and this autoscaler", fixedSize + template(hpa, "")},
		{"", fixedSize + template("{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, spec: {targetRef: {}}}",
			"")},
		{"sets spec.workerGroups[0].deployment.replicas", grouped + template(hpa, "")},
		{"", grouped + template(hpa, "workerGroup: heavy")},
		{`no worker group "hevy"; use one of: heavy, light`, grouped + template(hpa, "workerGroup: hevy")},
		{`"{{ temporal_worker_build_id }}" is not a token`, withQuery("{{ temporal_worker_build_id }}")},
		{`"{{build}}" is not a token`, withQuery("{{temporal_namespace}}{{build}}")},
		{"", withQuery("{{temporal_namespace}} {{ if .x }}{{ $labels.pod }}{{ end }} {{host.name}}")},
		{`have only "prod-settings-h4sh"`, needsSettings + "metadata: {name: prod-settings-h4sh}\n"},
		{"", needsSettings + "metadata: {name: settings}\n"},
	} {
		output, code := planOffline(t, c.manifest)
		if code != 0 || !strings.Contains(output, c.want) || strings.Contains(output, "Warning") != (c.want != "") {
			t.Errorf("want the warning %q for:\n%s\ngot exit code %d: %s", c.want, c.manifest, code, output)
		}
	}
}

func TestPlanRefusesATemplateWhoseCopiesCannotWork(t *testing.T) {
	for want, manifest := range map[string]string{
		"spec.template.spec.minReplicas: Temporal reports no": template(replaced(hpa, "maxR", "minReplicas: 0, maxR"), ""),
		"spec.maxReplicas: must be at least":                  template(replaced(hpa, "maxR", "minReplicas: 9, maxR"), ""),
		`unknown field "spec.maxReplica"`:                     template(replaced(hpa, "maxReplicas", "maxReplica"), ""),
		"does not have this kind in this version":             template(replaced(hpa, "/v2", "/v3"), ""),
		"set workerGroup or workerGroups":                     template(hpa, "workerGroup: a, workerGroups: [a]"),
		"leave these empty: scaleTargetRef": replaced(template(replaced(hpa, "Ref: {}", "Ref: {name: mail}"), ""),
			"{name: orders}", "{name: elsewhere}"),
	} {
		if output, code := planOffline(t, orders+manifest); code != 1 || !strings.Contains(output, want) {
			t.Errorf("want %q and exit code 1, got %d: %s", want, code, output)
		}
	}
	for want, c := range map[string]struct{ settings, template string }{
		"set autoscaling or replicas":     {"autoscaling: {maxReplicas: 3}\n  replicas: 1", ""},
		"must not be above maxReplicas":   {"autoscaling: {minReplicas: 4, maxReplicas: 3}", ""},
		"which has autoscaling":           {"autoscaling: {maxReplicas: 3}", template(hpa, "")},
		"The manifest is valid. Steps: ·": {"autoscaling: {maxReplicas: 3, mode: Recommend}", template(hpa, "")},
	} {
		output, _ := planOffline(t, replaced(orders, "  template:", "  "+c.settings+"\n  template:")+c.template)
		if !strings.Contains(output, want) {
			t.Errorf("want %q, got: %s", want, output)
		}
	}
}

func TestPlanNamesAllThatItSkips(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"all.yaml": orders + replaced(template(hpa, ""), "{name: orders}", "{name: mail}") +
			"---\n{apiVersion: example.test/v1, kind: Connection, metadata: {name: theirs}}\n",
		"more.yaml.txt": orders,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, stderr, code := run(t, "rollcall", "", "plan", "--offline", "-f", dir)
	const want = `skipped: more.yaml.txt: it is not a .yaml, .yml or .json file
skipped: all.yaml:28: Connection theirs (example.test/v1)
skipped: all.yaml:23: the copies of WorkerResourceTemplate scaler, ` +
		`because WorkerDeployment default/mail is not in these files
`
	if got := strings.ReplaceAll(stderr, dir+"/", ""); code != 0 || got != want {
		t.Errorf("exit code %d:\n%s", code, got)
	}
}

func TestSharedSettingsReachEveryGroupAndATemplateOnlyItsOwn(t *testing.T) {
	output, _ := planOffline(t, grouped+template(hpa, "workerGroup: heavy"))
	if strings.Count(output, "team: shop") != 2 || strings.Count(output, "kind: HorizontalPodAutoscaler") != 1 ||
		!strings.Contains(output, "kind: Deployment name: orders-heavy-") {
		t.Error(output)
	}
}

func TestTemplateChoosesItsMetricLabels(t *testing.T) {
	const (
		labels = `{matchLabels: {own: "{{temporal_namespace}}"}}`
		all    = "matchLabels: own: default temporal_namespace: default temporal_worker_build_id: fixed " +
			"temporal_worker_deployment_name: default_orders"
	)
	worker := replaced(orders, "default}", "default, unsafeCustomBuildID: fixed}")
	scaler := func(external, more string) string {
		return worker + template("{apiVersion: example.test/v1, kind: Scaler, spec: {metrics: [{external: "+external+"}], "+
			"zone: end}}", more)
	}
	selector := "{metric: {selector: " + labels + "}}"
	for _, c := range []struct{ want, manifest, flag string }{
		{all, scaler(selector, ""), ""},
		{all, scaler("{metricSelector: "+labels+"}", ""), ""},
		{"matchLabels: own: default", scaler(selector, "metricLabels: []"), ""},
		{"own: default temporal_worker_build_id: fixed", scaler(selector, "metricLabels: [temporal_worker_build_id]"), ""},
		{"own: default worker_build_id: fixed",
			replaced(scaler(selector, "metricLabels: [temporal_worker_build_id]"), "{{temporal_", "{{"),
			"--wrt-hpa-match-labels-strip-temporal-prefix"},
	} {
		output, _ := planOffline(t, c.manifest, strings.Fields(c.flag)...)
		if !strings.Contains(output, c.want+" zone: end") {
			t.Errorf("want %q in: %s", c.want, output)
		}
	}
}
