// Command apidocs prints the API reference, from the CRDs in a directory.
package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: apidocs DIRECTORY")
		os.Exit(2)
	}
	fmt.Print("# API reference\n\n<!-- Generated from api/ by \"make generate\". -->\n\n" +
		"`kubectl explain` shows the same descriptions. Fields in bold are required.\n")
	files, _ := filepath.Glob(filepath.Join(os.Args[1], "*.yaml")) // The pattern is well formed.
	for _, file := range slices.Backward(files) {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "apidocs:", err)
			os.Exit(1)
		}
		version := crd.Spec.Versions[0]
		root := *version.Schema.OpenAPIV3Schema
		fmt.Printf("\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | Meaning |\n|---|---|---|\n",
			crd.Spec.Names.Kind, crd.Spec.Group, version.Name, oneLine(root.Description))
		maps.DeleteFunc(root.Properties, func(name string, _ schema) bool { return name != "spec" && name != "status" })
		printFields("", root)
	}
}

func printFields(prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		description := field.Description
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		label := "`" + path + "`"
		if slices.Contains(parent.Required, name) {
			label = "**" + label + "**"
		}
		if field.Default != nil && string(field.Default.Raw) != "{}" {
			description += " Default: `" + string(field.Default.Raw) + "`."
		}
		typeName, opaque := typeOf(field)
		fmt.Printf("| %s | %s | %s |\n", label, typeName, oneLine(description))
		if !opaque {
			printFields(path+".", field)
		}
	}
}

// typeOf returns the type name to show for a field. opaque is true for a Kubernetes type, whose fields are not
// listed because the Kubernetes API reference describes them.
func typeOf(s schema) (name string, opaque bool) {
	has := func(field string) bool { _, ok := s.Properties[field]; return ok }
	switch {
	case s.Properties["spec"].Properties["containers"].Type != "":
		return "PodTemplateSpec", true
	case has("fieldPath"):
		return "ObjectReference", true
	case has("rollingUpdate"):
		return "DeploymentStrategy", true
	case has("lastTransitionTime") && has("reason"):
		return "Condition", true
	case has("key") && has("optional"):
		return "`{name, key}`", true
	case s.XIntOrString:
		return "duration", false
	case s.Type == "":
		return "any", false
	case s.Format == "date-time":
		return "time", false
	}
	return s.Type, false
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
