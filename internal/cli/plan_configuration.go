package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// versionedContent has the Versioned ConfigMaps of one object, as they would be. A missing one has no entry.
type versionedContent map[workload.Source]*corev1.ConfigMap

// readings returns what the controller would read.
func (all versionedContent) readings(spec state.Spec, now time.Time) state.Configuration {
	read := state.Configuration{
		Versioned: map[workload.Source]state.Reading[string]{}, Snapshots: map[string]state.Reading[bool]{},
	}
	for source := range spec.Versioned {
		read.Versioned[source] = state.NotFound[string](now)
		if content := all[source]; content != nil {
			name := spec.Worker.SnapshotOf(source.Name, content).Name
			read.Versioned[source], read.Snapshots[name] = state.Found(name, now), state.Found(true, now)
		}
	}
	return read
}

// inFiles returns the last object in the files that is this ConfigMap or Secret, or nil. The plan then covers it.
func (p *planner) inFiles(namespace string, wanted workload.Source) *source {
	for i := range slices.Backward(p.others) {
		if other := &p.others[i]; other.GetNamespace() == namespace && sourceOf(*other) == wanted {
			p.covered.Insert(i)
			return other
		}
	}
	return nil
}

// sourceOf is empty for an object that is neither a ConfigMap nor a Secret.
func sourceOf(object source) workload.Source {
	kind := workload.SourceKind(object.GetKind())
	if object.GetAPIVersion() != "v1" || kind != workload.ConfigMap && kind != workload.Secret {
		return workload.Source{}
	}
	return workload.Source{Kind: kind, Name: object.GetName()}
}

// decodeSource adds the problems of a ConfigMap or a Secret to p.invalid. It quotes no value.
func (p *planner) decodeSource(object *source, into client.Object) {
	var problems []manifest.Problem
	for _, field := range []string{"data", "binaryData", "stringData"} {
		entries, _ := object.Unstructured.Object[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[key].(string); !isText && entries[key] != nil {
				problems = append(problems, manifest.Problem{Field: field + "." + key, Detail: "must be text; put it in quotes"})
			}
		}
	}
	if data, _ := object.MarshalJSON(); len(problems) == 0 && json.Unmarshal(data, into) != nil { // It came from JSON.
		problems = []manifest.Problem{{
			Detail: "each of its data fields must be a map, and binaryData or a Secret's data must be in base64",
		}}
	}
	p.invalid = append(p.invalid, object.errors(problems)...)
}

// versioned takes each Versioned ConfigMap from the files, or else from the cluster.
func (p *planner) versioned(ctx context.Context, spec state.Spec) (versionedContent, error) {
	all := versionedContent{}
	for _, source := range spec.Versioned.Sorted() {
		content, file := &corev1.ConfigMap{}, p.inFiles(spec.Worker.Namespace, source)
		switch {
		case file != nil:
			p.decodeSource(file, content)
		case p.cluster == nil:
			continue
		default:
			err := p.cluster.Get(ctx, client.ObjectKey{Namespace: spec.Worker.Namespace, Name: source.Name}, content)
			if required := spec.Versioned[source]; apierrors.IsNotFound(err) && required {
				continue
			} else if client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("the build ID of %s depends on %s: %w", spec.Worker.Name, source, err)
			}
		}
		all[source] = content
	}
	return all, nil
}

// describeMissing is the summary for a release that lacks ConfigMaps.
func (p *planner) describeMissing(missing []workload.Source) string {
	if p.cluster == nil {
		return fmt.Sprintf("The manifest is valid. Its build ID depends on %s, which is not in these files.", missing[0])
	}
	return fmt.Sprintf("This release needs %s, and does not start until that exists.", missing[0])
}

// versionedChanges names the keys in which each ConfigMap differs from the snapshot that the live target reads.
func (p *planner) versionedChanges(
	ctx context.Context, f prediction, content versionedContent, live []v1alpha1.ConfigurationSnapshot,
) (changes []string) {
	for _, snapshot := range live {
		source := workload.Source{Kind: workload.ConfigMap, Name: snapshot.Source}
		now, before := content[source], &corev1.ConfigMap{}
		if now == nil || f.Spec.Snapshots[snapshot.Source] == snapshot.Name {
			continue
		}
		if p.cluster.Get(ctx, client.ObjectKey{Namespace: f.Spec.Worker.Namespace, Name: snapshot.Name}, before) != nil {
			changes = append(changes, source.ID()+": changed")
			continue
		}
		changes = append(changes, changedKeys(source, entriesOf(before), entriesOf(now))...)
	}
	return changes
}

