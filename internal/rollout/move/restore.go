package move

import (
	"cmp"
	"fmt"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// abandon stops moving workflows. The move ends once restore has put workflows back.
func abandon(m state.Move, outcome v1alpha1.MovePhase, why string) state.Move {
	m.Phase, m.Outcome, m.Why = v1alpha1.MoveRestoring, outcome, why
	return m
}

func failOn(s *state.Snapshot, m state.Move, harmed *state.WatchedRun) state.Move {
	m.WorkflowID, m.Harmful = harmed.WorkflowID, true
	return abandon(m, v1alpha1.MoveFailed, describeHarm(s, harmed))
}

func describeHarm(s *state.Snapshot, r *state.WatchedRun) string {
	// Commonest cuts the texts, and leaves the error out if the spec says so.
	cause := analysis.Commonest([]analysis.Failure{
		{WorkflowID: r.WorkflowID, WorkflowType: r.Type, Error: r.Seen.Error},
	}, s.Spec.Health.OmitErrorMessages)
	harm := "got stuck"
	if r.Seen.Failed {
		harm = "failed"
	}
	why := fmt.Sprintf("Workflow %.200q of the type %q %s on %s", cause.WorkflowID, cause.WorkflowType, harm, r.To)
	if cause.Error == "" {
		return why + "."
	}
	return fmt.Sprintf("%s: %q.", why, cause.Error)
}

// restore puts back the workflows that MustRestore names, unless they have completed a task on the new version.
func restore(s *state.Snapshot, m state.Move) (state.Move, plan.Result) {
	var result plan.Result
	left := false
	for _, r := range s.Moves.Watched {
		if !m.MustRestore(r) || !r.Unconfirmed() {
			continue
		}
		left = true
		// A task that is pending may be about to complete, and the run must then stay.
		if !r.Seen.HasTask || r.State() == state.RunStuck || s.Now.Sub(r.MovedAt) > taskWait {
			result.Add(putBack(s, r))
		}
	}
	if !left || s.Now.Sub(m.ProgressAt.Time) > stallLimit && len(result.Actions) == 0 {
		return end(s, m, cmp.Or(m.Outcome, v1alpha1.MoveStopped), m.Why), plan.Result{}
	}
	return m, result
}

// putBack needs a view from this reconcile. An older one may have missed a task.
func putBack(s *state.Snapshot, r *state.WatchedRun) plan.Result {
	if r.Seen.At.Before(s.StartedAt) || !r.Seen.At.After(r.MovedAt) {
		return plan.Result{}
	}
	return plan.Do(plan.RestoreWorkflow{
		OnWorkflow: plan.OnWorkflow{Subject: plan.Subject{Build: r.To}}, Run: r.MovedRun, From: r.From,
	})
}
