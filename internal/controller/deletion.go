package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
)

func (p *pass) readDeletion(ctx context.Context) {
	// Only the children tell of --cascade=orphan, and a cache may not show that yet.
	p.memory.deployments.unsure = true

	deletion, namespace := p.snapshot.Spec.Deletion, &corev1.Namespace{}
	deletion.WritesFailingSince = p.memory.writesFailing.since
	deletion.NamespaceGone = p.live.Get(ctx, client.ObjectKey{Name: p.object.Namespace}, namespace) == nil && namespace.DeletionTimestamp != nil
	for _, v := range report.Listed(p.object.Status) {
		deletion.WasRegistered = deletion.WasRegistered || (v.Status != "" && v.Status != v1alpha1.VersionNotRegistered)
	}
}

func (p *pass) release(ctx context.Context, a rollout.RemoveFinalizer) error {
	if err := p.deleteRevisions(ctx, client.ObjectKeyFromObject(p.object)); err != nil {
		return err
	}
	if err := p.memory.status.wrote(p.object, client.IgnoreNotFound(p.setFinalizer(ctx, p.object, false))); err != nil {
		return err
	}
	p.released, p.memory.status.unsure = true, true
	namespace := &corev1.Namespace{}
	if a.LeftBehind != "" && p.snapshot.Spec.HasFinalizer {
		if p.live.Get(ctx, client.ObjectKey{Name: p.object.Namespace}, namespace) != nil {
			namespace.Name = p.object.Namespace
		}
		p.announce(ctx, namespace, []report.Event{{Warning: true, Reason: v1alpha1.ReasonTemporalStateLeftBehind, Message: a.LeftBehind}})
	}
	return nil
}

// setFinalizer patches only the finalizers, so that no field of a spec changes its owner. The object
// stays as it is if that fails.
func (c cluster) setFinalizer(ctx context.Context, object client.Object, present bool) error {
	changed := object.DeepCopyObject().(client.Object)
	if present && !controllerutil.AddFinalizer(changed, rollout.Finalizer) || !present && !controllerutil.RemoveFinalizer(changed, rollout.Finalizer) {
		return nil
	}
	if err := c.cached.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.SetFinalizers(changed.GetFinalizers())
	object.SetResourceVersion(changed.GetResourceVersion())
	return nil
}
