// Package dependency tells a controller whether the objects that its resources depend on are ready, for
// dependencies of any kind, and triggers a reconcile when that changes.
//
// [Evaluate] returns the readiness of one object. A [Tracker] watches only the objects that are depended on.
// [FromAnnotation] reads a dependency from Knative's annotation.
package dependency

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// Annotation names one dependency, as a JSON object with the fields of a Reference.
const Annotation = "knative.dev/dependency"

// Reference names an object in the dependent's own namespace.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (r Reference) String() string { return fmt.Sprintf("%.63s %.253q", r.Kind, r.Name) }

// GroupKind returns the API group and kind, without the version.
func (r Reference) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

func (r Reference) validate() error {
	version, err := schema.ParseGroupVersion(r.APIVersion)
	switch {
	case err != nil, len(validation.IsDNS1035Label(version.Version)) > 0,
		version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0:
		return errors.New("apiVersion must be as in a manifest, such as batch/v1")
	case len(validation.IsDNS1035Label(strings.ToLower(r.Kind))) > 0:
		return errors.New("kind must be as in a manifest, such as Job")
	case r.Name == "", len(rest.IsValidPathSegmentName(r.Name)) > 0:
		return errors.New("name must be the name of an object, without its namespace")
	case r.GroupKind() == schema.GroupKind{Kind: "Secret"}:
		return errors.New("a Secret cannot be a dependency")
	}
	return nil
}

// FromAnnotation returns the dependency that an object's annotation names: one or none. Pass an
// error to [Malformed] to report it.
func FromAnnotation(object metav1.Object) ([]Reference, error) {
	text, present := object.GetAnnotations()[Annotation]
	if !present {
		return nil, nil
	}
	var named struct {
		Reference
		Namespace string `json:"namespace"`
	}
	if json.Unmarshal([]byte(text), &named) != nil {
		return nil, fmt.Errorf("the annotation %s must be JSON such as %s",
			Annotation, `{"apiVersion": "batch/v1", "kind": "Job", "name": "migrate"}`)
	}
	if named.Namespace != "" && named.Namespace != object.GetNamespace() {
		return nil, fmt.Errorf("the annotation %s may name only an object in this namespace", Annotation)
	}
	if err := named.validate(); err != nil {
		return nil, fmt.Errorf("in the annotation %s, %w", Annotation, err)
	}
	return []Reference{named.Reference}, nil
}
