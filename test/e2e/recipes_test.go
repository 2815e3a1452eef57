package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/workload"
)

// These tests follow the recipes in docs/configuration.md and docs/credentials.md.

// directoryWith returns a new directory with these files.
func (w *world) directoryWith(files map[string]string) string {
	dir, content := w.TempDir(), fstest.MapFS{}
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	w.check(os.CopyFS(dir, content))
	return dir
}

func (w *world) manifestYAML(changes ...change) string {
	object := w.manifest("orders", changes...)
	object.APIVersion, object.Kind = "temporal.io/v1alpha1", "WorkerDeployment"
	return string(must(yaml.Marshal(object))(w))
}

func TestKustomizePrunesAConfigMapThatAnOldVersionRead(t *testing.T) {
	w := newWorld(t)
	f := &fixture{w, w.key("orders")}
	apply := func(colour string) {
		dir := w.directoryWith(map[string]string{
			"orders.yaml": w.manifestYAML(variablesFrom(workload.ConfigMap, "settings"),
				onChange(workload.ConfigMap, "*", v1alpha1.ConfigurationVersioned)),
			"kustomization.yaml": `{namespace: ` + w.namespace + `, resources: [orders.yaml], components: [rollcall],
labels: [{pairs: {app: orders}}], configMapGenerator: [{name: settings, literals: [COLOUR=` + colour + `]}]}`,
		})
		w.check(os.CopyFS(filepath.Join(dir, "rollcall"), os.DirFS(filepath.Join(local.Programs.Root, "config/kustomize"))))
		w.kubectl("", "apply", "-k", dir, "--prune", "--selector=app=orders", "--prune-allowlist=core/v1/ConfigMap")
	}
	apply("red")
	v1 := f.await(ready).TargetVersion.BuildID
	f.pin(v1)
	apply("blue")
	f.awaitVariable(f.await(ready).TargetVersion.BuildID, 1, "COLOUR", "blue")
	equal(t, "sources", len(strings.Fields(w.kubectl("", "get", "configmaps", "--selector=app", "-o", "name"))), 1)
	f.replacePod(v1)
	f.awaitVariable(v1, 1, "COLOUR", "red")
	f.await(ready, notDegraded)
}

func TestHelmUpgradesAndRollsBackAConfigMap(t *testing.T) {
	w := newWorld(t)
	f := &fixture{w, w.key("orders")}
	chart := w.directoryWith(map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: orders, version: 1.0.0}",
		"templates/configmap.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n" +
			"data:\n  COLOUR: {{ .Values.colour }}\n",
		"templates/orders.yaml": strings.Replace(w.manifestYAML(versionedSettings, func(s *spec) {
			s.Template.Annotations = map[string]string{"checksum/config": "SUM"}
		}), "SUM", `{{ include (print $.Template.BasePath "/configmap.yaml") . | sha256sum }}`, 1),
	})
	helm := func(command, colour string) (build string) {
		w.helm(command + " --wait --namespace=" + w.namespace)
		build = f.status().CurrentVersion.BuildID
		equal(t, "the current colour after "+command, variableOf(f.pods(build)[0], "COLOUR"), colour)
		return build
	}
	v1 := helm("install orders "+chart+" --set=colour=red", "red")
	helm("upgrade orders "+chart+" --set=colour=blue", "blue")
	equal(t, "the build after a rollback", helm("rollback orders", "red"), v1)
	f.expectEvents(v1alpha1.ReasonVersionCreated, 2)
}

func TestChartAcceptsEachRecipeForCredentials(t *testing.T) {
	w := newWorld(t, alone)
	page := string(must(os.ReadFile(filepath.Join(local.Programs.Root, "docs/credentials.md")))(t))
	blocks := regexp.MustCompile(
		"(?s)```yaml\n((?:credentials|podAnnotations|extraVolumes):.*?)```").FindAllStringSubmatch(page, -1)
	equal(t, "recipes", len(blocks), 4)
	for _, recipe := range blocks[1:] {
		values := filepath.Join(w.directoryWith(map[string]string{"values.yaml": blocks[0][1] + recipe[1]}), "values.yaml")
		rendered := w.helm("template rollcall charts/rollcall --show-only=templates/deployment.yaml --set=replicas=1 " +
			"--namespace=" + w.namespace + " --values=" + values)
		var stored appsv1.Deployment
		w.check(json.Unmarshal([]byte(w.kubectl(rendered, "create", "--dry-run=server", "-f", "-", "-o", "json")), &stored))
		args := stored.Spec.Template.Spec.Containers[0].Args
		parsed := must(credentials.ParseFileCredentials([]string{strings.TrimPrefix(args[len(args)-1], "--credential=")}))(t)
		w.contains(stored.Spec.Template.String(), filepath.Dir(parsed["production"].APIKeyFile))
	}
}

func TestKustomizePatchGivesTheControllerACredential(t *testing.T) {
	w := newWorld(t)
	read := func(name string) string {
		return string(must(os.ReadFile(filepath.Join(local.Programs.Root, name)))(t))
	}
	recipe := regexp.MustCompile("(?s)```yaml\n(# kustomization.yaml.*?)```").FindStringSubmatch(
		read("docs/credentials.md"))
	dir := w.directoryWith(map[string]string{"kustomization.yaml": recipe[1], "install.yaml": read("install.yaml")})
	var patched appsv1.Deployment
	for document := range strings.SplitSeq(w.kubectl("", "kustomize", dir), "\n---\n") {
		if strings.Contains(document, "\nkind: Deployment\n") {
			w.check(yaml.UnmarshalStrict([]byte(document), &patched))
		}
	}
	container := patched.Spec.Template.Spec.Containers[0]
	equal(t, "the mount", container.VolumeMounts[0].Name, patched.Spec.Template.Spec.Volumes[0].Name)
	w.args = append(w.args, container.Args[len(container.Args)-1])
	w.restartController()
	w.setConnection("temporal", w.withControllerCredential("temporal.example.test:7233"))
	w.apply("orders").await(notReady(v1alpha1.ReasonCredentialNotAllowed)) // The recipe allows only the namespace shop.
}
