package controller

import (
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

func (p *pass) remember(ctx context.Context, a rollout.Remember) error {
	var data rollout.RevisionData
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
			Labels: worker.Selector(a.Build, ""), Annotations: map[string]string{rollout.AnnotationRecord: a.Record.Encode()},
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
	number, record := revision.Revision, revision.Annotations[rollout.AnnotationRecord]
	stored[i].DeepCopyInto(revision)
	revision.Revision, revision.Annotations[rollout.AnnotationRecord] = number, record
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
	for _, stored := range rollout.GroupRevisions(list.Items) {
		for _, revision := range stored {
			errs = append(errs, client.IgnoreNotFound(r.cached.Delete(ctx, revision)))
		}
	}
	return errors.Join(errs...)
}
