package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OldKind is what a WorkerDeployment used to be called.
const OldKind = "TemporalWorkerDeployment"

// Relation is what a Deployment is to a WorkerDeployment.
type Relation int

// The relations.
const (
	// Unrelated is somebody else's Deployment, whatever its labels.
	Unrelated Relation = iota
	// Managed is one that the WorkerDeployment owns, or should adopt.
	Managed
	// Unmanaged was made for an earlier object of the same name, and its workers belong to another
	// Temporal namespace or worker deployment. We cannot see their workflows, so we must not stop them.
	Unmanaged
)

// RelationTo goes by the owner. Labels alone prove nothing, so a Deployment without one must also have
// been rendered for this worker deployment.
func (w Worker) RelationTo(deployment *appsv1.Deployment) Relation {
	if identity := identityOf(deployment); identity[LabelName] != dnsLabel(w.Name) || identity[LabelBuildID] == "" {
		return Unrelated
	}
	owner, ours := metav1.GetControllerOfNoCopy(deployment), w.OwnerReference()
	if owner != nil && w.UID != "" && owner.UID == w.UID {
		return Managed
	}
	home, rendered := HomeOf(deployment)
	switch {
	case owner == nil && !rendered,
		owner != nil && (owner.APIVersion != ours.APIVersion || owner.Kind != ours.Kind && owner.Kind != OldKind || owner.Name != ours.Name):
		return Unrelated
	case rendered && (home.Deployment != w.TemporalName() || w.TemporalNamespace != "" && home.Namespace != w.TemporalNamespace):
		return Unmanaged
	}
	return Managed
}

// Claims reports whether a Deployment is w's to manage.
func (w Worker) Claims(deployment *appsv1.Deployment) bool {
	return w.RelationTo(deployment) == Managed
}

// Home is where in Temporal a Deployment's workers belong.
type Home struct{ Namespace, Deployment string }

// HomeOf reads the variables that we or the incumbent injected, and reports whether there are any.
func HomeOf(deployment *appsv1.Deployment) (home Home, rendered bool) {
	template := &deployment.Spec.Template
	for _, container := range template.Spec.Containers {
		if start, end, found := injectedSpan(container.Env); found && template.Annotations[AnnotationConnectionHash] != "" {
			injected := container.Env[start:end]
			return Home{findVariable(injected, envNamespace).Value, findVariable(injected, envDeployment).Value}, true
		}
	}
	return Home{}, false
}
