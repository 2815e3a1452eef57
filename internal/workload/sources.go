package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// SourceKind is a kind from which pods take their configuration.
type SourceKind string

// The kinds.
const (
	ConfigMap SourceKind = "ConfigMap"
	Secret    SourceKind = "Secret"
)

// Source is a ConfigMap or a Secret, or one key of it.
type Source struct {
	Kind      SourceKind
	Name, Key string
	// Volume is true if pods mount the source as a volume.
	Volume bool
}

// Object returns the whole ConfigMap or Secret: the source without Key and Volume.
func (s Source) Object() Source { return Source{Kind: s.Kind, Name: s.Name} }

func (s Source) String() string {
	if s.Key == "" {
		return fmt.Sprintf("%s %.253q", s.Kind, s.Name)
	}
	return fmt.Sprintf("key %.253q of %s", s.Key, s.Object())
}

// ID names the whole object in the form that kubectl takes, such as Secret/database.
func (s Source) ID() string { return string(s.Kind) + "/" + s.Name }

// Compare orders sources by kind, name and key.
func (s Source) Compare(other Source) int {
	return cmp.Or(cmp.Compare(s.Kind, other.Kind), cmp.Compare(s.Name, other.Name), cmp.Compare(s.Key, other.Key))
}

// RequiredSources returns, sorted, the ConfigMaps, Secrets and keys without which a pod cannot start.
func RequiredSources(pod *corev1.PodSpec) (all []Source) {
	for _, ref := range references(pod) {
		if !ptr.Deref(ref.optional, false) {
			all = append(all, ref.needs()...)
		}
	}
	slices.SortStableFunc(all, Source.Compare)
	return slices.Compact(all)
}

// SourceUses has whole ConfigMaps and Secrets. The value is true if a pod cannot start without the object.
type SourceUses map[Source]bool

// Add adds every object that a pod refers to.
func (uses SourceUses) Add(pod *corev1.PodSpec) {
	for _, ref := range references(pod) {
		source := Source{Kind: ref.kind, Name: *ref.name}
		uses[source] = uses[source] || !ptr.Deref(ref.optional, false)
	}
}

// Sorted returns the objects.
func (uses SourceUses) Sorted() []Source { return slices.SortedFunc(maps.Keys(uses), Source.Compare) }

// sourceReference is one place where a pod names a ConfigMap or a Secret.
type sourceReference struct {
	kind SourceKind
	// name points into the pod.
	name     *string
	optional *bool
	// key is set for a single variable, and items may be set for a volume.
	key    string
	volume bool
	items  []corev1.KeyToPath
}

func (ref sourceReference) needs() []Source {
	sources := []Source{{Kind: ref.kind, Name: *ref.name, Key: ref.key, Volume: ref.volume}}
	for _, item := range ref.items {
		sources = append(sources, Source{Kind: ref.kind, Name: *ref.name, Key: item.Key, Volume: true})
	}
	return sources
}

func references(pod *corev1.PodSpec) (all []sourceReference) {
	for i := range pod.Volumes {
		all = append(all, volumeReferences(&pod.Volumes[i])...)
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			all = append(all, variableReferences(&containers[i])...)
		}
	}
	return slices.DeleteFunc(all, func(ref sourceReference) bool { return *ref.name == "" })
}

func volumeReferences(volume *corev1.Volume) (all []sourceReference) {
	add := func(kind SourceKind, name *string, items []corev1.KeyToPath, optional *bool) {
		all = append(all, sourceReference{kind: kind, name: name, optional: optional, volume: true, items: items})
	}
	if from := volume.ConfigMap; from != nil {
		add(ConfigMap, &from.Name, from.Items, from.Optional)
	}
	if from := volume.Secret; from != nil {
		add(Secret, &from.SecretName, from.Items, from.Optional)
	}
	for _, projected := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if from := projected.ConfigMap; from != nil {
			add(ConfigMap, &from.Name, from.Items, from.Optional)
		}
		if from := projected.Secret; from != nil {
			add(Secret, &from.Name, from.Items, from.Optional)
		}
	}
	return all
}

func variableReferences(container *corev1.Container) (all []sourceReference) {
	add := func(kind SourceKind, name *string, key string, optional *bool) {
		all = append(all, sourceReference{kind: kind, name: name, optional: optional, key: key})
	}
	for _, from := range container.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			add(ConfigMap, &ref.Name, "", ref.Optional)
		}
		if ref := from.SecretRef; ref != nil {
			add(Secret, &ref.Name, "", ref.Optional)
		}
	}
	for _, variable := range container.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			add(ConfigMap, &ref.Name, ref.Key, ref.Optional)
		}
		if ref := from.SecretKeyRef; ref != nil {
			add(Secret, &ref.Name, ref.Key, ref.Optional)
		}
	}
	return all
}
