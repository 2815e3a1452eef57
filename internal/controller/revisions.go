package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// A version's revision is a ControllerRevision with our labels. Its data holds the Deployments as
// last seen, and its annotation the record. It has no owner, so that it outlives a deletion that
// takes the Deployments first.
const annotationRecord = "rollcall.dev/record"

// revisionData is stored, so later releases must go on reading it.
type revisionData struct {
	Deployments []*appsv1.Deployment `json:"deployments"`
}

// revisions holds those of each version, newest first. A revision's data cannot be changed, so a
// change makes a new one, and there are two for a moment.
type revisions map[rollout.BuildID][]*appsv1.ControllerRevision

func groupRevisions(items []appsv1.ControllerRevision) revisions {
	slices.SortFunc(items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) })
	grouped := revisions{}
	for i := range items {
		if _, ours := items[i].Annotations[annotationRecord]; ours && buildOf(&items[i]) != "" {
			grouped[buildOf(&items[i])] = append(grouped[buildOf(&items[i])], &items[i])
		}
	}
	return grouped
}

// restore fills in what is remembered of a version. What cannot be read is as good as never stored,
// and is replaced by what is seen now.
func (r revisions) restore(v *rollout.Version, worker workload.Worker) {
	newest := r[v.Build][0]
	v.Remembered = true
	if json.Unmarshal([]byte(newest.Annotations[annotationRecord]), &v.Record) != nil {
		v.Record = rollout.Record{}
	}
	var data revisionData
	if json.Unmarshal(newest.Data.Raw, &data) != nil {
		return
	}
	for _, deployment := range data.Deployments {
		if deployment != nil && worker.Claims(deployment) && buildOf(deployment) == v.Build {
			deployment.Namespace = worker.Namespace // A restore from backup may have moved it.
			v.Include(groupOf(deployment)).Remembered = deployment
		}
	}
}

// connectionOf is the Connection that a revision's version uses.
func connectionOf(revision client.Object) rollout.ConnectionRef {
	var record rollout.Record
	_ = json.Unmarshal([]byte(revision.GetAnnotations()[annotationRecord]), &record) // Then it names none.
	return record.Connection
}

func (p *pass) remember(ctx context.Context, a rollout.Remember) error {
	var data revisionData
	for _, g := range a.Groups {
		if deployment := g.LastSeen(); deployment != nil {
			data.Deployments = append(data.Deployments, deployment)
		}
	}
	content, err := json.Marshal(data)
	if err != nil {
		return err
	}
	worker := p.snapshot.Spec.Worker
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: worker.Namespace, Name: worker.RevisionName(a.Build, content),
			Labels: worker.Selector(a.Build, ""), Annotations: map[string]string{annotationRecord: a.Record.Encode()},
		},
		Data: runtime.RawExtension{Raw: content},
	}
	if err := p.memory.revisions.wrote(revision, p.putRevision(ctx, revision, p.revisions[a.Build])); err != nil {
		return err
	}
	return p.forget(ctx, a.Build, revision.Name)
}

// putRevision makes revision the newest, whether or not its data is stored already.
func (p *pass) putRevision(ctx context.Context, revision *appsv1.ControllerRevision, stored []*appsv1.ControllerRevision) error {
	if revision.Revision = 1; len(stored) > 0 {
		revision.Revision += stored[0].Revision
	}
	i := slices.IndexFunc(stored, func(r *appsv1.ControllerRevision) bool { return r.Name == revision.Name })
	if i < 0 {
		return p.cached.Create(ctx, revision)
	}
	number, record := revision.Revision, revision.Annotations[annotationRecord]
	stored[i].DeepCopyInto(revision)
	revision.Revision, revision.Annotations[annotationRecord] = number, record
	return p.cached.Patch(ctx, revision, client.MergeFromWithOptions(stored[i], client.MergeFromWithOptimisticLock{}))
}

// forget deletes a version's revisions, but for the one of this name.
func (p *pass) forget(ctx context.Context, build rollout.BuildID, spared string) error {
	var errs []error
	for _, revision := range p.revisions[build] {
		if revision.Name != spared {
			errs = append(errs, p.memory.revisions.deleted(revision, p.cached.Delete(ctx, revision.DeepCopy())))
		}
	}
	return errors.Join(errs...)
}

// deleteRevisions deletes all of a WorkerDeployment.
func (r *reconciler) deleteRevisions(ctx context.Context, key client.ObjectKey) error {
	var list appsv1.ControllerRevisionList
	if err := r.live.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingLabels{workload.LabelName: key.Name}); err != nil {
		return err
	}
	var errs []error
	for _, stored := range groupRevisions(list.Items) {
		for _, revision := range stored {
			errs = append(errs, client.IgnoreNotFound(r.cached.Delete(ctx, revision)))
		}
	}
	return errors.Join(errs...)
}
