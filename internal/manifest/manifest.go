// Package manifest reads files of manifests as kubectl does, and admits objects as the API server does.
package manifest

import (
	"bytes"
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
	// MaxSize is the most that is read, before and after aliases are expanded.
	MaxSize  = 16 << 20
	maxDepth = 200
)

// Object is one object of a file.
type Object struct {
	*unstructured.Unstructured
	// node is where it is written, in a document that follows so many lines.
	node   *yamlnode.Node
	offset int
}

var separator = regexp.MustCompile(`(?m)^---[ \t]*(#[^\n]*)?\r?$`)

// Read returns the objects of a YAML or JSON file, with each List opened.
func Read(in io.Reader) (objects []Object, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, errors.New("it is over 16 MiB; split it")
	}
	offset, room := 0, 2*MaxSize
	for _, document := range split(string(text)) {
		object, err := parse([]byte(document), offset, &room)
		if err != nil {
			return nil, err
		}
		objects, offset = append(objects, object.items()...), offset+strings.Count(document, "\n")
	}
	return objects, nil
}

// split returns a text's documents, with all its lines: those of YAML, or JSON values that follow each other.
func split(text string) (documents []string) {
	for _, part := range separator.Split(text, -1) {
		for strings.HasPrefix(strings.TrimSpace(part), "{") {
			decoder := stdjson.NewDecoder(strings.NewReader(part))
			if decoder.Decode(&stdjson.RawMessage{}) != nil || !strings.HasPrefix(strings.TrimSpace(part[decoder.InputOffset():]), "{") {
				break
			}
			documents, part = append(documents, part[:decoder.InputOffset()]), part[decoder.InputOffset():]
		}
		documents = append(documents, part)
	}
	return documents
}

var lineNumber = regexp.MustCompile(`line \d+`)

func parse(document []byte, offset int, room *int) (Object, error) {
	object := Object{&unstructured.Unstructured{}, &yamlnode.Node{}, offset}
	var root yamlnode.Node
	err := yamlnode.Unmarshal(document, &root)
	if len(root.Content) > 0 {
		object.node = root.Content[0]
		err = check(object.node, 0, room)
	} else if stdjson.Valid(document) {
		err = nil // JSON has escapes that this parser lacks. It then does without lines.
	}
	// The values come from kubectl's own parser, to which "on" is true and 0644 is octal.
	if err == nil && !stdjson.Valid(document) {
		document, err = yaml.YAMLToJSON(document)
	}
	if err != nil {
		return object, errors.New(lineNumber.ReplaceAllStringFunc(strings.TrimPrefix(err.Error(), "yaml: "), func(text string) string {
			line, _ := strconv.Atoi(text[len("line "):]) // It matched digits.
			return fmt.Sprint("line ", offset+line)
		}))
	}
	if document = bytes.TrimSpace(document); string(document) != "null" && json.Unmarshal(document, &object.Object) != nil {
		return object, fmt.Errorf("line %d: a document must be an object, with an apiVersion and a kind", object.Line(""))
	}
	return object, nil
}

// check walks a document with its aliases expanded, and stops as soon as that has used up the room.
func check(node *yamlnode.Node, depth int, room *int) error {
	const nodeSize = 8
	if *room -= nodeSize + len(node.Value); *room < 0 || depth > maxDepth {
		return fmt.Errorf("line %d: with its aliases expanded, it is too large or nested over %d deep; write it out", node.Line, maxDepth)
	}
	if node.Alias != nil {
		return check(node.Alias, depth+1, room)
	}
	for _, inner := range node.Content {
		if err := check(inner, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

// Repeated finds a key that is written twice, of which kubectl would silently take the last. The line is 0 if there is none.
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

// Line is that of a field such as spec.rollout.steps[0], or of as much of it as is written.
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
