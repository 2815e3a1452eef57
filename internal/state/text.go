package state

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Suffix returns ": " and the reason, or nothing if the reason is empty.
func Suffix(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + reason
}

// Truncate shortens text from another system, so that it cannot push the rest of our message past the size limit.
func Truncate(text string) string {
	return strings.TrimSuffix(strings.TrimSpace(fmt.Sprintf("%.400s", text)), ".")
}

// KeptByWorkflows is how keptBy begins for a version with open pinned workflows.
const KeptByWorkflows = "open pinned workflows"

// Count returns a number with its noun, such as "2 pods".
func Count[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// ChangedALot reports whether a count in a status is worth a write: it has grown by half, or shrunk by a third.
func ChangedALot(was, is int64) bool { return was != is && 2*max(was, is) >= 3*min(was, is) }

// DescribeBuild names a build in a message. The empty build ID means unversioned workers.
func DescribeBuild(build BuildID) string {
	if build == "" {
		return "unversioned workers"
	}
	return string(build)
}

// TemporalCommand returns a Temporal CLI command for this worker deployment.
func (s *Snapshot) TemporalCommand(verb string) string {
	return fmt.Sprintf("temporal worker deployment %s --deployment-name %s --namespace %s",
		verb, s.Spec.Worker.TemporalName(), ShellQuote(s.Spec.Worker.TemporalNamespace))
}

// RollcallCommand returns the command that sends a steering request for this object.
func (s *Snapshot) RollcallCommand(verb v1alpha1.Verb) string {
	return fmt.Sprintf("rollcall %s %s -n %s", verb, s.Spec.Worker.Name, s.Spec.Worker.Namespace)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9._/-]+$`)

// ShellQuote makes a word safe to paste into a shell.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
