package analysis

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestCommonestIgnoresNumbersAndIDs(t *testing.T) {
	failures := []Failure{
		{WorkflowID: "a", WorkflowType: "Order", Error: "no such country"},
		{WorkflowID: "b", WorkflowType: "Order", ActivityType: "Pack", Error: "order 17 at 10.0.0.4: no answer"},
		{WorkflowID: "c", WorkflowType: "Refund", ActivityType: "Pack", Error: "order 9f3-a at 10.0.0.5: no answer"},
	}
	const want = ` The most common error is "order 17 at 10.0.0.4: no answer" in activity "Pack", as in workflow "b".`
	if got := DescribeFailure(Commonest(failures, false)); got != want {
		t.Errorf("got %s", got)
	}
	if got := DescribeFailure(Commonest(failures, true)); strings.Contains(got, "answer") ||
		!strings.Contains(got, "Pack") {
		t.Errorf("without error messages, got %s", got)
	}
	if got := DescribeFailure(Commonest(nil, false)); got != "" {
		t.Errorf("without failures, got %s", got)
	}
}

func TestAnyTextGivesAShortPrintableDescription(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), rapid.IntRange(0, 50).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		cause := Commonest([]Failure{{
			WorkflowID: text.Draw(t, "ID"), WorkflowType: text.Draw(t, "workflow"),
			ActivityType: text.Draw(t, "activity"), Error: text.Draw(t, "error"),
		}}, false)
		described := DescribeFailure(cause)
		if strings.ContainsFunc(described+cause.Error, func(r rune) bool { return !unicode.IsPrint(r) }) ||
			len(described) > 1200 {
			t.Fatalf("got %q", described)
		}
	})
}
