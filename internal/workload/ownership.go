package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OldKind is the former name of the kind WorkerDeployment.
const OldKind = "TemporalWorkerDeployment"

// Relation says whether a Deployment belongs to a WorkerDeployment.
type Relation int

// The relations.
const (
	// Unrelated is a Deployment that does not belong to the WorkerDeployment, even if its labels match.
	Unrelated Relation = iota
	// Managed is a Deployment that the WorkerDeployment owns, or should adopt.
	Managed
	// Unmanaged is a Deployment that was created for an earlier WorkerDeployment of the same name, and whose
	// workers use another Temporal namespace or worker deployment. The controller cannot see the workflows of those
	// workers, so it must not stop them.
	Unmanaged
)

// RelationTo classifies a Deployment by its owner reference. Matching labels are not enough: a Deployment
// without an owner must also have been rendered for this worker deployment.
func (w Worker) RelationTo(deployment *appsv1.Deployment) Relation {
	if identity := identityLabels(deployment); identity[LabelName] != dnsLabel(w.Name) || identity[LabelBuildID] == "" {
		return Unrelated
	}
	owner, ours := metav1.GetControllerOfNoCopy(deployment), w.OwnerReference()
	if owner != nil && w.UID != "" && owner.UID == w.UID {
		return Managed
	}
	home, rendered := HomeOf(deployment)
	sameOwner := owner != nil && owner.APIVersion == ours.APIVersion && owner.Name == ours.Name &&
		(owner.Kind == ours.Kind || owner.Kind == OldKind)
	otherNamespace := w.TemporalNamespace != "" && home.Namespace != w.TemporalNamespace
	switch {
	case owner == nil && !rendered, owner != nil && !sameOwner:
		return Unrelated
	case rendered && (home.Deployment != w.TemporalName() || otherNamespace):
		return Unmanaged
	}
	return Managed
}

// Claims reports whether w should manage a Deployment.
func (w Worker) Claims(deployment *appsv1.Deployment) bool {
	return w.RelationTo(deployment) == Managed
}

// Home is the Temporal namespace and the worker deployment that a Deployment's workers use.
type Home struct{ Namespace, Deployment string }

// HomeOf reads the environment variables that Rollcall or temporal-worker-controller injected. The second result
// is false if there are none.
func HomeOf(deployment *appsv1.Deployment) (home Home, rendered bool) {
	template := &deployment.Spec.Template
	for _, container := range template.Spec.Containers {
		if start, end, found := injectedRange(container.Env); found && template.Annotations[AnnotationConnectionHash] != "" {
			injected := container.Env[start:end]
			return Home{findVariable(injected, envNamespace).Value, findVariable(injected, envDeployment).Value}, true
		}
	}
	return Home{}, false
}
