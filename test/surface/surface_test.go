// Package surface checks that the public interfaces stay compatible: everything that the last release offered
// must still exist in this checkout.
package surface

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/test/releases"
)

const checkout = "../.."

// facts is a set of public items of one kind, such as flags or metrics. Each item is described by a line of
// text.
type facts = sets.Set[string]

func TestPublicSurfaceOnlyGrows(t *testing.T) {
	released := t.TempDir()
	check(t, releases.Unpack(releases.Last, released))

	// The conditions, reasons and verbs are constants, whose values apidiff compares too.
	t.Run("Go API", func(t *testing.T) {
		for _, change := range apidiff.ModuleChanges(goAPI(t, released), goAPI(t, checkout)).Changes {
			if !change.Compatible {
				t.Error(change.Message)
			}
		}
	})
	t.Run("CRDs", func(t *testing.T) { compareCRDs(t, released, checkout) })
	for kind, read := range map[string]func(*testing.T, string) facts{
		"command line": commandLine, "metrics": metrics, "annotations": annotations, "chart values": chartValues,
	} {
		t.Run(kind, func(t *testing.T) {
			before := read(t, released)
			if len(before) < 3 {
				t.Fatalf("found only %v in the release, so this test probably fails to read them", before)
			}
			requireAll(t, "", before, read(t, checkout))
		})
	}
}

func requireAll(t *testing.T, where string, before, now facts) {
	t.Helper()
	for _, fact := range sets.List(before.Difference(now)) {
		t.Errorf("%s%s is gone", where, fact)
	}
}

func goAPI(t *testing.T, tree string) *apidiff.Module {
	loaded, err := packages.Load(&packages.Config{
		Dir: tree, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule,
		Env: append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off"),
	}, "./api/...", "./pkg/...")
	if check(t, err); packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("the packages of %s do not compile", tree)
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, each := range loaded {
		module.Packages = append(module.Packages, each.Types)
	}
	return module
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