// restartChanges names the keys that the files change in objects with the policy Restart.
func (p *planner) restartChanges(ctx context.Context, f prediction, result *objectPlan) (changes []string) {
	namespace := f.Spec.Worker.Namespace
	for _, source := range f.RestartSources(f.Versions...).Sorted() {
		file := p.inFiles(namespace, source)
		if file == nil {
			continue
		}
		var now, before client.Object = &corev1.ConfigMap{}, &corev1.ConfigMap{}
		if source.Kind == workload.Secret {
			now, before = &corev1.Secret{}, &corev1.Secret{}
		}
		p.decodeSource(file, now)
		switch err := p.cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: source.Name}, before); {
		case err == nil:
			changes = append(changes, changedKeys(source, entriesOf(before), entriesOf(now))...)
		case !apierrors.IsNotFound(err):
			result.Notes = append(result.Notes, fmt.Sprintf("%s cannot be read. If this changes it, pods restart.", source))
		}
	}
	return changes
}

func entriesOf(object client.Object) map[string]string {
	var (
		text   map[string]string
		binary map[string][]byte
	)
	switch typed := object.(type) {
	case *corev1.ConfigMap:
		text, binary = typed.Data, typed.BinaryData
	case *corev1.Secret:
		text, binary = typed.StringData, typed.Data
	}
	entries := map[string]string{}
	for key, value := range binary {
		entries[key] = string(value)
	}
	maps.Copy(entries, text)
	return entries
}

func changedKeys(source workload.Source, before, after map[string]string) (changes []string) {
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		was, existed := before[key]
		switch is, exists := after[key]; {
		case !existed:
			changes = append(changes, fmt.Sprintf("%s, key %s: added", source.ID(), key))
		case !exists:
			changes = append(changes, fmt.Sprintf("%s, key %s: removed", source.ID(), key))
		case was != is:
			changes = append(changes, fmt.Sprintf("%s, key %s: changed", source.ID(), key))
		}
	}
	return changes
}

// usersOfSources returns the live WorkerDeployments that are not in the files, and that have a policy for a ConfigMap
// or a Secret which is.
func (p *planner) usersOfSources(ctx context.Context) (users []*v1alpha1.WorkerDeployment, err error) {
	byNamespace := map[string][]workload.Source{}
	for _, other := range p.others {
		if source := sourceOf(other); source.Kind != "" && p.cluster != nil {
			byNamespace[other.GetNamespace()] = append(byNamespace[other.GetNamespace()], source)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		list := listOf(workerKind)
		if err := p.cluster.List(ctx, list, client.InNamespace(namespace)); apierrors.IsForbidden(err) {
			p.remarks = append(p.remarks, fmt.Sprintf("note: you may not list the WorkerDeployments in %s, "+
				"so those that are not in the files are left out", namespace))
		} else if err != nil {
			return nil, err
		}
		for _, item := range slices.DeleteFunc(list.Items, p.hasWorker) {
			object := workerOf(&item).WorkerDeployment
			spec := state.ParseSpec(object)
			hasPolicy := func(source workload.Source) bool { return spec.PolicyOf(source) != "" }
			if spec.Invalid == nil && spec.Deletion == nil && slices.ContainsFunc(byNamespace[namespace], hasPolicy) {
				users = append(users, object)
			}
		}
	}
	return users, nil
}

func (m *manifests) hasWorker(live unstructured.Unstructured) bool {
	return slices.ContainsFunc(m.workers, func(worker workerManifest) bool {
		return worker.Namespace == live.GetNamespace() && worker.Name == live.GetName()
	})
}

// renderedSnapshots returns the ConfigMaps that the target's pods would read.
func (all versionedContent) renderedSnapshots(spec state.Spec) (rendered []runtime.Object) {
	for _, snapshot := range spec.Snapshots.Sorted() {
		if content := all[workload.Source{Kind: workload.ConfigMap, Name: snapshot.Source}]; content != nil {
			configMap := spec.Worker.RenderSnapshot(snapshot, content)
			configMap.APIVersion, configMap.Kind = "v1", string(workload.ConfigMap)
			rendered = append(rendered, configMap)
		}
	}
	return rendered
}
