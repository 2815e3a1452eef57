package workload_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

func decode[T any](t *testing.T, path string, index int) (object T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal([]byte(strings.Split(string(data), "\n---\n")[index]), &object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// This test compares only names and hashes. The end-to-end tests compare the whole template, because that needs
// the defaults that an API server adds.
func TestVectorsHaveTheirNamesAndHashes(t *testing.T) {
	inputs, _ := filepath.Glob("testdata/vectors/*.in.yaml")
	if len(inputs) == 0 {
		t.Fatal("no vectors")
	}
	for _, input := range inputs {
		name := strings.TrimSuffix(filepath.Base(input), ".in.yaml")
		t.Run(name, func(t *testing.T) {
			connection, object := decode[v1alpha1.Connection](t, input, 0), decode[v1alpha1.WorkerDeployment](t, input, 1)
			want := decode[appsv1.Deployment](t, strings.Replace(input, ".in.", ".out.", 1), 0)
			// These are the defaults that the CRD adds.
			container := &object.Spec.Template.Spec.Containers[0]
			for i := range container.Ports {
				container.Ports[i].Protocol = corev1.ProtocolTCP
			}
			if probe := container.ReadinessProbe; probe != nil {
				probe.GRPC.Service = new("")
			}

			group := workload.Group{Spec: appsv1.DeploymentSpec{Template: *object.Spec.Template}}
			build := workload.BuildID(object.Spec.WorkerOptions.UnsafeCustomBuildID)
			if build == "" {
				build = workload.ComputeBuildID([]workload.Group{group})
			}
			worker := workload.Worker{Namespace: name, Name: object.Name, TemporalNamespace: "default"}
			got := worker.Render(build, group, connection.Spec)
			diff := cmp.Diff(want.Spec.Template.ObjectMeta, got.Spec.Template.ObjectMeta)
			if diff != "" || got.Name != want.Name {
				t.Errorf("got %s, want %s; labels and annotations (-want +got):\n%s", got.Name, want.Name, diff)
			}
		})
	}
}

func groupOf(image string) workload.Group {
	return workload.Group{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{
			{Name: "worker", Image: image, Env: []corev1.EnvVar{{Name: "TEMPORAL_TLS", Value: "theirs"}}},
		},
	}}}}
}

