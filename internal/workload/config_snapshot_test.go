package workload

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// A different name would give every worker with a Versioned ConfigMap a new build ID.
func TestSnapshotNamesAndBuildIDsNeverChange(t *testing.T) {
	snapshot := Worker{Name: "orders"}.SnapshotOf("settings", &corev1.ConfigMap{
		Data: map[string]string{"b": "2", "a": "1"}, BinaryData: map[string][]byte{"c": {0, 255}},
	})
	group := groupWithEveryReference(t).WithSnapshots(ConfigSnapshots{"settings": snapshot.Name})
	const want = "orders-settings-6adf0422b1d28e9d75d3 1-7465"
	if got := snapshot.Name + " " + string(ComputeBuildID([]Group{group})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func groupWithEveryReference(t *testing.T) (group Group) {
	const container = `[{name: a, image: "orders:1",
  envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: settings}}],
env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]}]`
	err := yaml.UnmarshalStrict([]byte(`{containers: `+container+`, initContainers: `+container+`, volumes: [
{name: a, configMap: {name: settings}}, {name: b, configMap: {name: other}},
{name: c, projected: {sources: [{configMap: {name: settings, optional: true}}]}}]}`), &group.Spec.Template.Spec)
	if err != nil {
		t.Fatal(err)
	}
	return group
}

func TestEveryKindOfReferenceReadsTheSnapshot(t *testing.T) {
	written := groupWithEveryReference(t)
	group := written.WithSnapshots(ConfigSnapshots{"settings": "copy", "unused": "never"})
	uses := SourceUses{}
	uses.Add(&group.Spec.Template.Spec)
	want := SourceUses{{Kind: ConfigMap, Name: "copy"}: true, {Kind: ConfigMap, Name: "other"}: true,
		{Kind: Secret, Name: "settings"}: true}
	if text := string(asJSON(&group.Spec.Template)); !reflect.DeepEqual(uses, want) ||
		strings.Count(text, `"name":"copy"`) != 6 {
		t.Errorf("the pods read %v: %s", uses, text)
	}
	if got := SnapshotsIn(group.Spec.Template.Annotations); !reflect.DeepEqual(got, ConfigSnapshots{"settings": "copy"}) {
		t.Errorf("the annotation has %v", got)
	}
	if !reflect.DeepEqual(written, groupWithEveryReference(t)) ||
		!reflect.DeepEqual(written, written.WithSnapshots(ConfigSnapshots{"unused": "never"})) {
		t.Error("a template that reads no snapshot was changed")
	}
}

func TestSnapshotNameIsValidAndDependsOnlyOnTheContent(t *testing.T) {
	entries := rapid.MapOfN(rapid.StringMatching(`[a1:]{1,2}`), rapid.StringMatching(`[a1:;]{0,3}`), 0, 2)
	name := rapid.StringMatching(`[a-z]([a-z.-]{0,60}[a-z]){0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		worker, source := Worker{Name: truncate(name.Draw(t, "worker"), 63)}, name.Draw(t, "source")
		a, b := &corev1.ConfigMap{Data: entries.Draw(t, "a")}, &corev1.ConfigMap{Data: entries.Draw(t, "b")}
		b.Labels = map[string]string{"team": "shop"}
		snapshot := worker.SnapshotOf(source, a)
		if !IsObjectName(snapshot.Name) || worker.HasContent(snapshot, b) != reflect.DeepEqual(a.Data, b.Data) {
			t.Fatalf("the names are %s and %s", snapshot.Name, worker.SnapshotOf(source, b).Name)
		}
		if !worker.IsIntact(snapshot, worker.RenderSnapshot(snapshot, a)) {
			t.Fatal("a rendered snapshot is not intact")
		}
	})
}
