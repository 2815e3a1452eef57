package rollout

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Matches remembers at which resource versions a revision was found to hold just what its version's
// Deployments are. Decoding and comparing them again would be most of an idle pass.
type Matches map[BuildID]string

// AddChildren fills Versions with what Kubernetes knows, and then resolves the target. It returns the
// matches for the next call, which may also do without.
func (s *Snapshot) AddChildren(revisions Revisions, deployments []appsv1.Deployment, pods []corev1.Pod, known Matches) Matches {
	s.addDeployments(deployments)
	matches := make(Matches, len(revisions))
	for build, stored := range revisions {
		if s.unmanaged(build) != nil && s.Version(build) == nil {
			continue
		}
		if state, matched := s.addRevisions(s.Include(build), stored, known[build]); matched {
			matches[build] = state
		}
	}
	for i := range pods {
		pod := &pods[i]
		if v := s.Version(workload.BuildOf(pod)); v != nil {
			if at := slices.IndexFunc(v.Groups, func(g *Group) bool { return g.Name == workload.GroupOf(pod) }); at >= 0 {
				v.Groups[at].Pods = append(v.Groups[at].Pods, pod)
			}
		}
	}
	s.resolveTarget()
	s.rebuildRecord()
	return matches
}

func (s *Snapshot) addDeployments(deployments []appsv1.Deployment) {
	slices.SortFunc(deployments, func(a, b appsv1.Deployment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range deployments {
		switch deployment := &deployments[i]; s.Spec.Worker.RelationTo(deployment) {
		case workload.Managed:
			v := s.Include(workload.BuildOf(deployment))
			g := v.Include(workload.GroupOf(deployment))
			g.Deployment = cmp.Or(g.Deployment, deployment)
			v.takeRecord(deployment)
		case workload.Unmanaged:
			s.Unmanaged = append(s.Unmanaged, deployment)
		case workload.Unrelated:
		}
	}
}

// addRevisions reports whether the revision holds just what the Deployments are, and at which state.
func (s *Snapshot) addRevisions(v *Version, stored []*appsv1.ControllerRevision, knownState string) (state string, matched bool) {
	listed := s.StoredVersion(v.Build)
	v.HasRevision, v.RevisionHash = true, listed.RevisionHash
	v.takeRecord(newestWithRecord(stored))
	parts := []string{listed.RevisionHash}
	for _, revision := range stored {
		parts = append(parts, revision.ResourceVersion)
	}
	for _, g := range v.Groups {
		parts = append(parts, g.Deployment.ResourceVersion)
	}
	if state = strings.Join(parts, " "); state != knownState {
		s.readRevisions(v, stored, listed)
		if v.HasExtraRevisions || v.RevisionHash != listed.RevisionHash || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Deployment == nil || g.ChangedSinceSaved() }) {
			return "", false
		}
	}
	for _, g := range v.Groups {
		g.Saved, g.KnownSaved = g.LastSeen(), g.Deployment
	}
	return state, true
}

func (v *Version) takeRecord(from metav1.Object) {
	if _, found := from.GetAnnotations()[workload.AnnotationRecord]; found {
		v.Record, v.HasRecord = RecordOf(from), true
	}
}

// unmanaged returns a Deployment of this build that belongs elsewhere in Temporal, or nil.
func (s *Snapshot) unmanaged(build BuildID) *appsv1.Deployment {
	if i := slices.IndexFunc(s.Unmanaged, func(d *appsv1.Deployment) bool { return workload.BuildOf(d) == build }); i >= 0 {
		return s.Unmanaged[i]
	}
	return nil
}

func (d *decision) watchUnmanaged() {
	for _, deployment := range d.Unmanaged {
		home, _ := workload.HomeOf(deployment)
		d.problem(v1alpha1.ReasonUnmanagedWorkers, workload.BuildOf(deployment),
			"Deployment %s is left as it is: its workers belong to %.200q in the Temporal namespace %.200q, which this object does not manage. Delete it once their workflows have ended.",
			deployment.Name, home.Deployment, home.Namespace)
	}
}
