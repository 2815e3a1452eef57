package rollout

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// TemporalCommand is a line for the Temporal CLI about this worker deployment.
func (s *Snapshot) TemporalCommand(verb string) string {
	return fmt.Sprintf("temporal worker deployment %s --deployment-name %s --namespace %s",
		verb, s.Spec.Worker.TemporalName(), ShellQuote(s.Spec.Worker.TemporalNamespace))
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9._/-]+$`)

// ShellQuote makes a word safe to paste into a shell.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (s *Snapshot) RollcallCommand(verb v1alpha1.Verb) string {
	return fmt.Sprintf("rollcall %s %s -n %s", verb, s.Spec.Worker.Name, s.Spec.Worker.Namespace)
}
