package workload

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// AnnotationSnapshots is on a pod template that reads snapshots. It holds the template's ConfigSnapshots, as JSON.
const AnnotationSnapshots = "rollcall.dev/configuration-snapshots"

// MaxSources limits the ConfigMaps and Secrets that each policy of spec.configuration may apply to.
const MaxSources = 100

// ConfigSnapshot is an immutable copy of a ConfigMap. Its name has a hash of its content. So versions with the same
// content share one snapshot, and any copy of the content can be verified.
type ConfigSnapshot struct {
	Source, Name string
}

// ConfigSnapshots maps the name of each ConfigMap to the name of its snapshot.
type ConfigSnapshots map[string]string

// Sorted returns the snapshots in the order of their sources.
func (all ConfigSnapshots) Sorted() (sorted []ConfigSnapshot) {
	for _, source := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, ConfigSnapshot{source, all[source]})
	}
	return sorted
}

// SnapshotOf returns the snapshot of a source that has this content. It ignores the content's metadata.
func (w Worker) SnapshotOf(source string, content *corev1.ConfigMap) ConfigSnapshot {
	hash := sha256.New()
	WriteEntries(hash, map[string]string{w.Name: source})
	WriteEntries(hash, content.Data)
	WriteEntries(hash, content.BinaryData)
	readable := strings.TrimRight(truncate(dnsLabel(w.Name+"-"+source), 120), "-")
	return ConfigSnapshot{source, fmt.Sprintf("%s-%.10x", readable, hash.Sum(nil))}
}

// WriteEntries writes a map into a hash, so that different maps give different bytes.
func WriteEntries[V string | []byte](hash io.Writer, entries map[string]V) {
	fmt.Fprintf(hash, "%d;", len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(hash, "%d:%s%d:%s", len(key), key, len(entries[key]), entries[key])
	}
}

// RenderSnapshot returns the ConfigMap of a snapshot. It has no metadata of its source, because Argo CD, Flux and Helm
// prune by labels and annotations. It has no owner, because it must live as long as the pods that read it.
func (w Worker) RenderSnapshot(snapshot ConfigSnapshot, content *corev1.ConfigMap) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: snapshot.Name, Labels: w.Labels()},
		Immutable:  new(true), Data: content.Data, BinaryData: content.BinaryData,
	}
}

// HasContent reports whether a ConfigMap has the content of a snapshot.
func (w Worker) HasContent(snapshot ConfigSnapshot, found *corev1.ConfigMap) bool {
	return w.SnapshotOf(snapshot.Source, found) == snapshot
}

// IsIntact reports whether a ConfigMap has the content of a snapshot, and can never have another.
func (w Worker) IsIntact(snapshot ConfigSnapshot, found *corev1.ConfigMap) bool {
	return ptr.Deref(found.Immutable, false) && w.HasContent(snapshot, found)
}

// WithSnapshots returns a group whose pods read the snapshots in place of their sources. The names of the snapshots are
// then part of the template, and so the content is part of the build ID.
func (g Group) WithSnapshots(snapshots ConfigSnapshots) Group {
	template, used := g.Spec.Template.DeepCopy(), ConfigSnapshots{}
	for _, ref := range references(&template.Spec) {
		if name, found := snapshots[*ref.name]; found && ref.kind == ConfigMap {
			used[*ref.name], *ref.name = name, name
		}
	}
	if len(used) > 0 {
		text, _ := json.Marshal(used) // It holds only strings.
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, AnnotationSnapshots, string(text))
		g.Spec.Template = *template
	}
	return g
}

// SnapshotsIn returns the snapshots that a pod or a pod template reads. It is empty for an annotation that
// WithSnapshots cannot have written.
func SnapshotsIn(annotations map[string]string) ConfigSnapshots {
	text := annotations[AnnotationSnapshots]
	if text == "" {
		return nil
	}
	var snapshots ConfigSnapshots
	if json.Unmarshal([]byte(text), &snapshots) != nil || len(snapshots) > MaxSources {
		return nil
	}
	maps.DeleteFunc(snapshots, func(source, name string) bool { return !IsObjectName(source) || !IsObjectName(name) })
	return snapshots
}
