package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/cli"
)

func run(t *testing.T, program, stdin string, args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	root := cli.NewRoot(&cobra.Command{Use: "controller"})
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	code = cli.Execute(t.Context(), root, program, args)
	return out.String(), errs.String(), code
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func buildOf(t *testing.T, manifest string) string {
	t.Helper()
	stdout, stderr, code := run(t, "rollcall", manifest, "plan", "--offline", "-f", "-", "-o", "json")
	var plans []struct{ BuildID string }
	if err := json.Unmarshal([]byte(stdout), &plans); err != nil || code != 0 || len(plans) != 1 {
		t.Fatalf("exit code %d, %v: %s", code, err, stderr)
	}
	return plans[0].BuildID
}

func TestOfflinePlanGivesEachVectorsBuildIDAndChildren(t *testing.T) {
	inputs, _ := filepath.Glob("../workload/testdata/vectors/*.in.yaml")
	if len(inputs) == 0 {
		t.Fatal("there are no vectors")
	}
	for _, input := range inputs {
		expected := read(t, strings.Replace(input, ".in.", ".out.", 1))
		want := regexp.MustCompile(`temporal.io/build-id: "?([^"\s]+)`).FindStringSubmatch(expected)[1]
		if got := buildOf(t, read(t, input)); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
		namespace := strings.TrimSuffix(filepath.Base(input), ".in.yaml")
		children, _, _ := run(t, "rollcall", "", "plan", "--offline", "-f", input, "-n", namespace)
		for _, line := range regexp.MustCompile(`(?m)^  name: .*|spec-hash: .*`).FindAllString(expected, -1) {
			if !strings.Contains(children, line) {
				t.Errorf("%s: %q is missing from the children", input, line)
			}
		}
	}
}

const orders = `apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata:
  name: orders
spec:
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: default}
  rollout:
    strategy: Progressive
    steps:
    - rampPercentage: 10
      pauseDuration: 5m
  template:
    metadata:
      labels: {app: orders}
      annotations: {app: orders}
    spec:
      containers:
      - name: worker
        image: example.test/orders:v1
        ports:
        - containerPort: 8080
`

func TestFileFormatDoesNotChangeTheBuildID(t *testing.T) {
	asJSON, _ := yaml.YAMLToJSON([]byte(orders))
	var indented bytes.Buffer
	_ = json.Indent(&indented, asJSON, "", "\t")
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(orders)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := buildOf(t, orders)
	for name, manifest := range map[string]string{
		"CRLF":              strings.ReplaceAll("---\n"+orders+"---\n", "\n", "\r\n"),
		"a byte-order mark": "\uFEFF" + orders,
		"a byte-order mark in the second document": "apiVersion: v1\nkind: Service\n---\r\n\uFEFF# Mine.\n" + orders,
		"UTF-16": string(wide),
		"anchors": strings.NewReplacer("labels: {", "labels: &app {",
			"annotations: {app: orders}", "annotations: {<<: *app}").Replace(orders),
		"JSON":   strings.ReplaceAll(indented.String(), "example.test/", `example.test\/`),
		"a List": `{"apiVersion": "v1", "kind": "List", "items": [` + string(asJSON) + `]}`,
		"other documents": "# Mine.\n---\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\n" +
			"--- # Workers.\n" + orders,
		"a stream of JSON": `{"apiVersion": "v1", "kind": "ConfigMap"}` + "\n" +
			indented.String() + `{"apiVersion": "v1", "kind": "Secret"}`,
		"errors in other kinds": "apiVersion: v1\nkind: Service\nmetadata: {labels: {a: b, a: b}}\n---\n" +
			"apiVersion: temporal.io/v1beta1\nkind: TemporalCluster\n---\n" + orders,
		"what kubectl wrote": strings.Replace(orders, "      labels:", "      creationTimestamp: null\n      labels:", 1) +
			"status: {observedGeneration: 3}\n",
	} {
		if got := buildOf(t, manifest); got != want {
			t.Errorf("%s: got the build ID %s, want %s", name, got, want)
		}
	}
}

func TestManifestErrorsGiveTheLine(t *testing.T) {
	bomb := "a0: &a0 [lol]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i-1, i-1, i-1)
	}
	edited := func(old, replacement string) string {
		return "{apiVersion: v1, kind: Other}\n---\n" + strings.Replace(orders, old, replacement, 1)
	}
	for _, c := range []struct{ want, manifest string }{
		{"-:13: spec.rollout.steps[0].pauseDuraton: there is no such field", edited("pauseDuration", "pauseDuraton")},
		{"-:21: spec.template.spec.containers[0].imgae: there is no such field", edited("image:", "imgae:")},
		{"-:7: metadata.lables: there is no such field", edited("  name: orders", "  name: orders\n  lables: {}")},
		{"-:13: spec.rollout.steps[0].pauseDuration: must be a duration of at least 30s", edited("5m", "5s")},
		{"-:10: spec.rollout.strategy: Unsupported value", edited("Progressive", "Canary")},
		{"-:11: spec.rollout.analysis: needs the strategy Progressive",
			edited("Progressive", "AllAtOnce\n    analysis: {}")},
		{"-:4: kind: this is an old kind", edited("WorkerDeployment", "TemporalWorkerDeployment")},
		{`-:7: the key "name" is there twice`, edited("  name: orders", "  name: orders\n  name: mail")},
		{"line 6 is indented with a tab", edited("  name: orders", "\tname: orders")},
		{"line 6 has a no-break space", edited("  name: orders\n", "  name:\u00A0orders\n  namespace: shop\n")},
		{"line 1 is a Markdown fence", "```yaml\n" + orders + "```\n"},
		{"line 3 is a template", edited("apiVersion", "{{- if .Values.enabled }}\napiVersion")},
		{"line 22: another document starts here", orders + "--- {kind: Service}\n"},
		{"write a week as 7d", edited("5m", "1w")},
		{"-:3: apiVersion: the object has none", edited("apiVersion", "apiversion")},
		{"-:3: kind: the object has none", edited("kind", "Kind")},
		{"-:3: apiVersion: must be temporal.io/v1alpha1", edited("temporal.io/v1alpha1", "temporal.com/v1alpha1")},
		{"-:3: apiVersion: must be temporal.io/v1alpha1", edited("temporal.io/v1alpha1", "temporal.io")},
		{`-:22: the key "apiVersion" is there twice`, orders + "apiVersion: v1\nkind: Service\n"},
		{`-:21: spec.template.spec.containers[0].image: "example.test/orders:" is not`,
			edited("example.test/orders:v1", `"example.test/orders:"`)},
		{"with its aliases expanded, the document is too large", bomb},
		{"nested over 200 deep", "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)},
		{"over 16 MiB", strings.Repeat("#", 16<<20+1)},
		{"there is no WorkerDeployment", ""},
		{`spec.\x1b[2J: there is no such field`, edited("  rollout:", `  "\e[2J": 1`+"\n  rollout:")},
	} {
		stdout, stderr, code := run(t, "rollcall", c.manifest, "plan", "--offline", "-f", "-")
		if code != 1 || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("want %q and exit code 1, got %d: %s%s", c.want, code, stdout, stderr)
		}
	}
}

