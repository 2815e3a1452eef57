package v1alpha1_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"strconv"
	"testing"
)

// TestManualExplainsEveryConditionAndReason checks that every constant has a row in a table of docs/status.md,
// and that every such row has a constant.
func TestManualExplainsEveryConditionAndReason(t *testing.T) {
	manual, err := os.ReadFile("../../docs/status.md")
	if err != nil {
		t.Fatal(err)
	}
	explained := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]\\w+)` \\|").FindAllSubmatch(manual, -1) {
		explained[string(row[1])] = true
	}
	file, err := parser.ParseFile(token.NewFileSet(), "conditions.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	declared := map[string]bool{}
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok {
			name, _ := strconv.Unquote(literal.Value)
			if declared[name] = true; !explained[name] {
				t.Errorf("docs/status.md has no row for %s", name)
			}
		}
	}
	for name := range explained {
		if !declared[name] {
			t.Errorf("docs/status.md has a row for %s, but there is no such constant", name)
		}
	}
}
