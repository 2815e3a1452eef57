package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// copyManager is also that of temporal-worker-controller, so that a field which leaves a template
// leaves the copies that it applied too.
const copyManager = "temporal-worker-controller"

// copyPass is one pass over one template.
type copyPass struct {
	*templateReconciler
	template *v1alpha1.WorkerResourceTemplate
	hosts    []rollout.Host
	// sample is the template rendered for no version. It is empty if the template is invalid.
	sample   workload.Resource
	existing []*metav1.PartialObjectMetadata

	result    report.TemplateResult
	unsettled bool
}

func (r *templateReconciler) planCopies(ctx context.Context, template *v1alpha1.WorkerResourceTemplate, hosts []rollout.Host) *copyPass {
	p := &copyPass{templateReconciler: r, template: template, hosts: hosts}
	var place workload.Place
	if len(hosts) > 0 {
		place.Worker = hosts[0].Worker
	}
	var kinds []schema.GroupVersionKind
	if p.sample, p.result.Invalid = p.render(place); p.result.Invalid == nil {
		kinds = append(kinds, p.sample.GroupVersionKind())
	}
	// The template may have been of another kind before.
	for _, entry := range template.Status.Versions {
		kind := schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind)
		if entry.Kind != "" && !slices.ContainsFunc(kinds, func(k schema.GroupVersionKind) bool { return k.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	for i, kind := range kinds {
		if err := p.listCopies(ctx, kind); err != nil && (!meta.IsNoMatchError(err) || i == 0) {
			p.result.Failure, p.result.Resources, p.unsettled = kubernetesFault(err), template.Status.Versions, true
		}
	}
	return p
}

func (p *copyPass) render(place workload.Place) (workload.Resource, error) {
	rendered, err := workload.RenderResource(p.template, place, p.options.ShortMetricLabels)
	if err == nil && !slices.Contains(p.options.AllowedKinds, rendered.GetKind()) {
		return workload.Resource{}, fmt.Errorf("spec.template.kind: %s is not allowed; the controller's ALLOWED_KINDS is %s", rendered.GetKind(), strings.Join(p.options.AllowedKinds, ","))
	}
	if err == nil {
		if err := manifest.CheckQuantities(rendered.Unstructured); err != nil {
			return workload.Resource{}, fmt.Errorf("spec.template.%w", err)
		}
	}
	return rendered, err
}

// listCopies finds them by owner and label, never by name.
func (p *copyPass) listCopies(ctx context.Context, kind schema.GroupVersionKind) error {
	if namespaced, err := p.cached.IsObjectNamespaced(metadataOf(kind)); err != nil {
		return err
	} else if !namespaced {
		return errors.New("only a kind that lives in a namespace can be copied")
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := p.live.List(ctx, list, client.InNamespace(p.template.Namespace), client.MatchingLabels{workload.LabelName: workload.WorkerOf(p.template)}); err != nil {
		return err
	}
	for i := range list.Items {
		if item := &list.Items[i]; metav1.IsControlledBy(item, p.template) {
			item.SetGroupVersionKind(kind)
			p.existing = append(p.existing, item)
		}
	}
	started, err := p.watchCopies(kind)
	p.unsettled = p.unsettled || started
	return err
}

func (p *copyPass) verdict(host rollout.Host) rollout.CopyVerdict {
	if p.result.Invalid != nil {
		// What it rendered before stays, but must not revive a retired version.
		if rollout.JudgeCopy(v1alpha1.WorkerResourceTemplateSpec{}, true, host) == rollout.CopyUnwanted {
			return rollout.CopyUnwanted
		}
		return rollout.CopyStays
	}
	return rollout.JudgeCopy(p.template.Spec, p.sample.Scales, host)
}

func isFor(copied client.Object, host rollout.Host) bool {
	return workload.BuildOf(copied) == host.Build && workload.GroupOf(copied) == host.Group
}

// removeUnwanted marks as occupied each place from which a copy has yet to disappear.
func (p *copyPass) removeUnwanted(ctx context.Context, occupied map[workload.Place]bool) {
	if p.result.Failure != nil {
		return
	}
	p.existing = slices.DeleteFunc(p.existing, func(copied *metav1.PartialObjectMetadata) bool {
		i := slices.IndexFunc(p.hosts, func(host rollout.Host) bool { return isFor(copied, host) })
		otherKind := p.result.Invalid == nil && copied.GroupVersionKind() != p.sample.GroupVersionKind()
		if i >= 0 && !otherKind && p.verdict(p.hosts[i]) != rollout.CopyUnwanted && copied.DeletionTimestamp == nil {
			return false
		}
		var err error
		if copied.DeletionTimestamp == nil {
			err = client.IgnoreNotFound(p.cached.Delete(ctx, copied.DeepCopy(), client.Preconditions{UID: &copied.UID}))
			logWrite(ctx, fmt.Sprintf("delete %s %s", copied.Kind, copied.Name), kubernetesFault(err), "buildID", workload.BuildOf(copied))
		}
		if err != nil || len(copied.Finalizers) > 0 {
			if p.note(copied, err); i >= 0 {
				occupied[p.hosts[i].Place] = true
			}
			p.unsettled = true
		}
		return true
	})
}

func (p *copyPass) applyWanted(ctx context.Context, occupied map[workload.Place]bool) {
	if p.result.Failure != nil {
		return
	}
	for _, host := range p.hosts {
		var existing *metav1.PartialObjectMetadata
		if i := slices.IndexFunc(p.existing, func(copied *metav1.PartialObjectMetadata) bool { return isFor(copied, host) }); i >= 0 {
			existing = p.existing[i]
		}
		switch wanted := p.verdict(host) == rollout.CopyWanted; {
		case wanted && (existing != nil || !occupied[host.Place]):
			p.apply(ctx, host, existing)
		case wanted:
			p.unsettled = true
		case existing != nil:
			p.note(existing, nil)
		}
	}
}

// apply leaves alone a copy that was applied from the same content.
func (p *copyPass) apply(ctx context.Context, host rollout.Host, existing *metav1.PartialObjectMetadata) {
	rendered, err := p.render(host.Place)
	if err != nil {
		p.result.Invalid = err
		return
	}
	if existing == nil {
		err = p.checkNameIsOurs(ctx, rendered, host)
	} else {
		rendered.SetName(existing.Name)
	}
	if err == nil && (existing == nil || hashOf(existing) != hashOf(rendered)) {
		err = p.cached.Apply(ctx, client.ApplyConfigurationFromUnstructured(rendered.DeepCopy()), client.FieldOwner(copyManager), client.ForceOwnership)
		logWrite(ctx, fmt.Sprintf("apply %s %s", rendered.GetKind(), rendered.GetName()), kubernetesFault(err), "buildID", host.Build)
	}
	p.note(rendered, err)
}

// checkNameIsOurs keeps an apply from taking over somebody else's object. A copy that has lost its
// owner is adopted.
func (p *copyPass) checkNameIsOurs(ctx context.Context, rendered workload.Resource, host rollout.Host) error {
	holder := metadataOf(rendered.GroupVersionKind())
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(rendered), holder); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if owner := metav1.GetControllerOf(holder); !isFor(holder, host) || (owner != nil && owner.Name != p.template.Name) {
		return errors.New("another object has that name; rename the template")
	}
	return nil
}

func hashOf(copied client.Object) string {
	return copied.GetAnnotations()[workload.AnnotationAppliedHash]
}

// note adds a copy to the status.
func (p *copyPass) note(copied client.Object, err error) {
	kind := copied.GetObjectKind().GroupVersionKind()
	entry := v1alpha1.TemplateCopy{
		BuildID: string(workload.BuildOf(copied)), WorkerGroup: string(workload.GroupOf(copied)),
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, ResourceName: copied.GetName(),
	}
	for _, old := range p.template.Status.Versions {
		if old.ResourceName == entry.ResourceName {
			entry.LastAppliedGeneration, entry.LastAppliedHash = old.LastAppliedGeneration, old.LastAppliedHash
		}
	}
	if _, applied := copied.(workload.Resource); err != nil {
		entry.ApplyError, p.unsettled = kubernetesFault(err).Message, true
	} else if applied {
		entry.LastAppliedGeneration, entry.LastAppliedHash = p.template.Generation, hashOf(copied)
	}
	p.result.Resources = append(p.result.Resources, entry)
}
