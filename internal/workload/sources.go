package workload

import (
	"cmp"
	"fmt"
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

// RequiredSources returns, sorted, the ConfigMaps, Secrets and keys without which a pod cannot start.
func RequiredSources(pod *corev1.PodSpec) []Source {
	var all sourceList
	for _, volume := range pod.Volumes {
		if from := volume.ConfigMap; from != nil {
			all.addFiles(ConfigMap, from.Name, from.Items, from.Optional)
		}
		if from := volume.Secret; from != nil {
			all.addFiles(Secret, from.SecretName, from.Items, from.Optional)
		}
		for _, projected := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if from := projected.ConfigMap; from != nil {
				all.addFiles(ConfigMap, from.Name, from.Items, from.Optional)
			}
			if from := projected.Secret; from != nil {
				all.addFiles(Secret, from.Name, from.Items, from.Optional)
			}
		}
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			all.addVariables(&containers[i])
		}
	}
	slices.SortStableFunc(all, func(a, b Source) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	return slices.Compact(all)
}

type sourceList []Source

func (l *sourceList) add(source Source, optional *bool) {
	if !ptr.Deref(optional, false) && source.Name != "" {
		*l = append(*l, source)
	}
}

func (l *sourceList) addFiles(kind SourceKind, name string, items []corev1.KeyToPath, optional *bool) {
	l.add(Source{Kind: kind, Name: name, Volume: true}, optional)
	for _, item := range items {
		l.add(Source{Kind: kind, Name: name, Key: item.Key, Volume: true}, optional)
	}
}

func (l *sourceList) addVariables(container *corev1.Container) {
	for _, from := range container.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			l.add(Source{Kind: ConfigMap, Name: ref.Name}, ref.Optional)
		}
		if ref := from.SecretRef; ref != nil {
			l.add(Source{Kind: Secret, Name: ref.Name}, ref.Optional)
		}
	}
	for _, variable := range container.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			l.add(Source{Kind: ConfigMap, Name: ref.Name, Key: ref.Key}, ref.Optional)
		}
		if ref := from.SecretKeyRef; ref != nil {
			l.add(Source{Kind: Secret, Name: ref.Name, Key: ref.Key}, ref.Optional)
		}
	}
}
