package template

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/workload"
)

// fieldManager is the one that temporal-worker-controller uses. So a field that is removed from a template is also
// removed from the resources which that controller applied.
const fieldManager = "temporal-worker-controller"

// templateSync brings the rendered resources of one template up to date.
type templateSync struct {
	*Reconciler
	template *v1alpha1.WorkerResourceTemplate
	hosts    []workload.Host
	// groups are those of the WorkerDeployment's spec. There are none if that object does not exist.
	groups []workload.Group
	// sample is the template, rendered for no particular version. It is empty if the template is invalid.
	sample   workload.Resource
	existing []*metav1.PartialObjectMetadata

	result report.TemplateResult
	// unfinished is set if the template needs another reconcile soon.
	unfinished bool
}

// startSync checks the template, and lists its existing resources.
func (r *Reconciler) startSync(
	ctx context.Context, template *v1alpha1.WorkerResourceTemplate, hosts []workload.Host, groups []workload.Group,
) *templateSync {
	t := &templateSync{Reconciler: r, template: template, hosts: hosts, groups: groups}
	var place workload.Place
	if len(hosts) > 0 {
		place.Worker = hosts[0].Worker
	}
	var kinds []schema.GroupVersionKind
	t.sample, t.result.Invalid = t.render(place)
	if t.result.Invalid == nil {
		kinds = append(kinds, t.sample.GroupVersionKind())
	}
	// The template may have rendered another kind before.
	for _, entry := range template.Status.Versions {
		kind := schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind)
		sameKind := func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }
		if entry.Kind != "" && !slices.ContainsFunc(kinds, sameKind) {
			kinds = append(kinds, kind)
		}
	}
	for i, kind := range kinds {
		if err := t.listExisting(ctx, kind); err != nil && (!meta.IsNoMatchError(err) || i == 0) {
			t.result.Failure, t.result.Resources, t.unfinished = kube.Classify(err), template.Status.Versions, true
		}
	}
	return t
}

func (t *templateSync) render(place workload.Place) (workload.Resource, error) {
	rendered, err := workload.RenderResource(t.template, place, t.ShortMetricLabels)
	if err != nil {
		return rendered, err
	}
	isRendered := func(kind string) bool { return strings.EqualFold(kind, rendered.GetKind()) }
	if !slices.ContainsFunc(t.AllowedKinds, isRendered) {
		return workload.Resource{}, fmt.Errorf("spec.template.kind: %s is not allowed; the controller's ALLOWED_KINDS is %s",
			rendered.GetKind(), strings.Join(t.AllowedKinds, ","))
	}
	if err := manifest.CheckQuantities(rendered.Unstructured); err != nil {
		return workload.Resource{}, fmt.Errorf("spec.template.%w", err)
	}
	return rendered, nil
}

// check compares the template with the WorkerDeployment's spec. Call it last, because its findings change no resource.
func (t *templateSync) check() {
	if len(t.groups) > 0 {
		t.result.MissingGroup = workload.CheckGroups(t.template.Spec, t.groups, t.hosts)
	}
	if t.result.Invalid == nil {
		t.result.Warnings = workload.TemplateWarnings(t.template.Spec, t.sample, t.groups)
		t.result.Invalid = workload.CheckNoSecondAutoscaler(t.template.Spec, t.sample, t.groups)
	}
}

