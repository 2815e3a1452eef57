package rollout

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// AnnotationRecord holds the record.
//
// A version's revision is a ControllerRevision with our labels. Its data holds the Deployments as
// last seen, and its annotation the record. It has no owner, so that it outlives a deletion that
// takes the Deployments first.
const AnnotationRecord = "rollcall.dev/record"

// RevisionData is stored, so later releases must go on reading it.
type RevisionData struct {
	Deployments []*appsv1.Deployment `json:"deployments"`
}

// Revisions holds those of each version, newest first. A revision's data cannot be changed, so a
// change makes a new one, and there are two for a moment.
type Revisions map[BuildID][]*appsv1.ControllerRevision

// GroupRevisions leaves out those that are not ours.
func GroupRevisions(items []appsv1.ControllerRevision) Revisions {
	slices.SortFunc(items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) })
	grouped := Revisions{}
	for i := range items {
		build := workload.BuildOf(&items[i])
		if _, ours := items[i].Annotations[AnnotationRecord]; ours && build != "" {
			grouped[build] = append(grouped[build], &items[i])
		}
	}
	return grouped
}

// RecordOf takes what cannot be read as never stored, to be replaced by what is seen now.
func RecordOf(revision metav1.Object) (record Record) {
	if json.Unmarshal([]byte(revision.GetAnnotations()[AnnotationRecord]), &record) != nil {
		return Record{}
	}
	return record
}

// Matches remembers at which resource versions a revision was found to hold just what its version's
// Deployments are. Decoding and comparing them again would be most of an idle pass.
type Matches map[BuildID]string

// AddChildren fills Versions with what Kubernetes knows, and then resolves the target. It returns the
// matches for the next call, which may also do without.
func (s *Snapshot) AddChildren(revisions Revisions, deployments []appsv1.Deployment, pods []corev1.Pod, known Matches) Matches {
	slices.SortFunc(deployments, func(a, b appsv1.Deployment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range deployments {
		if deployment := &deployments[i]; s.Spec.Worker.Claims(deployment) {
			g := s.Include(workload.BuildOf(deployment)).Include(workload.GroupOf(deployment))
			g.Deployment = cmp.Or(g.Deployment, deployment)
		}
	}
	matches := make(Matches, len(revisions))
	for build, stored := range revisions {
		v := s.Include(build)
		v.Remembered, v.Record = true, RecordOf(stored[0])
		versions := []string{stored[0].ResourceVersion}
		for _, g := range v.Groups {
			versions = append(versions, g.Deployment.ResourceVersion)
		}
		state := strings.Join(versions, " ")
		if known[build] != state {
			if s.restore(v, stored[0]); slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Deployment == nil || g.moved() }) {
				continue
			}
		}
		matches[build] = state
		for _, g := range v.Groups {
			g.Remembered, g.matched = g.LastSeen(), g.Deployment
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
	return matches
}

func (s *Snapshot) restore(v *Version, revision *appsv1.ControllerRevision) {
	var data RevisionData
	if json.Unmarshal(revision.Data.Raw, &data) != nil {
		return
	}
	for _, deployment := range data.Deployments {
		if deployment != nil && s.Spec.Worker.Claims(deployment) && workload.BuildOf(deployment) == v.Build {
			deployment.Namespace = s.Spec.Worker.Namespace // A restore from backup may have moved it.
			v.Include(workload.GroupOf(deployment)).Remembered = deployment
		}
	}
}
