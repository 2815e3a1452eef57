package scenario

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
	"testing"
)

// Constants returns the values of the string constants of one type in a Go file. A test uses it to check that a table
// has a row for each.
func Constants(t *testing.T, path, typeName string) (values []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == typeName {
			values = append(values, strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))
		}
	}
	if len(values) == 0 {
		t.Fatalf("%s has no constants of the type %s", path, typeName)
	}
	return values
}

// RequireInManual fails unless a page has each name in backticks.
func RequireInManual(t *testing.T, page string, names ...string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if !strings.Contains(string(text), "`"+name+"`") {
			t.Errorf("%s does not mention `%s`", page, name)
		}
	}
}
