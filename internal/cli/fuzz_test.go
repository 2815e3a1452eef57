package cli_test

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzManifests(f *testing.F) {
	for _, name := range []string{"full-pod", "mutual-tls", "templates"} {
		data, err := os.ReadFile(filepath.Join("../workload/testdata/vectors", name+".in.yaml"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Add(hostileQuantity)
	f.Add("\uFEFFapiVersion: temporal.io/v1alpha1\r\nkind: TemporalConnection\r\n" +
		"metadata: &m {name: a}\r\nspec: {<<: *m}\r\n---\r\n" + `{"kind": "List", "items": [{}]}`)
	f.Fuzz(func(t *testing.T, manifests string) {
		for _, args := range [][]string{{"plan", "--offline", "-f", "-"}, {"migrate", "-"}} {
			if _, stderr, code := run(t, "rollcall", manifests, args...); code > 1 || code == 1 && stderr == "" {
				t.Errorf("%s exits with %d, and says %q", args[0], code, stderr)
			}
		}
	})
}
