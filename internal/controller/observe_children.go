package controller

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// readChildren finds Deployments, revisions and pods by their labels, never by name.
func (p *pass) readChildren(ctx context.Context) error {
	var (
		deployments appsv1.DeploymentList
		revisions   appsv1.ControllerRevisionList
		pods        corev1.PodList
	)
	if err := cmp.Or(
		p.listChildren(ctx, &deployments, &p.memory.deployments),
		p.listChildren(ctx, &revisions, &p.memory.revisions),
		p.listChildren(ctx, &pods, &writeLog{}),
	); err != nil {
		return err
	}
	p.revisions = rollout.GroupRevisions(revisions.Items)
	p.memory.matches = p.snapshot.AddChildren(p.revisions, deployments.Items, pods.Items, p.memory.matches)
	return nil
}

// listChildren fills list with objects that must not be changed: they may be the cache's own.
func (p *pass) listChildren(ctx context.Context, list client.ObjectList, writes *writeLog) error {
	namespace, labels := client.InNamespace(p.object.Namespace), p.snapshot.Spec.Worker.Labels()
	err := p.cached.List(ctx, list, namespace, client.MatchingFields{IndexWorker: labels[workload.LabelName]}, client.UnsafeDisableDeepCopy)
	cached := itemsOf(list)
	if err != nil || writes.seenIn(cached...) {
		return err
	}
	if err := meta.SetList(list, nil); err != nil {
		return err
	}
	if err := p.live.List(ctx, list, namespace, client.MatchingLabels(labels)); err != nil {
		writes.unsure = true
		return err
	}
	writes.reset(itemsOf(list), cached)
	return nil
}

func itemsOf(list client.ObjectList) (items []client.Object) {
	_ = meta.EachListItem(list, func(item runtime.Object) error { // Every list type has items.
		items = append(items, item.(client.Object))
		return nil
	})
	return items
}

// readNames asks the API server about each Deployment that the cache lacks: whether its name is free, or
// whether it has only lost a label.
func (p *pass) readNames(ctx context.Context) {
	s := p.snapshot
	for _, v := range s.Versions {
		for _, g := range v.Groups {
			if g.Deployment != nil {
				continue
			}
			if standing := s.Role(v); standing != rollout.RoleRetired && standing != rollout.RoleUnknown || s.StoredVersion(v.Build).Deployment != nil {
				p.readName(ctx, v, g)
			}
		}
	}
}

// readName changes nothing if the read fails. A version that is needed is then created, which fails too,
// and is reported.
func (p *pass) readName(ctx context.Context, v *rollout.Version, g *rollout.Group) {
	var holder appsv1.Deployment
	if p.live.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: p.snapshot.NameFor(v, g)}, &holder) != nil {
		return
	}
	if p.snapshot.Spec.Worker.Claims(&holder) && workload.BuildOf(&holder) == v.Build && workload.GroupOf(&holder) == g.Name {
		g.Deployment = &holder
	} else {
		g.NameTaken = true
	}
}

// lostWorkers reports whether a Deployment that the status shows with pods is gone, or scaled to zero.
func (p *pass) lostWorkers(ctx context.Context) bool {
	lost := func(ref *corev1.ObjectReference, pods v1alpha1.PodCounts) bool {
		var deployment appsv1.Deployment
		return ref != nil && pods.Wanted > 0 &&
			(p.cached.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: ref.Name}, &deployment, client.UnsafeDisableDeepCopy) != nil || ptr.Equal(deployment.Spec.Replicas, new(int32(0))))
	}
	for _, v := range report.Listed(p.object.Status) {
		if len(v.WorkerGroups) == 0 && v.Pods != nil && lost(v.Deployment, *v.Pods) ||
			slices.ContainsFunc(v.WorkerGroups, func(g v1alpha1.WorkerGroupStatus) bool { return lost(g.Deployment, g.Pods) }) {
			return true
		}
	}
	return false
}

// readScalers marks the groups that have a ScaledObject, which unlike an HPA scales up from zero.
func (p *pass) readScalers(ctx context.Context) {
	templates, _ := p.templatesOf(ctx, client.ObjectKeyFromObject(p.object)) // Without them, a pod is kept.
	for _, template := range templates {
		for _, entry := range template.Status.Versions {
			v := p.snapshot.Version(rollout.BuildID(entry.BuildID))
			if v == nil || entry.Kind != "ScaledObject" || entry.ApplyError != "" {
				continue
			}
			for _, g := range v.Groups {
				g.ScalesFromZero = g.ScalesFromZero || string(g.Name) == entry.WorkerGroup
			}
		}
	}
}
