package rollout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/decode"
	"github.com/rollcall/rollcall/internal/workload"
)

// A version's revision is a ControllerRevision with our labels. Its data holds the Deployments as last
// seen, and its annotation the record. It has no owner, so that it outlives a deletion that takes the
// Deployments first.
//
// Somebody who may write a revision need not have the right to run pods. So we restore a Deployment only
// from data whose hash is in the status, which only we write.

// RevisionData is stored, so later releases must go on reading it.
type RevisionData struct {
	Deployments []*appsv1.Deployment `json:"deployments"`
}

// NoRevision takes the place of the hash in a status while no revision could be stored. Only the first
// release leaves the hash out.
const NoRevision = "none"

// RevisionHash identifies a revision's data, however a backup tool has ordered its keys.
func RevisionHash(data []byte) string {
	var content any
	if json.Unmarshal(data, &content) == nil {
		data, _ = json.Marshal(content) // It was decoded from JSON.
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// Revisions holds those of each version, newest first. A revision's data cannot be changed, so a change
// makes a new one. The old one stays until the status has the new hash.
type Revisions map[BuildID][]*appsv1.ControllerRevision

// GroupRevisions leaves out those that are not ours, as of a StatefulSet whose pods have our labels.
func GroupRevisions(items []appsv1.ControllerRevision) Revisions {
	slices.SortFunc(items, func(a, b appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), cmp.Compare(a.Name, b.Name))
	})
	grouped := Revisions{}
	for i := range items {
		revision := &items[i]
		ours := metav1.HasAnnotation(revision.ObjectMeta, workload.AnnotationRecord) || bytes.HasPrefix(revision.Data.Raw, []byte(`{"deployments":`))
		if build := workload.BuildOf(revision); ours && build != "" {
			grouped[build] = append(grouped[build], revision)
		}
	}
	return grouped
}

// readRevisions gives the version's groups the Deployments that we stored.
func (s *Snapshot) readRevisions(v *Version, stored []*appsv1.ControllerRevision, shown v1alpha1.Version) {
	var data RevisionData
	if shown.RevisionHash == "" && shown.Image != "" {
		// The first release wrote this status, and would have restored from its newest revision.
		if decode.Unmarshal(stored[0].Data.Raw, &data) == nil {
			v.RevisionHash, v.extraRevisions = RevisionHash(stored[0].Data.Raw), len(stored) > 1
		}
	} else if i := slices.IndexFunc(stored, func(r *appsv1.ControllerRevision) bool { return RevisionHash(r.Data.Raw) == v.RevisionHash }); i >= 0 {
		_ = json.Unmarshal(stored[i].Data.Raw, &data) // We encoded it.
		v.extraRevisions = len(stored) > 1
	}
	for _, deployment := range data.Deployments {
		if deployment != nil && v.RevisionHash != "" && workload.BuildOf(deployment) == v.Build {
			v.Include(workload.GroupOf(deployment)).Remembered = deployment
			deployment.Namespace = s.Spec.Worker.Namespace // A restore from backup may have moved it.
		}
	}
}

// hasOwnRevision reports whether this object has stored the version's revision. The cache may still show
// one that went with an earlier object of the same name.
func (v *Version) hasOwnRevision() bool {
	return v.Remembered && v.RevisionHash != "" && v.RevisionHash != NoRevision
}
