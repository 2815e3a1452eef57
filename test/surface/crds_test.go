package surface

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func crds(t *testing.T, tree string) map[string]apiextensionsv1.CustomResourceDefinition {
	files, err := filepath.Glob(filepath.Join(tree, "config/crd/*.yaml"))
	if check(t, err); len(files) == 0 {
		t.Fatalf("%s has no CRDs", tree)
	}
	all := map[string]apiextensionsv1.CustomResourceDefinition{}
	for _, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		check(t, yaml.UnmarshalStrict(read(t, file), &crd))
		all[crd.Name] = crd
	}
	return all
}

// Client-side "kubectl apply" stores the whole CRD in one of the CRD's annotations, whose total size is
// limited.
func TestCRDsAreSmallEnoughForClientSideApply(t *testing.T) {
	const limit = validation.TotalAnnotationSizeLimitB * 95 / 100 // The rest is for annotations that tools add.
	for name, crd := range crds(t, checkout) {
		data, err := json.Marshal(crd)
		check(t, err)
		if t.Logf("%s takes %d%% of the limit", name, 100*len(data)/validation.TotalAnnotationSizeLimitB); len(data) > limit {
			t.Errorf("%s is %d bytes, but the limit is %d; shrink it in dev/cmd/crdtrim", name, len(data), limit)
		}
	}
}

func compareCRDs(t *testing.T, released, checkout string) {
	today := crds(t, checkout)
	for name, before := range crds(t, released) {
		now := today[name]
		requireAll(t, name+": ", namesOf(before), namesOf(now))
		for _, old := range before.Spec.Versions {
			for _, version := range now.Spec.Versions {
				if version.Name == old.Name {
					compareSchemas(t, name, *old.Schema.OpenAPIV3Schema, *version.Schema.OpenAPIV3Schema)
				}
			}
		}
	}
}

func namesOf(crd apiextensionsv1.CustomResourceDefinition) facts {
	names := sets.New("the kind "+crd.Spec.Names.Kind, "the scope "+string(crd.Spec.Scope))
	for _, name := range crd.Spec.Names.ShortNames {
		names.Insert("the short name " + name)
	}
	for _, version := range crd.Spec.Versions {
		names.Insert(fmt.Sprintf("the version %s, served: %t", version.Name, version.Served))
		for _, column := range version.AdditionalPrinterColumns {
			names.Insert("the column " + column.Name)
		}
	}
	return names
}

// compareSchemas checks that every object that was valid is still valid, and is stored and defaulted as before.
func compareSchemas(t *testing.T, path string, before, now schema) {
	requireAll(t, path+": ", shapeOf(before), shapeOf(now))
	for _, rule := range sets.List(rulesOf(now).Difference(rulesOf(before))) {
		if !acceptsAllThatWasValid(before, rule) {
			t.Errorf("%s: %s is new, and may refuse what was valid", path, rule)
		}
	}
	if len(now.Enum) > 0 {
		requireAll(t, path+": ", valuesOf(before), valuesOf(now))
	}
	for name, limits := range map[string][2]*int64{
		"maxLength": {before.MaxLength, now.MaxLength}, "maxItems": {before.MaxItems, now.MaxItems},
	} {
		if limits[1] != nil && (limits[0] == nil || *limits[1] < *limits[0]) {
			t.Errorf("%s: %s is lower", path, name)
		}
	}
	for name, property := range before.Properties {
		if kept, found := now.Properties[name]; found {
			compareSchemas(t, path+"."+name, property, kept)
		} else if !ptr.Deref(now.XPreserveUnknownFields, false) {
			t.Errorf("%s.%s is gone", path, name)
		}
	}
	if before.Items != nil && now.Items != nil {
		compareSchemas(t, path+"[]", *before.Items.Schema, *now.Items.Schema)
	}
	if before.AdditionalProperties != nil && now.AdditionalProperties != nil {
		compareSchemas(t, path+".*", *before.AdditionalProperties.Schema, *now.AdditionalProperties.Schema)
	}
}

// acceptsAllThatWasValid recognizes three kinds of new rule: an earlier rule with more alternatives, a rule that
// applies only if a new field is set, and one that applies only without a field that was required. Only the operator
// "?:" binds less tightly than "||".
func acceptsAllThatWasValid(before schema, rule string) bool {
	text, isRule := strings.CutPrefix(rule, "the rule ")
	if !isRule || strings.Contains(text, "?") {
		return false
	}
	if guard := guardedByField.FindStringSubmatch(text); guard != nil {
		if _, existed := before.Properties[guard[1]]; !existed && !ptr.Deref(before.XPreserveUnknownFields, false) {
			return true
		}
	}
	if slices.ContainsFunc(before.Required,
		func(name string) bool { return strings.HasPrefix(text, "has(self."+name+") || ") }) {
		return true
	}
	return slices.ContainsFunc(before.XValidations, func(old apiextensionsv1.ValidationRule) bool {
		return strings.HasPrefix(text, old.Rule+" || ")
	})
}

var guardedByField = regexp.MustCompile(`^!has\(self\.(\w+)\) \|\| `)

func TestOnlyRulesThatCannotRefuseAnOldObjectMayBeAdded(t *testing.T) {
	before := schema{
		Properties: map[string]schema{"old": {}}, XValidations: apiextensionsv1.ValidationRules{{Rule: "self.old > 1"}},
		Required: []string{"needed"},
	}
	for rule, want := range map[string]bool{
		"self.old > 1 || has(self.fresh)": true, "!has(self.fresh) || has(self.old)": true,
		"self.old > 1 && has(self.fresh)": false, "!has(self.old) || has(self.fresh)": false, "self.old > 10": false,
		"!has(self.fresh) || true ? false : true": false,
		"has(self.needed) || has(self.fresh)":     true, "has(self.old) || has(self.fresh)": false,
	} {
		if got := acceptsAllThatWasValid(before, "the rule "+rule); got != want {
			t.Errorf("%s: got %t", rule, got)
		}
	}
}

// shapeOf returns the properties of a schema that must not change. Adding a default counts as a change, because
// it would alter build IDs.
func shapeOf(s schema) facts {
	return sets.New(
		fmt.Sprintf("the type %q", s.Type),
		fmt.Sprintf("the default %q", ptr.Deref(s.Default, apiextensionsv1.JSON{}).Raw),
		fmt.Sprintf("the list type %s%v", ptr.Deref(s.XListType, "atomic"), s.XListMapKeys),
	)
}

// rulesOf returns the validation rules of a schema. A release may remove a rule, but must not add one.
func rulesOf(s schema) facts {
	rules := facts{}
	for _, name := range s.Required {
		rules.Insert("the required field " + name)
	}
	for _, validation := range s.XValidations {
		rules.Insert("the rule " + validation.Rule)
	}
	for name, value := range map[string]string{
		"pattern": s.Pattern, "format": s.Format, "minimum": text(s.Minimum), "maximum": text(s.Maximum),
		"minLength": text(s.MinLength), "minItems": text(s.MinItems),
	} {
		if value != "" {
			rules.Insert("the " + name + " " + value)
		}
	}
	if len(s.Enum) > 0 {
		rules.Insert("the list of allowed values")
	}
	return rules
}

func valuesOf(s schema) facts {
	values := facts{}
	for _, value := range s.Enum {
		values.Insert("the value " + string(value.Raw))
	}
	return values
}

func text[T int64 | float64](number *T) string {
	if number == nil {
		return ""
	}
	return fmt.Sprint(*number)
}
