package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/manifest"
)

func TestRead(t *testing.T) {
	const a, b = `{"kind":"A"}`, `{"kind":"B"}`
	for name, c := range map[string]struct{ text, want string }{
		"YAML documents":             {"kind: A\n--- # next\nkind: B\n---\n", "A B"},
		"saved on Windows":           {"\uFEFFkind: A\r\n---\r\nkind: B\r\n", "A B"},
		"JSON values":                {a + "\n" + b, "A B"},
		"a List":                     {`{"apiVersion":"v1","kind":"List","items":[` + a + "," + b + "]}", "A B"},
		"an error in a later one":    {"kind: A\n---\nkind: B\n  name: b\n", "line 4"},
		"a document that is a list":  {"- kind: A\n", "must be an object"},
		"a file that is far too big": {strings.Repeat("#", manifest.MaxSize+1), "over 16 MiB"},
	} {
		objects, err := manifest.Read(strings.NewReader(c.text))
		var kinds []string
		for _, object := range objects {
			kinds = append(kinds, object.GetKind())
		}
		if strings.Join(kinds, " ") != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, %v", name, kinds, err)
		}
	}
}

func TestAdmitNamesTheField(t *testing.T) {
	for spec, want := range map[string]string{
		`{hostPort: "temporal:7233"}`:          "",
		`{hostPort: "temporal:7233", host: a}`: "spec.host",
		`{hostPort: 7233}`:                     "spec.hostPort",
	} {
		objects, err := manifest.Read(strings.NewReader(
			"apiVersion: temporal.io/v1alpha1\nkind: Connection\nmetadata: {name: temporal}\nspec: " + spec))
		if err != nil {
			t.Fatal(err)
		}
		problems, err := manifest.Admit(t.Context(), objects[0].Unstructured)
		if got := append(problems, manifest.Problem{})[0].Field; err != nil || got != want {
			t.Errorf("%s: got %+v, %v", spec, problems, err)
		}
	}
}
