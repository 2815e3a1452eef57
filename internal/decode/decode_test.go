package decode_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/decode"
)

// documents returns one JSON document for each quantity field in a type, with %s in place of the quantity.
func documents(t reflect.Type) (all []string) {
	wrap := func(before, after string, inner reflect.Type) {
		for _, document := range documents(inner) {
			all = append(all, before+document+after)
		}
	}
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return []string{"%s"}
	case t.Kind() == reflect.Pointer:
		return documents(t.Elem())
	case t.Kind() == reflect.Slice:
		wrap("[", "]", t.Elem())
	case t.Kind() == reflect.Map:
		wrap(`{"key":`, "}", t.Elem())
	case t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
				wrap("", "", field.Type)
			} else {
				wrap(`{"`+name+`":`, "}", field.Type)
			}
		}
	}
	return all
}

func TestEveryQuantityOfAWorkerDeploymentIsChecked(t *testing.T) {
	places := documents(reflect.TypeFor[v1alpha1.WorkerDeployment]())
	if len(places) < 50 {
		t.Fatalf("only %d quantities were found", len(places))
	}
	for _, place := range places {
		for value, usable := range map[string]bool{
			`"500m"`: true, `2`: true, `"1.5Gi"`: true, `"1e-9"`: true, `"12E"`: true, `"1e99"`: true, `null`: true,
			`"1e-2000000000"`: false, `"1E+2000000000"`: false, `1e-2000000000`: false, `"1e0100"`: false,
			`"` + strings.Repeat("7", 65) + `"`: false,
		} {
			document := fmt.Sprintf(place, value)
			if err := decode.Unmarshal([]byte(document), &v1alpha1.WorkerDeployment{}); (err == nil) != usable {
				t.Errorf("%s: %v", document, err)
			}
		}
	}
}

func TestOnlyQuantitiesAreChecked(t *testing.T) {
	for _, c := range []struct{ document, want string }{
		{`{"spec":{"template":{"spec":{"containers":[{},{"resources":{"limits":{"cpu":"1e999"}}}]}}}}`,
			"spec.template.spec.containers[1].resources.limits.cpu: a quantity"},
		{`{"spec":{"template":{"spec":{"overhead":{"cpu":"1e999","cpu":"1"}}}}}`, "overhead.cpu"},
		{`{"spec":{"template":{"spec":{"\u006fverhead":{"cpu":"1e999"}}}}}`, "overhead.cpu"},
		{`{"spec":{"template":{"spec":{"containers":[{"image":"orders:1234e5678"}]}}}}`, "<nil>"},
		{`{"spec":{"rollout":{"gate":{"input":{"overhead":{"cpu":"1e999"}}}}}}`, "<nil>"},
		{`{"spec":{"unknown":[[{"cpu":"1e999"}]]}}`, "<nil>"},
		{`{"spec":{"template":[{"spec":1}]}}`, "cannot unmarshal array"},
		{`{"spec":{"template":`, "EOF"},
	} {
		err := decode.Unmarshal([]byte(c.document), &v1alpha1.WorkerDeployment{})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.document, err, c.want)
		}
	}
}
