package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// AnnotationAppliedHash is set on each resource that is rendered from a template. It holds the hash of the
// rendered content.
const AnnotationAppliedHash = "rollcall.dev/applied-hash"

// object is a JSON object inside a template. A template may be of any kind, so no Go struct can describe it.
type object = map[string]any

// Place identifies the Deployment that a template is rendered for.
type Place struct {
	Worker     Worker
	Build      BuildID
	Group      GroupName
	Deployment string
	// Reserved is the least number of pods that an autoscaler must leave the Deployment.
	Reserved int32
}

// Resource is a template, rendered for one Deployment.
type Resource struct {
	*unstructured.Unstructured
	// Scales is true if the resource has a scale target, as an autoscaler does.
	Scales bool
	// setsReplicas is true if that target is a scaleTargetRef. A vertical autoscaler has a targetRef instead.
	setsReplicas bool
	// unknownTokens are the names in double braces that were not replaced. Both lists are sorted.
	knownTokens, unknownTokens []string
}

// WorkerOf returns the name of a template's WorkerDeployment, from workerDeploymentRef or from the older
// temporalWorkerDeploymentRef.
func WorkerOf(template *v1alpha1.WorkerResourceTemplate) string {
	spec := &template.Spec
	return cmp.Or(spec.WorkerDeploymentRef, spec.TemporalWorkerDeploymentRef, &v1alpha1.WorkerDeploymentReference{}).Name
}

// RenderResource renders a template for one Deployment. If the template sets fields that Rollcall must fill in,
// the error names each of them. With shortLabels, the names of metric labels and tokens have no "temporal_"
// prefix.
func RenderResource(template *v1alpha1.WorkerResourceTemplate, place Place, shortLabels bool) (Resource, error) {
	rendered := &unstructured.Unstructured{}
	if err := rendered.UnmarshalJSON(template.Spec.Template.Raw); err != nil {
		return Resource{}, errors.New("spec.template must be an object with an apiVersion and a kind")
	}
	f := filler{
		Place: place, metricLabels: map[string]string{}, tokens: map[string]string{}, unknownTokens: sets.New[string](),
	}
	for label, value := range map[v1alpha1.MetricLabel]string{
		v1alpha1.MetricLabelDeploymentName: place.Worker.Namespace + "_" + place.Worker.Name,
		v1alpha1.MetricLabelBuildID:        string(place.Build),
		v1alpha1.MetricLabelNamespace:      place.Worker.TemporalNamespace,
	} {
		key := string(label)
		if shortLabels {
			key = strings.TrimPrefix(key, "temporal_")
		}
		f.tokens["{{"+key+"}}"] = value
		if chosen := template.Spec.MetricLabels; chosen == nil || slices.Contains(*chosen, label) {
			f.metricLabels[key] = value
		}
	}
	if rendered.GetName()+rendered.GetGenerateName()+rendered.GetNamespace() != "" {
		f.conflicts = append(f.conflicts, "metadata.name and metadata.namespace")
	}
	f.replaceTokens(rendered.Object)
	f.fill(child(rendered.Object, "spec"))
	slices.Sort(f.conflicts)
	if len(f.conflicts) > 0 {
		return Resource{}, fmt.Errorf("spec.template sets what is filled in for each version; leave these empty: %s",
			strings.Join(slices.Compact(f.conflicts), ", "))
	}

	reserve(rendered, place.Reserved)
	userLabels, annotations := rendered.GetLabels(), rendered.GetAnnotations()
	delete(rendered.Object, "metadata")
	delete(rendered.Object, "status")
	rendered.SetNamespace(place.Worker.Namespace)
	rendered.SetName(place.Worker.CopyName(template.Name, place.Build, place.Group))
	rendered.SetLabels(labels.Merge(userLabels, place.Worker.Selector(place.Build, place.Group)))
	rendered.SetAnnotations(annotations)
	rendered.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "WorkerResourceTemplate",
		Name: template.Name, UID: template.UID, Controller: new(true),
	}})
	content, err := json.Marshal(rendered.Object)
	hash := truncate(digest(string(content)), 16)
	rendered.SetAnnotations(labels.Merge(annotations, map[string]string{AnnotationAppliedHash: hash}))
	return Resource{
		Unstructured: rendered, Scales: f.scales, setsReplicas: f.setsReplicas,
		knownTokens: slices.Sorted(maps.Keys(f.tokens)), unknownTokens: sets.List(f.unknownTokens),
	}, err
}

