package state

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// AddDeployments adds a version and a group for each Deployment of this object. It sorts the slice.
func (s *Snapshot) AddDeployments(deployments []appsv1.Deployment) {
	slices.SortFunc(deployments, func(a, b appsv1.Deployment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range deployments {
		switch deployment := &deployments[i]; s.Spec.Worker.RelationTo(deployment) {
		case workload.Managed:
			v := s.Include(workload.BuildOf(deployment))
			g := v.Include(workload.GroupOf(deployment))
			g.Deployment = cmp.Or(g.Deployment, deployment)
			v.AddRecord(deployment)
		case workload.Unmanaged:
			s.Unmanaged = append(s.Unmanaged, deployment)
		case workload.Unrelated:
		}
	}
}

// AddRecord sets the version's record from an object, if that object has one.
func (v *Version) AddRecord(from metav1.Object) {
	if _, found := from.GetAnnotations()[workload.AnnotationRecord]; found {
		v.Record, v.HasRecord = RecordOf(from), true
	}
}

// AddPods adds each pod to its group, if the snapshot has that group.
func (s *Snapshot) AddPods(pods []corev1.Pod) {
	for i := range pods {
		pod := &pods[i]
		if v := s.Version(workload.BuildOf(pod)); v != nil {
			g := v.Group(workload.GroupOf(pod))
			g.Pods = append(g.Pods, pod)
		}
	}
}

// UnmanagedDeployment returns one of the Unmanaged Deployments that has this build ID, or nil.
func (s *Snapshot) UnmanagedDeployment(build BuildID) *appsv1.Deployment {
	for _, deployment := range s.Unmanaged {
		if workload.BuildOf(deployment) == build {
			return deployment
		}
	}
	return nil
}
