package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// buildOutside builds the example as a separate module outside the checkout, as a user of the libraries would.
func buildOutside(t *testing.T) string {
	const module = "github.com/rollcall/rollcall"
	dir, root := t.TempDir(), local.Programs.Root
	sources := map[string]string{"main.go": "examples/trigger/main.go", "go.mod": "go.mod", "go.sum": "go.sum"}
	for name, from := range sources {
		content := string(must(os.ReadFile(filepath.Join(root, from)))(t))
		if name == "go.mod" {
			content = strings.Replace(content, module, "example.test/outsider", 1) +
				"\nrequire " + module + " v0.0.0\nreplace " + module + " => " + root + "\n"
		}
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))(t)
	}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "trigger", ".")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "trigger")
}

func TestExampleTriggerController(t *testing.T) {
	program := buildOutside(t) // Build before the parallel tests start, so that compiling does not slow them down.
	w := newWorld(t, alone)
	w.install(string(must(os.ReadFile(filepath.Join(local.Programs.Root, "examples/trigger/crds.yaml")))(t)))
	controller := must(local.Run("trigger", []string{
		"KUBECONFIG=" + local.Kubeconfig, "POD_NAMESPACE=" + w.namespace,
	}, program))(t)
	defer controller.Stop(0)
	await := func(conditionType, want string) {
		t.Helper()
		w.eventually(conditionType+" to be "+want, func() bool {
			var all []metav1.Condition
			conditions := w.kubectl("", "get", "trigger", "orders", "-o", "jsonpath={.status.conditions}")
			_ = json.Unmarshal([]byte(conditions), &all) // There may be no conditions yet.
			return summary(all, conditionType) == want
		})
	}

	w.kubectl(`---
{apiVersion: eventing.example.test/v1, kind: Broker, metadata: {name: main}}
---
{apiVersion: eventing.example.test/v1, kind: Trigger, spec: {broker: main}, metadata: {name: orders,
  annotations: {knative.dev/dependency: '{"apiVersion": "v1", "kind": "ConfigMap", "name": "source"}'}}}`,
		"apply", "-f", "-")
	await("DependencyReady", "Unknown DependencyDoesNotExist")
	equal(t, "the subscription, while the source is unready",
		w.kubectl("", "get", "subscription", "orders", "-o", "jsonpath={.spec.broker}"), "main")

	w.setStatus("broker/main", readyCondition(1, "False", "No disk"))
	await("Ready", "False NoDisk")
	w.setStatus("broker/main", readyCondition(1, "True", ""))
	w.setStatus("subscription/orders", readyCondition(1, "True", ""))
	await("Ready", "Unknown DependencyDoesNotExist")
	w.kubectl("", "create", "configmap", "source")
	await("Ready", "True Delivering")
	w.eventually("its own status", func() bool {
		return summary(w.controllerStatus("trigger").Status.Conditions, "Available") == "True AsExpected"
	})
}
