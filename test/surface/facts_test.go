package surface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/test/releases"
)

var variable = regexp.MustCompile(`(?m)^  ([A-Z][A-Z_]+)\b`)

// commandLine builds the program, and lists its commands and flags through shell completion. It reads the
// environment variables from the help text.
func commandLine(t *testing.T, tree string) facts {
	program := filepath.Join(t.TempDir(), "rollcall")
	check(t, releases.Build(tree, program))
	run := func(args ...string) string {
		output, err := exec.Command(program, args...).Output()
		check(t, err)
		return string(output)
	}
	complete := func(args ...string) []string {
		words := strings.Fields(run(append([]string{"__completeNoDesc"}, args...)...))
		return words[:len(words)-1] // The last word is a directive for the shell.
	}
	all := facts{}
	for _, command := range complete("") {
		all.Insert("the command " + command)
		for _, flag := range complete(command, "-") {
			all.Insert("the flag " + flag + " of " + command)
		}
	}
	for _, match := range variable.FindAllStringSubmatch(run("controller", "--help"), -1) {
		all.Insert("the variable " + match[1])
	}
	return all
}

// metrics lists the metrics and their labels. It finds them in the calls that declare a metric, which have the
// metric's name in the first argument and the labels in a list.
func metrics(t *testing.T, tree string) facts {
	all := facts{}
	visitSource(t, tree, func(node ast.Node) {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 {
			return
		}
		texts := textsIn(call.Args[0])
		i := slices.IndexFunc(texts, func(text string) bool { return strings.HasPrefix(text, "rollcall_") })
		if i < 0 {
			return
		}
		all.Insert("the metric " + texts[i])
		for _, argument := range call.Args[1:] {
			if list, ok := argument.(*ast.CompositeLit); ok {
				for _, label := range textsIn(list) {
					all.Insert("the label " + label + " of " + texts[i])
				}
			}
		}
	})
	return all
}

var qualifiedName = regexp.MustCompile(`^(rollcall\.dev|temporal\.io|knative\.dev)/[a-z-]*$`)

// annotations lists the qualified names in the source: annotations, labels, finalizers and memo keys.
func annotations(t *testing.T, tree string) facts {
	all := facts{}
	visitSource(t, tree, func(node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok {
			if texts := textsIn(literal); len(texts) > 0 && qualifiedName.MatchString(texts[0]) {
				all.Insert("the name " + texts[0])
			}
		}
	})
	return all
}

func visitSource(t *testing.T, tree string, visit func(ast.Node)) {
	for _, folder := range []string{"api", "cmd", "internal", "pkg"} {
		check(t, filepath.WalkDir(filepath.Join(tree, folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			for node := range ast.Preorder(file) {
				visit(node)
			}
			return err
		}))
	}
}

func textsIn(root ast.Node) (texts []string) {
	for node := range ast.Preorder(root) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // The parser has already accepted the literal.
			texts = append(texts, text)
		}
	}
	return texts
}

// chartValues lists the Helm values that have a default, and the values that only the chart's schema names.
func chartValues(t *testing.T, tree string) facts {
	all := facts{}
	var defaults map[string]any
	check(t, yaml.Unmarshal(read(t, tree, "charts/rollcall/values.yaml"), &defaults))
	addKeys(all, "the value ", defaults)
	var declared valuesSchema
	check(t, yaml.Unmarshal(read(t, tree, "charts/rollcall/values.schema.json"), &declared))
	declared.addTo(all, "the declared value ")
	return all
}

func addKeys(all facts, prefix string, values map[string]any) {
	for key, value := range values {
		inner, _ := value.(map[string]any)
		addKeys(all.Insert(prefix+key), prefix+key+".", inner)
	}
}

type valuesSchema struct {
	Properties map[string]valuesSchema `json:"properties"`
	Items      *valuesSchema           `json:"items"`
}

func (s valuesSchema) addTo(all facts, prefix string) {
	for key, inner := range s.Properties {
		inner.addTo(all.Insert(prefix+key), prefix+key+".")
	}
	if s.Items != nil {
		s.Items.addTo(all, prefix)
	}
}
