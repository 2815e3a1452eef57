package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/takeover/migrate"
)

func TestMain(m *testing.M) { seeded.Main(m, 300) }

// In these documents, «» marks the text that Rewrite must replace. Nothing else may change.
var documents = []string{
	"",
	"# Only a comment on the TemporalConnection.\n",
	"apiVersion: temporal.io/v1alpha1 # TemporalConnection\nkind:   «Temporal»Connection  # kept\n" +
		"metadata: {name: TemporalConnection}\n",
	"metadata: {name: é世界}\n'kind': \"«Temporal»WorkerDeployment\"\napiVersion: temporal.io/v1alpha1\n",
	`{"metadata": {"name": "é世界"}, "apiVersion": "temporal.io/v1alpha1", "kind": "«Temporal»Connection"}` + "\n",
	"apiVersion: example.test/v1\nkind: TemporalConnection\n",
	"apiVersion: v1\nkind: ConfigMap\ndata:\n  file: |\n" +
		"    apiVersion: temporal.io/v1alpha1\n    kind: TemporalConnection\n",
	"apiVersion: temporal.io/v1alpha1\nkind: WorkerResourceTemplate\n" +
		"spec:\n  «temporalW»orkerDeploymentRef: {name: orders}\n",
	"apiVersion: v1\nkind: List\nitems:\n- &base\n  apiVersion: temporal.io/v1alpha1\n  kind: «Temporal»Connection\n" +
		"- <<: *base\n  metadata: {name: b}\n",
	"- not an object\n",
}

func TestOnlyTheOldNamesChangeHoweverTheFileWasSaved(t *testing.T) {
	before := strings.NewReplacer("«", "", "»", "")
	after := strings.NewReplacer("«Temporal»", "", "«temporalW»", "w")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(documents), 0, 6).Draw(t, "documents"), "---\n")
		bom := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "mark")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		text = bom + strings.ReplaceAll(text, "\n", newline)
		got, changes, err := migrate.Rewrite([]byte(before.Replace(text)))
		if err != nil || string(got) != after.Replace(text) || changes != strings.Count(text, "«") {
			t.Fatalf("%d changes (%v):\n%s", changes, err, got)
		}
		if _, changes, err := migrate.Rewrite(got); changes != 0 || err != nil {
			t.Fatalf("a second run makes %d changes (%v)", changes, err)
		}
	})
}

func TestRewriteExplainsWhyAFileIsRejected(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		"apiVersion: temporal.io/v1alpha1\nkind: &k TemporalConnection\nmetadata: {name: *k}\n": "shared through an anchor",
		"kind: A\n{{- if .Values.on }}\n":       "line 2",
		"\xff\xfek\x00":                         "not UTF-8",
		"&loop {<<: *loop}":                     "contains itself",
		bomb:                                    "excessive aliasing",
		strings.Repeat("#", manifest.MaxSize+1): "over 16 MiB",
	} {
		if _, _, err := migrate.Rewrite([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
