package workload_test

import (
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

// The end-to-end tests compare the whole template, which takes an API server's defaults.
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
			got := workload.Worker{Namespace: name, Name: object.Name, TemporalNamespace: "default"}.Render(build, group, connection.Spec)
			if diff := cmp.Diff(want.Spec.Template.ObjectMeta, got.Spec.Template.ObjectMeta); diff != "" || got.Name != want.Name {
				t.Errorf("got %s, want %s; labels and annotations (-want +got):\n%s", got.Name, want.Name, diff)
			}
		})
	}
}

func groupOf(image string) workload.Group {
	return workload.Group{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "worker", Image: image, Env: []corev1.EnvVar{{Name: "TEMPORAL_TLS", Value: "theirs"}}}},
	}}}}
}

func TestAnyImageAndNameGiveValidLabelsAndNames(t *testing.T) {
	images := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z]{1,9}(/[a-z0-9_]{1,40}){0,3}(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?`))
	rapid.Check(t, func(t *rapid.T) {
		groups := []workload.Group{groupOf(images.Draw(t, "image"))}
		worker := workload.Worker{Name: rapid.StringMatching(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`).Draw(t, "name")}
		usual, alternate := workload.ComputeBuildID(groups), workload.AlternateBuildID(groups)
		for _, build := range []workload.BuildID{usual, alternate} {
			if problems := validation.IsValidLabelValue(string(build)); len(problems) > 0 || build == "" || usual == alternate {
				t.Fatalf("build ID %q: %v", build, problems)
			}
			for _, name := range []string{worker.DeploymentName(build), worker.AlternateDeploymentName(build), worker.RevisionName(build, nil)} {
				if problems := validation.IsDNS1123Label(name); len(problems) > 0 || len(name) > 47 {
					t.Fatalf("name %q: %v", name, problems)
				}
			}
		}
	})
}

func anyConnection(t *rapid.T, label string) v1alpha1.ConnectionSpec {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
	spec := v1alpha1.ConnectionSpec{HostPort: pick("a:1", "b:2"), TLS: &v1alpha1.ConnectionTLS{ServerName: pick("", "server")}}
	switch pick("none", "certificate", "key") {
	case "certificate":
		spec.MutualTLSSecretRef = &v1alpha1.SecretReference{Name: "secret"}
		return spec
	case "key":
		spec.APIKeySecretRef = &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "secret"}, Key: pick("one", "two")}
	}
	if pick("", "ca") != "" {
		spec.TLS.CACertSecretRef = &v1alpha1.SecretReference{Name: pick("ca", "secret")}
	}
	return spec
}

func TestReconnectingGivesWhatRenderingWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		worker, group := workload.Worker{Namespace: "shop", Name: "orders"}, groupOf("orders:1")
		from, to := anyConnection(t, "from"), anyConnection(t, "to")
		got, want := worker.Render("v1", group, from).Spec.Template, worker.Render("v1", group, to).Spec.Template
		if same := cmp.Equal(got, want); workload.Connected(&got, to) != same {
			t.Fatalf("Connected is not %t", same)
		}
		sidecar := corev1.Container{Name: "added-by-a-webhook"}
		got.Spec.Containers, want.Spec.Containers = append(got.Spec.Containers, sidecar), append(want.Spec.Containers, sidecar)
		worker.Reconnect(&got, "v1", to)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}
