// Package manifest reads manifest files as kubectl does, and defaults and validates objects as the API server
// does.
package manifest

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const (
	// MaxSize is the size limit of a file in bytes. With its YAML aliases expanded, a file may have twice that
	// size.
	MaxSize  = 16 << 20
	maxDepth = 200
)

// Object is one object of a file.
type Object struct {
	*unstructured.Unstructured
	// node is the object's position in its YAML document, and offset is the number of lines before that document.
	node   *yamlnode.Node
	offset int
}

var separator = regexp.MustCompile(`(?m)^---[ \t]*(#[^\n]*)?\r?$`)

// Read returns the objects of a YAML or JSON file. A List is replaced by its items.
func Read(in io.Reader) (objects []Object, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, errors.New("the file is over 16 MiB; split it into smaller files")
	}
	offset, remaining := 0, 2*MaxSize
	for _, document := range split(string(text)) {
		object, err := parse([]byte(document), offset, &remaining)
		if err != nil {
			return nil, err
		}
		objects, offset = append(objects, object.items()...), offset+strings.Count(document, "\n")
	}
	return objects, nil
}

// split divides a text into YAML documents or concatenated JSON values. No line is dropped, so the caller can
// compute line numbers.
func split(text string) (documents []string) {
	for _, part := range separator.Split(text, -1) {
		// Files that were joined may each have had a byte-order mark.
		if rest, marked := strings.CutPrefix(part, "\n\uFEFF"); marked {
			part = "\n" + rest
		}
		for strings.HasPrefix(strings.TrimSpace(part), "{") {
			decoder := stdjson.NewDecoder(strings.NewReader(part))
			if decoder.Decode(&stdjson.RawMessage{}) != nil ||
				!strings.HasPrefix(strings.TrimSpace(part[decoder.InputOffset():]), "{") {
				break
			}
			documents, part = append(documents, part[:decoder.InputOffset()]), part[decoder.InputOffset():]
		}
		documents = append(documents, part)
	}
	return documents
}

func parse(document []byte, offset int, remaining *int) (Object, error) {
	object := Object{&unstructured.Unstructured{}, &yamlnode.Node{}, offset}
	text := string(document)
	root, err := decodeOne(document)
	if len(root.Content) > 0 {
		object.node = root.Content[0]
		err = cmp.Or(checkSize(object.node, 0, remaining), err)
	} else if stdjson.Valid(document) {
		// The YAML parser rejects some JSON escapes. Accept such a document, without line numbers for its fields.
		err = nil
	}
	// Decode the values with the parser that kubectl uses, which reads "on" as true and 0644 as octal.
	if err == nil && !stdjson.Valid(document) {
		document, err = yaml.YAMLToJSON(document)
	}
	if err != nil {
		return object, syntaxError(err, text, offset)
	}
	document = bytes.TrimSpace(document)
	if string(document) != "null" && json.Unmarshal(document, &object.Object) != nil {
		err := fmt.Errorf("line %d: a document must be an object, with an apiVersion and a kind", max(object.node.Line, 1))
		return object, syntaxError(err, text, offset)
	}
	return object, nil
}

// decodeOne refuses a second document that the separator did not split off, because kubectl would not apply it.
func decodeOne(document []byte) (root yamlnode.Node, err error) {
	decoder := yamlnode.NewDecoder(bytes.NewReader(document))
	var next yamlnode.Node
	if err = decoder.Decode(&root); err == nil {
		err = decoder.Decode(&next)
	}
	switch {
	case errors.Is(err, io.EOF):
		return root, nil
	case err == nil:
		err = fmt.Errorf(`line %d: another document starts here; put "---" on a line of its own before it`, next.Line)
	}
	return root, err
}

// checkSize walks a document with its aliases expanded, and subtracts the size of each node from remaining. It
// fails as soon as remaining is negative or the document is nested too deeply.
func checkSize(node *yamlnode.Node, depth int, remaining *int) error {
	const nodeSize = 8
	*remaining -= nodeSize + len(node.Value)
	if *remaining < 0 || depth > maxDepth {
		return fmt.Errorf("line %d: with its aliases expanded, the document is too large or nested over %d deep; "+
			"use fewer aliases or less nesting", node.Line, maxDepth)
	}
	if node.Alias != nil {
		return checkSize(node.Alias, depth+1, remaining)
	}
	for _, inner := range node.Content {
		if err := checkSize(inner, depth+1, remaining); err != nil {
			return err
		}
	}
	return nil
}

// Repeated returns the first duplicate key and its line, or line 0 if there is none. kubectl would silently use
// the last value of such a key.
func (o Object) Repeated() (key string, line int) {
	if node := repeated(o.node); node != nil {
		return node.Value, o.offset + node.Line
	}
	return "", 0
}

func repeated(node *yamlnode.Node) *yamlnode.Node {
	if node.Alias != nil {
		return repeated(node.Alias)
	}
	keys := map[string]bool{}
	for i, inner := range node.Content {
		if node.Kind == yamlnode.MappingNode && i%2 == 0 && inner.Value != "<<" {
			if keys[inner.Value] {
				return inner
			}
			keys[inner.Value] = true
		}
		if found := repeated(inner); found != nil {
			return found
		}
	}
	return nil
}

func (o Object) items() (all []Object) {
	if o.Object == nil {
		return nil
	}
	items, isList := o.Object["items"].([]any)
	if !isList || !strings.HasSuffix(o.GetKind(), "List") {
		return []Object{o}
	}
	for i, item := range items {
		content, _ := item.(map[string]any)
		_, node := find(o.node, fmt.Sprintf("items[%d]", i))
		all = append(all, Object{&unstructured.Unstructured{Object: content}, node, o.offset}.items()...)
	}
	return all
}

// Line returns the line number of a field such as spec.rollout.steps[0]. If the field is not in the file, Line
// returns the line of its closest parent that is.
func (o Object) Line(path string) int {
	line, _ := find(o.node, path)
	return o.offset + max(line, 1)
}

func find(node *yamlnode.Node, path string) (line int, found *yamlnode.Node) {
	line = node.Line
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		key, value := child(node, step)
		if key == nil {
			break
		}
		line, node = key.Line, value
	}
	return line, node
}

func child(node *yamlnode.Node, step string) (key, value *yamlnode.Node) {
	if node.Alias != nil {
		node = node.Alias
	}
	if i, err := strconv.Atoi(step); node.Kind == yamlnode.SequenceNode && err == nil && i >= 0 && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	for i := 0; node.Kind == yamlnode.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			return node.Content[i], node.Content[i+1]
		}
		if node.Content[i].Value == "<<" && key == nil {
			key, value = child(node.Content[i+1], step)
		}
	}
	return key, value
}
