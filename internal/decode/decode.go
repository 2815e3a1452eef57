// Package decode turns JSON that users wrote into Kubernetes types, in time proportional to its size.
//
// The standard decoder does not give that guarantee. It parses a resource.Quantity with arbitrary precision, so
// decoding "1e-2000000000" practically never finishes, and the schema of a CRD accepts that value.
package decode

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
)

const maxQuantityLength = 64

var largeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{2}`)

// Unmarshal calls Check, and then decodes data with the JSON decoder of k8s.io/apimachinery.
func Unmarshal[T any](data []byte, into *T) error {
	if err := Check(data, reflect.TypeFor[T]()); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Check returns an error for the first quantity that would be slow to decode or compare if data were decoded
// into this type. Check reads the JSON tokens directly, so it also checks both values of a duplicate key.
func Check(data []byte, into reflect.Type) error {
	tokens := stdjson.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	return checkValue(tokens, into, "")
}

// checkValue consumes one JSON value. The depth of the type limits the recursion, because values that have no
// matching field in the type are skipped.
func checkValue(tokens *stdjson.Decoder, into reflect.Type, path string) error {
	for into != nil && into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	if into == nil || into == quantityType || !isContainer(into) {
		var value stdjson.RawMessage
		err := tokens.Decode(&value)
		if into == quantityType && (len(value) > maxQuantityLength || largeExponent.Match(value)) {
			return fmt.Errorf("%.300s: a quantity may have at most %d characters and an exponent of two digits; "+
				"write it like 500m or 2Gi",
				strings.TrimPrefix(path, "."), maxQuantityLength)
		}
		return err
	}
	opening, err := tokens.Token()
	if _, opens := opening.(stdjson.Delim); err != nil || !opens {
		return err
	}
	for i := 0; tokens.More(); i++ {
		inner, step, err := nextMember(tokens, into, opening == stdjson.Delim('{'), i)
		if err == nil {
			err = checkValue(tokens, inner, path+step)
		}
		if err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}

var (
	quantityType    = reflect.TypeFor[resource.Quantity]()
	unmarshalerType = reflect.TypeFor[stdjson.Unmarshaler]()
)

func isContainer(t reflect.Type) bool {
	kind := t.Kind()
	return (kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice) &&
		!reflect.PointerTo(t).Implements(unmarshalerType)
}

// nextMember returns the type and the path element of a container's next member. In a JSON object it consumes
// the key. The type is nil if the container has no such member.
func nextMember(
	tokens *stdjson.Decoder, container reflect.Type, isObject bool, index int,
) (member reflect.Type, step string, err error) {
	if container.Kind() != reflect.Struct {
		member = container.Elem()
	}
	if !isObject {
		return member, fmt.Sprintf("[%d]", index), nil
	}
	token, err := tokens.Token()
	key, _ := token.(string)
	if container.Kind() == reflect.Struct {
		member = fieldNamed(container, key)
	}
	return member, fmt.Sprintf(".%.100s", key), err
}

func fieldNamed(parent reflect.Type, key string) reflect.Type {
	for field := range parent.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			if inlined := fieldNamed(field.Type, key); inlined != nil {
				return inlined
			}
		case name == key, name == "" && field.Name == key:
			return field.Type
		}
	}
	return nil
}
