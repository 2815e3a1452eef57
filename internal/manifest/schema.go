package manifest

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/config"
)

// Problem is a field that the API server would prune or reject.
type Problem struct {
	// Field is a path such as spec.rollout.steps[0].
	Field   string
	Unknown bool
	Detail  string
}

type schema struct {
	structure *structural.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator
}

// schemas returns the schemas of Rollcall's CRDs, by kind.
var schemas = sync.OnceValues(func() (map[string]schema, error) {
	all := map[string]schema{}
	files, _ := fs.Glob(config.Files, "crd/temporal.io_*") // The pattern is well formed.
	for _, file := range files {
		var (
			crd   apiextensionsv1.CustomResourceDefinition
			props apiextensions.JSONSchemaProps
		)
		data, err := config.Files.ReadFile(file)
		if err := errors.Join(err, yaml.Unmarshal(data, &crd)); err != nil {
			return nil, err
		}
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
		structure, structureErr := structural.NewStructural(&props)
		values, _, valuesErr := validation.NewSchemaValidator(&props)
		if err := errors.Join(err, structureErr, valuesErr); err != nil {
			return nil, err
		}
		all[crd.Spec.Names.Kind] = schema{structure, values, cel.NewValidator(structure, true, celconfig.PerCallLimit)}
	}
	return all, nil
})

// Kinds are the kinds in the group temporal.io that Rollcall serves. Other operators have kinds in that group
// too.
var Kinds = []string{"Connection", "ClusterConnection", "WorkerDeployment", "WorkerResourceTemplate"}

// Admit processes a new object of one of Rollcall's kinds as the API server would, using the API server's
// libraries and Rollcall's CRDs. It removes the status and unknown fields, sets defaults, and runs all
// validation.
func Admit(ctx context.Context, object *unstructured.Unstructured) (problems []Problem, err error) {
	all, err := schemas()
	s, ours := all[object.GetKind()]
	if err != nil {
		return nil, err
	} else if !ours {
		const detail = "must be WorkerDeployment, Connection, ClusterConnection or WorkerResourceTemplate"
		return []Problem{{Field: "kind", Detail: detail}}, nil
	}
	content := object.Object
	delete(content, "status")
	unknown := pruning.PruneWithOptions(content, s.structure, true,
		structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.structure)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, s.structure, true,
		objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	for _, path := range append(unknown, inMetadata...) {
		problems = append(problems, Problem{Field: path, Unknown: true, Detail: "there is no such field"})
	}
	defaulting.Default(content, s.structure)

	errs := validation.ValidateCustomResource(nil, content, s.values)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structure, content)...)
	if malformed != nil {
		errs = append(errs, malformed)
	} else if wrong := apivalidation.NameIsDNSSubdomain(object.GetName(), false); len(wrong) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), object.GetName(), wrong[0]))
	}
	if len(errs) == 0 { // CEL rules assume that every field has the right type.
		errs, _ = s.rules.Validate(ctx, nil, s.structure, content, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, e := range errs {
		problem := Problem{Field: strings.TrimPrefix(e.Field, "<nil>"), Detail: e.Detail}
		if problem.Detail == "" || e.Type == field.ErrorTypeNotSupported {
			problem.Detail = e.ErrorBody()
		}
		problems = append(problems, problem)
	}
	return problems, nil
}