type filler struct {
	Place
	metricLabels, tokens map[string]string

	scales, setsReplicas bool
	conflicts            []string
	unknownTokens        sets.Set[string]
}

func (f *filler) fill(spec object) {
	f.fillScaleTargets(spec)
	f.fillTarget(spec, "targetRef")
	if matchLabels := child(spec, "selector", "matchLabels"); len(matchLabels) > 0 {
		f.conflicts = append(f.conflicts, "spec.selector.matchLabels")
	} else if matchLabels != nil {
		for key, value := range f.Worker.Selector(f.Build, f.Group) {
			matchLabels[key] = value
		}
	}
	for _, metric := range children(spec, "metrics") {
		// A HorizontalPodAutoscaler has the first form, and a WatermarkPodAutoscaler the second.
		for _, selector := range []object{
			child(metric, "external", "metric", "selector"), child(metric, "external", "metricSelector"),
		} {
			if matchLabels := child(selector, "matchLabels"); matchLabels != nil {
				for key, value := range f.metricLabels {
					f.fillText(matchLabels, key, value, "the metric label ")
				}
			}
		}
	}
	for _, trigger := range children(spec, "triggers") {
		for key, value := range map[string]string{
			"workerDeploymentName":    f.Worker.TemporalName(),
			"workerDeploymentBuildId": string(f.Build),
			"namespace":               f.Worker.TemporalNamespace,
		} {
			if metadata := child(trigger, "metadata"); trigger["type"] == "temporal" && metadata[key] != nil {
				f.fillText(metadata, key, value, "the trigger's ")
			}
		}
	}
}

// fillText sets a key, and records a conflict if the template gave the key another value. An equal value, such
// as one that came from a token, is no conflict. An empty value means that the value is not known yet.
func (f *filler) fillText(in object, key, value, what string) {
	if was := in[key]; was != nil && was != "" && was != value && value != "" {
		f.conflicts = append(f.conflicts, what+key)
	}
	in[key] = value
}

func (f *filler) fillScaleTargets(node any) {
	switch node := node.(type) {
	case object:
		for _, inner := range node {
			f.fillScaleTargets(inner)
		}
		f.fillTarget(node, "scaleTargetRef")
	case []any:
		for _, inner := range node {
			f.fillScaleTargets(inner)
		}
	}
}

func (f *filler) fillTarget(in object, key string) {
	if target := child(in, key); len(target) > 0 {
		f.conflicts = append(f.conflicts, key)
	} else if target != nil {
		maps.Copy(target, object{"apiVersion": "apps/v1", "kind": "Deployment", "name": f.Deployment})
		f.scales, f.setsReplicas = true, f.setsReplicas || key == "scaleTargetRef"
	}
}

// token matches a single name in double braces. It does not match the expressions of other template languages, such as
// {{ $labels.pod }} or {{host.name}}.
var token = regexp.MustCompile(`\{\{\s*[\w-]+\s*\}\}`)

func (f *filler) replaceTokens(node any) any {
	switch node := node.(type) {
	case string:
		return token.ReplaceAllStringFunc(node, f.replaceToken)
	case object:
		for key, inner := range node {
			node[key] = f.replaceTokens(inner)
		}
	case []any:
		for i, inner := range node {
			node[i] = f.replaceTokens(inner)
		}
	}
	return node
}

func (f *filler) replaceToken(text string) string {
	if value, known := f.tokens[text]; known {
		return value
	}
	if name := strings.Trim(text, "{}- \t"); name != "end" && name != "else" { // These two end a Go template's block.
		f.unknownTokens.Insert(text)
	}
	return text
}

// child returns the nested object at path, or nil if any element of the path is not an object.
func child(in object, path ...string) object {
	for _, key := range path {
		in, _ = in[key].(object)
	}
	return in
}

func children(in object, key string) (all []object) {
	list, _ := in[key].([]any)
	for _, item := range list {
		if item, ok := item.(object); ok {
			all = append(all, item)
		}
	}
	return all
}