// listExisting finds the resources by owner and label, never by name.
func (t *templateSync) listExisting(ctx context.Context, kind schema.GroupVersionKind) error {
	if namespaced, err := t.Kubernetes.Cached.IsObjectNamespaced(metadataOf(kind)); err != nil {
		return err
	} else if !namespaced {
		return errors.New("only a kind that lives in a namespace can be copied")
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	ofWorker := client.MatchingLabels{workload.LabelName: workload.WorkerOf(t.template)}
	if err := t.Kubernetes.Live.List(ctx, list, client.InNamespace(t.template.Namespace), ofWorker); err != nil {
		return err
	}
	for i := range list.Items {
		if item := &list.Items[i]; metav1.IsControlledBy(item, t.template) {
			item.SetGroupVersionKind(kind)
			t.existing = append(t.existing, item)
		}
	}
	isNew, err := t.startWatch(kind)
	t.unfinished = t.unfinished || isNew
	return err
}

func (t *templateSync) decide(host workload.Host) workload.ResourceDecision {
	if t.sample.IsSecondAutoscaler(host.Group, t.groups) {
		return workload.ResourceUnwanted
	}
	if t.result.Invalid == nil {
		return workload.DecideResource(t.template.Spec, t.sample.Scales, host)
	}
	// The resources of an invalid template stay. But one may be an autoscaler, which must not start a retired version.
	if workload.DecideResource(v1alpha1.WorkerResourceTemplateSpec{}, true, host) == workload.ResourceUnwanted {
		return workload.ResourceUnwanted
	}
	return workload.ResourceUnchanged
}

func belongsTo(object client.Object, host workload.Host) bool {
	return workload.BuildOf(object) == host.Build && workload.GroupOf(object) == host.Group
}

// deleteUnwanted adds to occupied each place whose unwanted resource still exists afterwards.
func (t *templateSync) deleteUnwanted(ctx context.Context, occupied sets.Set[workload.Place]) {
	if t.result.Failure != nil {
		return
	}
	t.existing = slices.DeleteFunc(t.existing, func(object *metav1.PartialObjectMetadata) bool {
		i := slices.IndexFunc(t.hosts, func(host workload.Host) bool { return belongsTo(object, host) })
		otherKind := t.result.Invalid == nil && object.GroupVersionKind() != t.sample.GroupVersionKind()
		if i >= 0 && !otherKind && t.decide(t.hosts[i]) != workload.ResourceUnwanted && object.DeletionTimestamp == nil {
			return false
		}
		var err error
		if object.DeletionTimestamp == nil {
			sameObject := client.Preconditions{UID: &object.UID}
			err = client.IgnoreNotFound(t.Kubernetes.Cached.Delete(ctx, object.DeepCopy(), sameObject))
			action := fmt.Sprintf("delete %s %s", object.Kind, object.Name)
			kube.LogWrite(ctx, action, kube.Classify(err), "buildID", workload.BuildOf(object))
		}
		if err != nil || len(object.Finalizers) > 0 {
			t.addToStatus(object, err)
			if i >= 0 {
				occupied.Insert(t.hosts[i].Place)
			}
			t.unfinished = true
		}
		return true
	})
}

func (t *templateSync) applyWanted(ctx context.Context, occupied sets.Set[workload.Place]) {
	if t.result.Failure != nil {
		return
	}
	for _, host := range t.hosts {
		var existing *metav1.PartialObjectMetadata
		ofHost := func(object *metav1.PartialObjectMetadata) bool { return belongsTo(object, host) }
		if i := slices.IndexFunc(t.existing, ofHost); i >= 0 {
			existing = t.existing[i]
		}
		switch wanted := t.decide(host) == workload.ResourceWanted; {
		case wanted && (existing != nil || !occupied.Has(host.Place)):
			t.apply(ctx, host, existing)
		case wanted:
			t.unfinished = true
		case existing != nil:
			t.addToStatus(existing, nil)
		}
	}
}

// apply writes nothing if the existing resource was applied from the same content.
func (t *templateSync) apply(ctx context.Context, host workload.Host, existing *metav1.PartialObjectMetadata) {
	rendered, err := t.render(host.Place)
	if err != nil {
		t.result.Invalid = err
		return
	}
	if existing == nil {
		err = t.checkNameIsFree(ctx, rendered, host)
	} else {
		rendered.SetName(existing.Name)
	}
	if err == nil && (existing == nil || appliedHash(existing) != appliedHash(rendered)) {
		configuration := client.ApplyConfigurationFromUnstructured(rendered.DeepCopy())
		err = t.Kubernetes.Cached.Apply(ctx, configuration, client.FieldOwner(fieldManager), client.ForceOwnership)
		action := fmt.Sprintf("apply %s %s", rendered.GetKind(), rendered.GetName())
		kube.LogWrite(ctx, action, kube.Classify(err), "buildID", host.Build)
	}
	t.addToStatus(rendered, err)
}

// checkNameIsFree keeps an apply from taking over somebody else's object. A resource of ours that has lost its owner
// reference is adopted.
func (t *templateSync) checkNameIsFree(ctx context.Context, rendered workload.Resource, host workload.Host) error {
	found := metadataOf(rendered.GroupVersionKind())
	if err := t.Kubernetes.Live.Get(ctx, client.ObjectKeyFromObject(rendered), found); err != nil {
		return client.IgnoreNotFound(err)
	}
	if owner := metav1.GetControllerOf(found); !belongsTo(found, host) || owner != nil && owner.Name != t.template.Name {
		return errors.New("another object has that name; rename the template")
	}
	return nil
}

func appliedHash(object client.Object) string {
	return object.GetAnnotations()[workload.AnnotationAppliedHash]
}

func (t *templateSync) addToStatus(object client.Object, err error) {
	kind := object.GetObjectKind().GroupVersionKind()
	entry := v1alpha1.TemplateCopy{
		BuildID: string(workload.BuildOf(object)), WorkerGroup: string(workload.GroupOf(object)),
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, ResourceName: object.GetName(),
	}
	for _, old := range t.template.Status.Versions {
		if old.ResourceName == entry.ResourceName {
			entry.LastAppliedGeneration, entry.LastAppliedHash = old.LastAppliedGeneration, old.LastAppliedHash
		}
	}
	if _, applied := object.(workload.Resource); err != nil {
		entry.ApplyError, t.unfinished = kube.Classify(err).Message, true
	} else if applied {
		entry.LastAppliedGeneration, entry.LastAppliedHash = t.template.Generation, appliedHash(object)
	}
	t.result.Resources = append(t.result.Resources, entry)
}
