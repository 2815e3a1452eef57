package explain

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Command is a command for a shell, as words that are already quoted. A line may be broken between two words.
type Command []string

// Rollcall returns a command of ours for the object.
func (w Worker) Rollcall(subcommand string, flags ...string) Command {
	return append(Command{"rollcall " + subcommand, w.Name, "-n " + w.Namespace}, flags...)
}

func (w Worker) kubectl(verb, resource, name string, flags ...string) Command {
	words := Command{"kubectl " + verb + " " + state.ShellQuote(resource), state.ShellQuote(name), "-n " + w.Namespace}
	return append(words, flags...)
}

func (w Worker) describe(object v1alpha1.HoldObject) Command {
	resource := strings.ToLower(object.Kind)
	if group := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).Group; group != "" {
		resource += "." + group
	}
	return w.kubectl("describe", resource, object.Name)
}

// Temporal returns a Temporal CLI command for the object's Temporal namespace.
func (w Worker) Temporal(subcommand string, flags ...string) Command {
	namespace := "--namespace " + state.ShellQuote(w.Spec.WorkerOptions.TemporalNamespace)
	return append(Command{"temporal " + subcommand, namespace}, flags...)
}

// TemporalName is the name of the worker deployment in Temporal.
func (w Worker) TemporalName() string {
	return workload.Worker{Namespace: w.Namespace, Name: w.Name}.TemporalName()
}
