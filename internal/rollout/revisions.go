package rollout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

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
	_, hash := canonical(data)
	return hash
}

// canonical returns JSON with each key once and in order, and its hash. Only that text may be decoded: the
// original can hold a key twice, and so more than the hash covers.
func canonical(data []byte) (text []byte, hash string) {
	var content any
	if json.Unmarshal(data, &content) == nil {
		data, _ = json.Marshal(content) // It was decoded from JSON.
	}
	return data, fmt.Sprintf("%.16x", sha256.Sum256(data))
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

// newestWithRecord passes over revisions that have none, since the admission policy lets anybody create those.
func newestWithRecord(stored []*appsv1.ControllerRevision) *appsv1.ControllerRevision {
	return stored[max(0, slices.IndexFunc(stored, func(r *appsv1.ControllerRevision) bool {
		return metav1.HasAnnotation(r.ObjectMeta, workload.AnnotationRecord)
	}))]
}

func dataWithHash(stored []*appsv1.ControllerRevision, want string) []byte {
	for _, revision := range stored {
		if text, hash := canonical(revision.Data.Raw); hash == want {
			return text
		}
	}
	return nil
}

// readRevisions gives the version's groups the Deployments that we stored.
func (s *Snapshot) readRevisions(v *Version, stored []*appsv1.ControllerRevision, listed v1alpha1.Version) {
	var data RevisionData
	if listed.RevisionHash == "" && listed.Image != "" {
		// The first release wrote this status, and would have restored from its newest revision.
		if text, hash := canonical(newestWithRecord(stored).Data.Raw); decode.Unmarshal(text, &data) == nil {
			v.RevisionHash, v.HasExtraRevisions = hash, len(stored) > 1
		}
	} else if text := dataWithHash(stored, v.RevisionHash); text != nil {
		_ = json.Unmarshal(text, &data) // We encoded it, or checked it above.
		v.HasExtraRevisions = len(stored) > 1
	}
	for _, deployment := range data.Deployments {
		if deployment != nil && v.RevisionHash != "" && workload.BuildOf(deployment) == v.Build {
			v.Include(workload.GroupOf(deployment)).Saved = deployment
			deployment.Namespace = s.Spec.Worker.Namespace // A restore from backup may have moved it.
		}
	}
}

// HasOwnRevision reports whether this object has stored the version's revision. The cache may still show
// one that went with an earlier object of the same name.
func (v *Version) HasOwnRevision() bool {
	return v.HasRevision && v.RevisionHash != "" && v.RevisionHash != NoRevision
}