func TestAnyImageAndNameGiveValidLabelsAndNames(t *testing.T) {
	images := rapid.OneOf(rapid.String(),
		rapid.StringMatching(`[a-z]{1,9}(/[a-z0-9_]{1,40}){0,3}(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?`))
	rapid.Check(t, func(t *rapid.T) {
		groups := []workload.Group{groupOf(images.Draw(t, "image"))}
		worker := workload.Worker{Name: rapid.StringMatching(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`).Draw(t, "name")}
		usual, alternate := workload.ComputeBuildID(groups), workload.AlternateBuildID(groups)
		for _, build := range []workload.BuildID{usual, alternate} {
			if problems := validation.IsValidLabelValue(string(build)); len(problems) > 0 || build == "" || usual == alternate {
				t.Fatalf("build ID %q: %v", build, problems)
			}
			for _, name := range []string{
				worker.DeploymentName(build, ""), worker.DeploymentName(build, "gpu"), worker.CopyName("scaler", build, ""),
				worker.AlternateDeploymentName(build, ""), worker.RevisionName(build, nil),
			} {
				if problems := validation.IsDNS1123Label(name); len(problems) > 0 || len(name) > 47 {
					t.Fatalf("name %q: %v", name, problems)
				}
			}
		}
	})
}

func anyConnection(t *rapid.T, label string) v1alpha1.ConnectionSpec {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
	spec := v1alpha1.ConnectionSpec{
		HostPort: pick("a:1", "b:2"),
		TLS:      &v1alpha1.ConnectionTLS{ServerName: pick("", "server")},
	}
	switch pick("none", "certificate", "key") {
	case "certificate":
		spec.MutualTLSSecretRef = &v1alpha1.SecretReference{Name: "secret"}
		return spec
	case "key":
		spec.APIKeySecretRef = &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "secret"},
			Key:                  pick("one", "two"),
		}
	}
	if pick("", "ca") != "" {
		spec.TLS.CACertSecretRef = &v1alpha1.SecretReference{Name: pick("ca", "secret")}
	}
	return spec
}

func TestReconnectMatchesRender(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		worker, group := workload.Worker{Namespace: "shop", Name: "orders"}, groupOf("orders:1")
		from, to := anyConnection(t, "from"), anyConnection(t, "to")
		got, want := worker.Render("v1", group, from).Spec.Template, worker.Render("v1", group, to).Spec.Template
		if same := cmp.Equal(got, want); workload.Connected(&got, to) != same {
			t.Fatalf("Connected is not %t", same)
		}
		sidecar := corev1.Container{Name: "added-by-a-webhook"}
		got.Spec.Containers = append(got.Spec.Containers, sidecar)
		want.Spec.Containers = append(want.Spec.Containers, sidecar)
		worker.Reconnect(&got, "v1", to)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestGroupsShareABuildIDFromTheListOfTheirTemplates(t *testing.T) {
	groups := []workload.Group{groupOf("flows:" + strings.Repeat("7", 60)), groupOf("gpu:<1>")}
	groups[0].Name, groups[1].Name = "flows", "gpu"
	type member struct {
		Name     workload.GroupName     `json:"name"`
		Template corev1.PodTemplateSpec `json:"template"`
	}
	list, _ := json.Marshal([]member{{"flows", groups[0].Spec.Template}, {"gpu", groups[1].Spec.Template}})
	wantBuild := fmt.Sprintf("%s-%.5x", strings.Repeat("7", 52), sha256.Sum256(list))
	if got := string(workload.ComputeBuildID(groups)); got != wantBuild {
		t.Errorf("got %s, want %s", got, wantBuild)
	}
	got := workload.Worker{Name: "orders"}.DeploymentName("v1.2", "gpu")
	if want := fmt.Sprintf("orders-gpu-v1-2-%.4x", sha256.Sum256([]byte("orders/gpu/v1.2"))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRenderResourceFillsInFieldsOrReportsConflicts(t *testing.T) {
	place := workload.Place{
		Worker: workload.Worker{Namespace: "shop", Name: "orders", TemporalNamespace: "prod"},
		Build:  "v1", Group: "gpu", Deployment: "it",
	}
	for _, c := range []struct {
		spec, want string
		short      bool
	}{
		{spec: `{a: [{b: {scaleTargetRef: {}}}]}`, want: "scaleTargetRef:map[apiVersion:apps/v1 kind:Deployment name:it]"},
		{spec: `{selector: {matchLabels: {}}}`, want: "temporal.io/worker-group:gpu]]]"},
		{spec: `{query: 'q{d="{{temporal_worker_deployment_name}}",n="{{temporal_namespace}}"}'}`,
			want: `q{d="shop_orders",n="prod"}`},
		{spec: `{query: '{{worker_build_id}}', metrics: [{external: {metric: {selector: {matchLabels: {}}}}}]}`, short: true,
			want: "[namespace:prod worker_build_id:v1 worker_deployment_name:shop_orders]]]]]] query:v1"},
		{spec: `{triggers: [{type: kafka, metadata: {namespace: theirs}}]}`, want: "namespace:theirs"},
		{spec: `{targetRef: {name: other}}`, want: "leave these empty: targetRef"},
		{spec: `{selector: {matchLabels: {app: other}}}`, want: "leave these empty: spec.selector.matchLabels"},
		{spec: `{metrics: [{external: {metric: {selector: {matchLabels: {temporal_namespace: other}}}}}]}`,
			want: "the metric label temporal_namespace"},
		{spec: `{triggers: [{type: temporal, metadata: {workerDeploymentBuildId: v0}}]}`,
			want: "the trigger's workerDeploymentBuildId"},
	} {
		template := &v1alpha1.WorkerResourceTemplate{}
		text := "{apiVersion: example.test/v1, kind: Thing, spec: " + c.spec + "}"
		template.Spec.Template.Raw, _ = yaml.YAMLToJSON([]byte(text))
		rendered, err := workload.RenderResource(template, place, c.short)
		if got := fmt.Sprint(rendered.Unstructured, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.spec, got, c.want)
		}
	}
}
