package controller

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// readObstacles asks the API server about what our caches do not hold: whether the name of a
// Deployment that is about to be created is free, and why pods do not start.
func (p *pass) readObstacles(ctx context.Context) {
	s := p.snapshot
	for _, v := range s.Versions {
		if standing := s.Standing(v); standing == rollout.Retired || standing == rollout.Doubtful {
			continue
		}
		for _, g := range v.Groups {
			if g.Deployment == nil {
				p.readName(ctx, v, g)
			} else if g.SlowToStart(s.Now) {
				g.MissingVolumes = p.missingVolumes(ctx, g.Deployment.Spec.Template.Spec.Volumes)
			}
		}
	}
}

// readName ignores a failure: the create that follows fails too, and is reported.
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

// missingVolumes looks for itself, because a kubelet tells of a missing volume only in an event.
func (p *pass) missingVolumes(ctx context.Context, volumes []corev1.Volume) (missing []string) {
	check := func(kind, name string, optional *bool) {
		object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
		if !ptr.Deref(optional, false) && apierrors.IsNotFound(p.live.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: name}, object)) {
			missing = append(missing, fmt.Sprintf("%s %q", kind, name))
		}
	}
	for _, volume := range volumes {
		if source := volume.ConfigMap; source != nil {
			check("ConfigMap", source.Name, source.Optional)
		}
		if source := volume.Secret; source != nil {
			check("Secret", source.SecretName, source.Optional)
		}
		for _, projected := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source := projected.ConfigMap; source != nil {
				check("ConfigMap", source.Name, source.Optional)
			}
			if source := projected.Secret; source != nil {
				check("Secret", source.Name, source.Optional)
			}
		}
	}
	return missing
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
				g.Wakeable = g.Wakeable || string(g.Name) == entry.WorkerGroup
			}
		}
	}
}
