package incumbent_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

func TestEachToolIsRecognizedByItsMarks(t *testing.T) {
	const helm = "annotations: {meta.helm.sh/release-name: workers}\n"
	for metadata, want := range map[string]string{
		helm: "Helm release workers",
		helm + "labels: {helm.toolkit.fluxcd.io/name: crds}":                                       "Flux HelmRelease crds",
		"labels: {kustomize.toolkit.fluxcd.io/name: all}":                                          "Flux Kustomization all",
		`annotations: {argocd.argoproj.io/tracking-id: "app:apps/Deployment:a/b"}`:                 "Argo CD Application app",
		"managedFields: [{manager: argocd-controller}]":                                            "Argo CD Application",
		"labels: {argocd.argoproj.io/instance: app}":                                               "Argo CD Application app",
		"labels: {app.kubernetes.io/instance: app}\nmanagedFields: [{manager: argocd-controller}]": "Argo CD Application app",
		"labels: {app.kubernetes.io/instance: app}":                                                " ",
	} {
		var object metav1.ObjectMeta
		if err := yaml.UnmarshalStrict([]byte(metadata), &object); err != nil {
			t.Fatal(err)
		}
		if got := incumbent.InstallerOf(&object).String(); got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}