func TestMistakesInACommandExitWithTwo(t *testing.T) {
	for want, args := range map[string]string{
		"name one WorkerDeployment":         "get shop/orders",
		"unknown flag":                      "get orders --wach",
		"must be json or yaml":              "list -o wide",
		"no such file":                      "plan --offline -f nowhere.yaml",
		"give files to rewrite, or --check": "migrate",
		"Did you mean this?":                "promot orders",
	} {
		if _, stderr, code := run(t, "rollcall", "", strings.Fields(args)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: want %q and exit code 2, got %d: %s", args, want, code, stderr)
		}
	}
}

func TestMigrateWarnsOfRemainingOldNames(t *testing.T) {
	const patch = "# A TemporalConnection.\npatches:\n- target: {kind: TemporalWorkerDeployment}\n"
	stdout, stderr, code := run(t, "rollcall", patch, "migrate", "-")
	const want = "standard input:3: an old name is left here; see whether it must change too\n"
	if stdout != patch || stderr != want || code != 0 {
		t.Errorf("exit code %d: %s%s", code, stdout, stderr)
	}
}

func TestAsAPlugin(t *testing.T) {
	if help, _, _ := run(t, "kubectl-rollcall", "", "why", "--help"); strings.Count(help, "kubectl rollcall why") != 2 {
		t.Errorf("the usage and the example must name the plugin:\n%s", help)
	}
	if words, _, _ := run(t, "kubectl_complete-rollcall", "", "pro"); !strings.HasPrefix(words, "promote\t") {
		t.Errorf("got the completions %q", words)
	}
}

const hostileQuantity = `apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: orders}
spec:
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: default}
  rollout: {strategy: AllAtOnce}
  template: {spec: {containers: [{name: worker, image: "orders:v1", resources: {requests: {cpu: "1e-2000000000"}}}]}}
`

func TestPlanRefusesAQuantityThatWouldNeverDecode(t *testing.T) {
	const template = `---
apiVersion: temporal.io/v1alpha1
kind: WorkerResourceTemplate
metadata: {name: scaler}
spec:
  workerDeploymentRef: {name: orders}
  template:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    spec: {behavior: {scaleUp: {tolerance: "1e2000000000"}}}
`
	validWorker := strings.Replace(hostileQuantity, "1e-2000000000", "1e-3", 1)
	for field, manifest := range map[string]string{
		"spec.template.spec.containers[0].resources.requests.cpu": hostileQuantity,
		"spec.behavior.scaleUp.tolerance":                         validWorker + template,
	} {
		_, stderr, code := run(t, "rollcall", manifest, "plan", "--offline", "-f", "-")
		if code != 1 || !strings.Contains(stderr, field+": a quantity may have") {
			t.Errorf("for %s, it exits with %d, and says %s", field, code, stderr)
		}
	}
}
