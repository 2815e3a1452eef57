package analysis

import (
	"fmt"
	"regexp"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// Failure is one bad workflow or activity. Its texts come from users, and may have any length and any character.
type Failure = v1alpha1.Failure

// These limits keep users' text from pushing the rest of a message past its size limit.
const maxError, maxName, maxWorkflowID = 200, 100, 1000

// variableWords matches the words that differ between two cases of one error, such as IDs, counts and addresses.
var variableWords = regexp.MustCompile(`[\w-]*\d[\w-]*`)

// Alike reports whether two failures have the same type and the same error, except for words that contain a digit.
func Alike(a, b Failure) bool { return kindOf(a) == kindOf(b) }

func kindOf(f Failure) Failure {
	kind := Failure{ActivityType: f.ActivityType}
	if f.ActivityType == "" {
		kind.WorkflowType = f.WorkflowType
	}
	kind.Error = variableWords.ReplaceAllString(conditions.Clean(f.Error, maxError), "0")
	return kind
}

// Commonest returns the first example of the most common kind of failure, or nil if there is none. The result is safe
// to store in a status: its texts are short, and have only printable characters. With omitError, it has no error
// message.
func Commonest(failures []Failure, omitError bool) *Failure {
	counts := map[Failure]int{}
	for _, f := range failures {
		counts[kindOf(f)]++
	}
	var best *Failure
	for i, f := range failures {
		if best == nil || counts[kindOf(f)] > counts[kindOf(*best)] {
			best = &failures[i]
		}
	}
	if best == nil {
		return nil
	}
	safe := &Failure{
		WorkflowID:   conditions.Clean(best.WorkflowID, maxWorkflowID),
		WorkflowType: conditions.Clean(best.WorkflowType, maxName),
		ActivityType: conditions.Clean(best.ActivityType, maxName),
	}
	if !omitError {
		safe.Error = conditions.Clean(best.Error, maxError)
	}
	return safe
}

// DescribeFailure returns a sentence about a result of Commonest, with a space before it. It is empty for nil.
func DescribeFailure(f *Failure) string {
	if f == nil {
		return ""
	}
	place := fmt.Sprintf("workflow type %q", f.WorkflowType)
	if f.ActivityType != "" {
		place = fmt.Sprintf("activity %q", f.ActivityType)
	}
	if f.Error == "" {
		return fmt.Sprintf(" The most common case is in %s, as in workflow %.100q.", place, f.WorkflowID)
	}
	return fmt.Sprintf(" The most common error is %q in %s, as in workflow %.100q.", f.Error, place, f.WorkflowID)
}
