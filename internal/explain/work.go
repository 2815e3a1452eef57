package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// WorkProblems returns the problems about stuck workflows and failing activities, unless the status is out of date.
// They have no effect on Ready, so each view shows them beside the state.
func (w Worker) WorkProblems() []v1alpha1.Problem {
	if w.NoController != "" || w.Status.ObservedGeneration != w.Generation {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.Status.Problems), func(p v1alpha1.Problem) bool {
		return !slices.Contains(state.HealthReasons, p.Reason)
	})
}

// WorkReasons returns each reason of the WorkProblems once.
func (w Worker) WorkReasons() (reasons []string) {
	for _, problem := range w.WorkProblems() {
		reasons = append(reasons, string(problem.Reason))
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

// WithWorkProblems adds the WorkReasons to a state, as in "Degraded (WorkflowsStuck)".
func (w Worker) WithWorkProblems(state string) string {
	if reasons := w.WorkReasons(); len(reasons) > 0 {
		return fmt.Sprintf("%s (%s)", state, strings.Join(reasons, ", "))
	}
	return state
}

// StatusLines are for a pipeline's log: the health, and each of the WorkProblems that the health does not state.
func (w Worker) StatusLines() []string {
	if w.Status.ObservedGeneration == w.Generation && !w.Seen() {
		return []string{"Pending: The controller has not answered a steering annotation yet."}
	}
	health := w.Health()
	lines := []string{health.State + ": " + health.Message}
	for _, problem := range w.WorkProblems() {
		if strings.Contains(health.Message, problem.Message) {
			lines[0] = fmt.Sprintf("%s (%s): %s", health.State, problem.Reason, health.Message)
		} else {
			lines = append(lines, string(problem.Reason)+": "+problem.Message)
		}
	}
	return lines
}

// followWorkProblems adds commands for the first problem of each reason. A history has the error of a workflow task,
// but not that of an activity which is still being retried.
func (e *explainer) followWorkProblems() {
	subcommands := map[v1alpha1.Reason]string{
		v1alpha1.ReasonWorkflowsStuck: "workflow show", v1alpha1.ReasonActivitiesFailing: "workflow describe",
	}
	for _, problem := range e.w.WorkProblems() {
		subcommand, first := subcommands[problem.Reason]
		if !first {
			continue
		}
		delete(subcommands, problem.Reason)
		if problem.WorkflowID != "" {
			e.next(e.w.Temporal(subcommand, "--workflow-id "+state.ShellQuote(problem.WorkflowID)))
		}
		e.next(e.w.Rollcall("logs", "--version "+state.ShellQuote(problem.BuildID)))
	}
}
