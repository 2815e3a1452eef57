package move

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Status returns a move as the status shows it.
func Status(s *state.Snapshot, to *state.Version, m *state.Move) *v1alpha1.MoveStatus {
	status := &v1alpha1.MoveStatus{
		Request: m.Value, From: string(m.From), To: string(to.Build), DryRun: m.DryRun, Phase: m.Phase,
		Moved: m.Moved, Restored: m.Restored, WorkflowID: m.WorkflowID,
		StartedAt: metav1.NewTime(m.StartedAt.Truncate(time.Second)),
	}
	if m.Found != nil {
		status.Total, status.Examples = m.Found.Open, m.Found.Examples
		if m.Stuck {
			status.Total = m.Found.Stuck
		}
	}
	if m.Running() {
		status.Message = describeProgress(m, to.Build, status.Total) + describeWait(s, to, m)
	} else {
		status.Message = describeResult(m, to.Build, status.Total)
		status.EndedAt = new(metav1.NewTime(m.EndedAt.Truncate(time.Second)))
	}
	return status
}

func verbOf(m *state.Move, move, reset string) string {
	if m.Reset {
		return reset
	}
	return move
}

func describeProgress(m *state.Move, to state.BuildID, total int64) string {
	switch {
	case m.Phase == v1alpha1.MoveCounting:
		return fmt.Sprintf("Counting the workflows of %s.", m.From)
	case m.Phase == v1alpha1.MoveChecking && len(m.Trial) > 0:
		return fmt.Sprintf("Waiting for a task on %s, for the first %s of the type %.100q.",
			to, state.Count(len(m.Trial), "workflow"), m.Trial[0].Type)
	case m.Phase == v1alpha1.MoveRestoring:
		return fmt.Sprintf("%s Putting workflows back on %s.", m.Why, m.From)
	default:
		return fmt.Sprintf("%s %d of about %d workflows from %s to %s.",
			verbOf(m, "Moved", "Reset"), m.Moved, max(total, m.Moved), m.From, to)
	}
}

func describeWait(s *state.Snapshot, to *state.Version, m *state.Move) string {
	switch {
	case !s.Routing.Known():
		return " The move waits until Temporal can be read."
	case s.Moves != nil && s.Moves.Err != nil:
		return fmt.Sprintf(" The last call failed: %v.", s.Moves.Err)
	case m.Phase != v1alpha1.MoveRestoring && !m.DryRun && !s.CanTakeWorkflows(to):
		return fmt.Sprintf(" The move waits for workers of %s.", to.Build)
	}
	return ""
}

func describeResult(m *state.Move, to state.BuildID, total int64) string {
	if m.DryRun && m.Found != nil {
		return describeDryRun(m, to, total)
	}
	counts := fmt.Sprintf("%s %s from %s to %s", verbOf(m, "Moved", "Reset"), state.Count(m.Moved, "workflow"), m.From, to)
	if m.Restored > 0 {
		counts += fmt.Sprintf(", and put %d back", m.Restored)
	}
	switch m.Phase {
	case v1alpha1.MoveStopped:
		return fmt.Sprintf("The move was stopped. %s %s.", m.Why, counts)
	case v1alpha1.MoveFailed:
		return fmt.Sprintf("The move failed. %s %s.", m.Why, counts)
	default:
		return counts + "."
	}
}

func describeDryRun(m *state.Move, to state.BuildID, total int64) string {
	if m.Found.Open == 0 {
		return fmt.Sprintf("No open workflow that is pinned to %s matches.", m.From)
	}
	what := state.Count(total, "workflow")
	if m.Stuck {
		what = fmt.Sprintf("about %d of %s", total, state.Count(m.Found.Open, "open workflow"))
	}
	types := make([]string, len(m.Found.Types))
	for i, name := range m.Found.Types {
		types[i] = fmt.Sprintf("%q", name)
	}
	return fmt.Sprintf("This would %s %s from %s to %s. Main types: %s. Stuck: %d.",
		verbOf(m, "move", "reset"), what, m.From, to, strings.Join(types, ", "), m.Found.Stuck)
}
