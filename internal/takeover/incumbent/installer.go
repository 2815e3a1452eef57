package incumbent

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Tool is a way to install objects. Its text completes "installed by the ...".
type Tool string

// The tools.
const (
	Helm              Tool = "Helm release"
	FluxHelmRelease   Tool = "Flux HelmRelease"
	FluxKustomization Tool = "Flux Kustomization"
	ArgoCD            Tool = "Argo CD Application"
)

// Installer is the release or application that an object belongs to. It is zero if no tool has marked the object.
type Installer struct {
	Tool Tool
	// Namespace is empty for Argo CD.
	Namespace, Name string
}

// UnknownName stands for the name of an Argo CD Application that has left only its field manager.
const UnknownName = "APPLICATION"

func (i Installer) String() string {
	return strings.TrimSuffix(string(i.Tool)+" "+i.Name, " "+UnknownName)
}

// InstallerOf reads the marks that each tool leaves. Flux's helm-controller also leaves those of Helm, so Helm is last.
func InstallerOf(object metav1.Object) Installer {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	application = cmp.Or(application, labels["argocd.argoproj.io/instance"])
	// Argo CD puts no mark on a CRD. Before release 3.0, its only mark was a label that most charts set themselves.
	if slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "argocd-")
	}) {
		application = cmp.Or(application, labels["app.kubernetes.io/instance"], UnknownName)
	}
	for _, installer := range []Installer{
		{FluxHelmRelease, labels["helm.toolkit.fluxcd.io/namespace"], labels["helm.toolkit.fluxcd.io/name"]},
		{FluxKustomization, labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"]},
		{ArgoCD, "", application},
		{Helm, annotations["meta.helm.sh/release-namespace"], annotations["meta.helm.sh/release-name"]},
	} {
		if installer.Name != "" {
			return installer
		}
	}
	return Installer{}
}
