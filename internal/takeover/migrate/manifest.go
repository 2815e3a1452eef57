// Package migrate rewrites manifests from the old kinds of temporal.io to the current kinds.
package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/manifest"
)

const (
	group          = "temporal.io/"
	templateKind   = "WorkerResourceTemplate"
	oldRef, newRef = "temporalWorkerDeploymentRef", "workerDeploymentRef"
	byteOrderMark  = "\uFEFF"
)

// NewKinds maps each old kind to the kind that replaces it.
var NewKinds = map[string]string{"TemporalWorkerDeployment": "WorkerDeployment", "TemporalConnection": "Connection"}

// Rewrite returns a YAML or JSON file with the old names replaced, and the number of replacements. It edits the
// text in place, so comments and formatting are kept.
func Rewrite(file []byte) (rewritten []byte, changes int, err error) {
	switch {
	case len(file) > manifest.MaxSize:
		return nil, 0, errors.New("the file is over 16 MiB; split it into smaller files")
	case !utf8.Valid(file) || bytes.Contains(file, []byte{0}):
		return nil, 0, errors.New("the file is not UTF-8; save it as UTF-8")
	}
	text, hasBOM := strings.CutPrefix(string(file), byteOrderMark)
	// Decode into values first, because that rejects aliases that are recursive or expand too much.
	want, err := decodeAll[any](text)
	if err != nil {
		return nil, 0, fmt.Errorf("the file is not YAML (a chart's templates must be edited by hand): %w", err)
	}
	documents, err := decodeAll[yaml.Node](text)
	if err != nil {
		return nil, 0, err
	}
	edits := edits{}
	for i := range documents {
		rename(want[i])
		for _, object := range documents[i].Content {
			edits.find(object)
		}
	}
	text = edits.apply(text)
	if got, err := decodeAll[any](text); err != nil || !reflect.DeepEqual(got, want) {
		return nil, 0, errors.New("an old name is shared through an anchor, or is written in a way that " +
			"cannot be replaced safely; edit the file by hand")
	}
	if hasBOM {
		text = byteOrderMark + text
	}
	return []byte(text), len(edits), nil
}

var oldName = regexp.MustCompile(`(?i)^[^#]*\btemporal(workerdeployment|connection)(s|ref)?\b`)

// Leftovers returns the numbers of the lines that still have an old name outside a comment, for example in the
// target of a patch or in an RBAC rule. The user must decide whether to change those lines.
func Leftovers(file []byte) (lines []int) {
	for i, line := range bytes.Split(file, []byte("\n")) {
		if oldName.Match(line) {
			lines = append(lines, i+1)
		}
	}
	return lines
}

func decodeAll[T any](text string) (documents []T, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document T
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// rename replaces the old names in a decoded document. Rewrite compares the edited text with this result.
func rename(document any) {
	object, _ := document.(map[string]any)
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	items, _ := object["items"].([]any)
	spec, _ := object["spec"].(map[string]any)
	switch {
	case kind == "List":
		for _, item := range items {
			rename(item)
		}
	case !strings.HasPrefix(apiVersion, group):
	case NewKinds[kind] != "":
		object["kind"] = NewKinds[kind]
	case kind == templateKind && spec[oldRef] != nil:
		spec[newRef] = spec[oldRef]
		delete(spec, oldRef)
	}
}

// edits maps each node that must change to its new text.
type edits map[*yaml.Node]string

func (e edits) find(object *yaml.Node) {
	_, apiVersion := field(object, "apiVersion")
	_, kindNode := field(object, "kind")
	switch kind := resolve(kindNode).Value; {
	case kind == "List":
		_, items := field(object, "items")
		for _, item := range resolve(items).Content {
			e.find(item)
		}
	case !strings.HasPrefix(resolve(apiVersion).Value, group):
	case NewKinds[kind] != "":
		e[kindNode] = NewKinds[kind]
	case kind == templateKind:
		_, spec := field(object, "spec")
		if key, _ := field(spec, oldRef); key != nil {
			e[key] = newRef
		}
	}
}

// lineBreaks matches everything that the YAML parser counts as a line break.
var lineBreaks = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func (e edits) apply(text string) string {
	breaks := append([][]int{{0, 0}}, lineBreaks.FindAllStringIndex(text, -1)...)
	// Apply the last edit first, so that the positions of the remaining edits stay valid.
	for _, node := range slices.SortedFunc(maps.Keys(e), func(a, b *yaml.Node) int {
		return slices.Compare([]int{b.Line, b.Column}, []int{a.Line, a.Column})
	}) {
		at := breaks[node.Line-1][1]
		for range node.Column - 1 {
			_, width := utf8.DecodeRuneInString(text[at:])
			at += width
		}
		old := node.Value
		if node.Kind == yaml.AliasNode {
			old = "*" + old
		}
		text = text[:at] + strings.Replace(text[at:], old, e[node], 1)
	}
	return text
}

// field finds a key in a mapping, including keys that are merged in with "<<". Both results are nil if the key
// is absent.
func field(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	mapping = resolve(mapping)
	if mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch source := resolve(pair[1]); {
		case pair[0].Value == name:
			return pair[0], pair[1]
		case pair[0].Value != "<<":
		case source.Kind == yaml.SequenceNode:
			merged = source.Content
		default:
			merged = []*yaml.Node{source}
		}
	}
	for _, source := range merged {
		key, value = field(source, name)
		if key != nil {
			break
		}
	}
	return key, value
}

// resolve follows an alias. For nil it returns an empty node.
func resolve(node *yaml.Node) *yaml.Node {
	switch {
	case node == nil:
		return &yaml.Node{}
	case node.Kind == yaml.AliasNode:
		return node.Alias
	}
	return node
}
