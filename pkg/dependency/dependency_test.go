package dependency_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/pkg/dependency"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

func object(apiVersion, kind, rest string) *unstructured.Unstructured {
	const format = "{apiVersion: %s, kind: %s, metadata: {name: it, generation: 2}, %s}"
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, apiVersion, kind, rest))
	parsed := &unstructured.Unstructured{}
	if err != nil || parsed.UnmarshalJSON(data) != nil {
		panic(rest)
	}
	return parsed
}

func ExampleEvaluate() {
	source := object("sources.example.test/v1", "PingSource",
		`status: {conditions: [{type: Ready, status: "False", reason: Sink not found}]}`)
	condition := dependency.Condition("DependenciesReady", dependency.Evaluate(source))
	fmt.Println(condition.Status, condition.Reason, condition.Message)
	// Output: False SinkNotFound PingSource "it" is not ready: Sink not found.
}

func ExampleFromAnnotation() {
	fmt.Println(dependency.FromAnnotation(&metav1.ObjectMeta{Annotations: map[string]string{
		dependency.Annotation: `{"apiVersion": "batch/v1", "kind": "Job", "name": "migrate"}`,
	}}))
	// Output: [Job "migrate"] <nil>
}

func TestEvaluate(t *testing.T) {
	const ready = `conditions: [{type: Ready, status: "True"}]`
	custom := func(status string) *unstructured.Unstructured {
		return object("example.test/v1", "Thing", "status: {"+status+"}")
	}
	for _, c := range []struct {
		object *unstructured.Unstructured
		want   string
	}{
		{custom(ready), "True DependenciesReady"},
		{custom("observedGeneration: 2, " + ready), "True DependenciesReady"},
		{custom("observedGeneration: 1, " + ready), "Unknown GenerationNotEqual"},
		{custom(`conditions: [{type: Ready, status: "True", observedGeneration: 1}]`), "Unknown GenerationNotEqual"},
		{custom(""), "Unknown DependencyNotConfigured"},
		{custom("conditions: none"), "Unknown DependencyNotConfigured"},
		{custom(`conditions: [{type: Ready, status: "False", reason: DiskFull}]`), "False DiskFull"},
		{custom(`conditions: [{type: Ready, status: Unknown, reason: ""}]`), "Unknown DependencyNotReady"},
		{object("v1", "ConfigMap", "data: {}"), "True DependenciesReady"},
		{object("v1", "PersistentVolumeClaim", "status: {phase: Pending}"), "Unknown DependencyNotReady"},
		{object("apps/v1", "Deployment", `status: {observedGeneration: 2, `+
			`conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`),
			"False DependencyNotReady"},
		{object("batch/v1", "Job", `status: {startTime: "2026-01-05T12:00:00Z", active: 1}`), "Unknown DependencyNotReady"},
		{object("batch/v1", "Job", `status: {conditions: [{type: Complete, status: "True"}]}`), "True DependenciesReady"},
		{object("batch/v1", "Job", `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`),
			"False BackoffLimitExceeded"},
	} {
		if got := dependency.Evaluate(c.object); string(got.Status)+" "+got.Reason != c.want {
			t.Errorf("%v: got %+v, want %s", c.object.Object, got, c.want)
		}
	}
}

func TestAnyStatusGivesAValidCondition(t *testing.T) {
	value := rapid.OneOf(rapid.String().AsAny(), rapid.SampledFrom([]string{"True", "False", "Unknown"}).AsAny(),
		rapid.Int64().AsAny(), rapid.Bool().AsAny())
	rapid.Check(t, func(t *rapid.T) {
		thing := object("example.test/v1", "Thing", "spec: {}")
		thing.Object["status"] = map[string]any{"conditions": []any{value.Draw(t, "junk"), map[string]any{
			"type": "Ready", "status": value.Draw(t, "status"),
			"reason": value.Draw(t, "reason"), "message": value.Draw(t, "message"),
		}}}
		condition := dependency.Condition("DependenciesReady", dependency.Evaluate(thing))
		condition.LastTransitionTime = metav1.Now()
		if errs := validation.ValidateCondition(condition, field.NewPath("condition")); len(errs) > 0 {
			t.Fatal(errs)
		}
	})
}

func TestMalformedAnnotationsGiveSpecificErrors(t *testing.T) {
	for text, want := range map[string]string{
		"": "must be JSON", "kind: Job": "must be JSON", "[]": "must be JSON",
		`{"kind": "Job", "name": "a"}`:                                                        "apiVersion must be",
		`{"apiVersion": "../v1", "kind": "Job", "name": "a"}`:                                 "apiVersion must be",
		`{"apiVersion": "v1", "name": "a"}`:                                                   "kind must be",
		`{"apiVersion": "v1", "kind": "Pod", "name": "other/a"}`:                              "name must be",
		`{"apiVersion": "v1", "kind": "Secret", "name": "a"}`:                                 "a Secret cannot",
		`{"apiVersion": "v1", "kind": "Pod", "name": "a", "namespace": "other"}`:              "in this namespace",
		"{\r\n\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"name\":\"a\",\"namespace\":\"own\"}\n": "<nil>",
	} {
		annotations := map[string]string{dependency.Annotation: text}
		_, err := dependency.FromAnnotation(&metav1.ObjectMeta{Namespace: "own", Annotations: annotations})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
