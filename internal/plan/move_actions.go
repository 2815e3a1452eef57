package plan

import (
	"fmt"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// OnWorkflow is a write to one of the application's workflows. Its version is the one that the workflow was moved to.
// The status of the move reports its failure.
type OnWorkflow struct{ Subject }

func (OnWorkflow) Stage() Stage                   { return StageRemoveCapacity }
func (OnWorkflow) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonMoveFailed }

// ChangesWorkflow reports whether an action is part of a move.
func ChangesWorkflow(action Action) bool { return action.FailureReason() == v1alpha1.ReasonMoveFailed }

// MoveWorkflow sends a run's next tasks to another version. With Run.Reset, it starts the run again there.
type MoveWorkflow struct {
	OnWorkflow
	Run state.WatchedRun
	// Pin uses a pinned override, which must be removed later. Otherwise the override ends with the first task.
	Pin  bool
	Idle bool
}

func (a MoveWorkflow) String() string {
	verb := "move"
	if a.Run.Reset {
		verb = "reset"
	}
	return fmt.Sprintf("%s workflow %.200q from %s to %s", verb, a.Run.WorkflowID, a.Run.From, a.Build)
}

// RestoreWorkflow undoes a MoveWorkflow. It is only for a run that has completed no task since.
type RestoreWorkflow struct {
	OnWorkflow
	Run  state.MovedRun
	From state.BuildID
}

func (a RestoreWorkflow) String() string {
	return fmt.Sprintf("put workflow %.200q back on %s", a.Run.WorkflowID, a.From)
}

// UnpinWorkflow removes the pinned override of a move. It is only for a run that has completed a task since, and so
// stays on the version.
type UnpinWorkflow struct {
	OnWorkflow
	Run state.Execution
}

func (a UnpinWorkflow) String() string {
	return fmt.Sprintf("remove the override that pins workflow %.200q to %s", a.Run.WorkflowID, a.Build)
}

func applyToMove(p *state.MoveProgress, o Outcome) {
	var workflowID string
	switch a := o.Action.(type) {
	case MoveWorkflow:
		a.Run.MovedAt, workflowID = o.At, a.Run.WorkflowID
		p.AddMoved(a.Run, a.Idle, o.Err == nil && o.RunID != "")
	case RestoreWorkflow:
		if workflowID = a.Run.WorkflowID; o.Err.Temporary() {
			p.LastRestore, p.Find(a.Run.Execution).Seen = o.At, state.RunView{}
		} else {
			p.AddRestored(a.Run.Execution, o.At, o.Err == nil)
		}
	case UnpinWorkflow:
		p.AddUnpinned(a.Build, a.Run)
		return
	}
	if o.Err == state.ErrNoOneTimeOverride {
		p.NoOneTime = true
	} else if o.Err != nil {
		p.Err, p.ErrWorkflowID = o.Err, workflowID
	}
}
