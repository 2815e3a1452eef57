package controller

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// remember stores a version's revision, and returns the hash of its data.
func (p *pass) remember(ctx context.Context, a rollout.SaveRevision) (hash string, fault *rollout.Error) {
	var data rollout.RevisionData
	for _, g := range a.Groups {
		if deployment := g.LastSeen(); deployment != nil {
			data.Deployments = append(data.Deployments, deployment)
		}
	}
	content, err := json.Marshal(data)
	if err != nil {
		return "", kubernetesFault(err)
	}
	worker, stored := p.snapshot.Spec.Worker, p.revisions[a.Build]
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: worker.Namespace, Name: worker.RevisionName(a.Build, content),
			Labels: worker.Selector(a.Build, ""), Annotations: map[string]string{workload.AnnotationRecord: a.Record.Encode()},
		},
		Data: runtime.RawExtension{Raw: content},
	}
	if err := p.memory.revisions.wrote(revision, p.putRevision(ctx, revision, stored)); err != nil {
		return "", kubernetesFault(err)
	}
	// Until the status has the new hash, the one that it names is all that we would restore from.
	hash, shown := rollout.RevisionHash(content), p.snapshot.StoredVersion(a.Build).RevisionHash
	return hash, kubernetesFault(p.forget(ctx, slices.DeleteFunc(slices.Clone(stored), func(old *appsv1.ControllerRevision) bool {
		return old.Name == revision.Name || shown != hash && rollout.RevisionHash(old.Data.Raw) == shown
	})))
}

// putRevision makes revision the newest, whether or not its data is stored already.
func (p *pass) putRevision(ctx context.Context, revision *appsv1.ControllerRevision, stored []*appsv1.ControllerRevision) error {
	if revision.Revision = 1; len(stored) > 0 {
		revision.Revision = max(stored[0].Revision+1, 1) // Somebody else's number may overflow.
	}
	i := slices.IndexFunc(stored, func(r *appsv1.ControllerRevision) bool { return r.Name == revision.Name })
	if i < 0 {
		err := p.cached.Create(ctx, revision)
		if apierrors.IsAlreadyExists(err) {
			return errors.Join(err, p.relabelRevision(ctx, revision))
		}
		return err
	}
	if rollout.RevisionHash(stored[i].Data.Raw) != rollout.RevisionHash(revision.Data.Raw) {
		// Somebody has put other data under our name, and a revision's data cannot be changed.
		if err := p.forget(ctx, stored[i:i+1]); err != nil {
			return err
		}
		return p.cached.Create(ctx, revision)
	}
	number, record := revision.Revision, revision.Annotations[workload.AnnotationRecord]
	stored[i].DeepCopyInto(revision)
	if i == 0 && revision.Annotations[workload.AnnotationRecord] == record {
		// Only the status lacks its hash, as when the last controller died before it could write that.
		return p.confirm(ctx, revision)
	}
	revision.Revision = number
	metav1.SetMetaDataAnnotation(&revision.ObjectMeta, workload.AnnotationRecord, record)
	return p.cached.Patch(ctx, revision, client.MergeFromWithOptions(stored[i], client.MergeFromWithOptimisticLock{}))
}

// confirm fails if a revision from the cache has since been changed or deleted.
func (p *pass) confirm(ctx context.Context, cached *appsv1.ControllerRevision) error {
	var live appsv1.ControllerRevision
	err := p.live.Get(ctx, client.ObjectKeyFromObject(cached), &live)
	if err == nil && live.ResourceVersion != cached.ResourceVersion {
		return apierrors.NewConflict(appsv1.Resource("controllerrevisions"), cached.Name, errors.New("it has been changed"))
	}
	return err
}

// relabelRevision gives our labels back to the revision that has this one's name, so that the next pass finds it.
func (p *pass) relabelRevision(ctx context.Context, revision *appsv1.ControllerRevision) error {
	var holder appsv1.ControllerRevision
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(revision), &holder); err != nil || labels.Equals(labels.Merge(holder.Labels, revision.Labels), holder.Labels) {
		return err
	}
	relabelled := holder.DeepCopy()
	relabelled.Labels = labels.Merge(holder.Labels, revision.Labels)
	return p.cached.Patch(ctx, relabelled, client.MergeFromWithOptions(&holder, client.MergeFromWithOptimisticLock{}))
}

func (p *pass) forget(ctx context.Context, revisions []*appsv1.ControllerRevision) error {
	return oldestFirst(revisions, func(revision *appsv1.ControllerRevision) error {
		return p.memory.revisions.deleted(revision, p.cached.Delete(ctx, revision.DeepCopy()))
	})
}

// oldestFirst stops at the first failure, so that an older record never becomes the newest.
func oldestFirst(revisions []*appsv1.ControllerRevision, remove func(*appsv1.ControllerRevision) error) error {
	for _, revision := range slices.Backward(revisions) {
		if err := remove(revision); err != nil {
			return err
		}
	}
	return nil
}

// deleteRevisions deletes all of a WorkerDeployment.
func (r *reconciler) deleteRevisions(ctx context.Context, key client.ObjectKey) error {
	var list appsv1.ControllerRevisionList
	if err := r.live.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingLabels{workload.LabelName: key.Name}); err != nil {
		return err
	}
	var errs []error
	byBuild := rollout.GroupRevisions(list.Items)
	for _, build := range slices.Sorted(maps.Keys(byBuild)) {
		errs = append(errs, oldestFirst(byBuild[build], func(revision *appsv1.ControllerRevision) error {
			return client.IgnoreNotFound(r.cached.Delete(ctx, revision))
		}))
	}
	return errors.Join(errs...)
}
