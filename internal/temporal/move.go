package temporal

import (
	"cmp"
	"context"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// A move uses one call for each workflow, and no batch job. A namespace runs only one of those at a time, and a batch
// would also reset workflows that have ended.

// CallsToMove is the number of calls that MoveWorkflow makes.
func CallsToMove(reset bool) int {
	if reset {
		return 3
	}
	return 1
}

// HasMoveTokens reports whether the moves of this Temporal namespace have used less than their share of the budget.
func (d Deployment) HasMoveTokens() bool { return d.Client.limits(d.Namespace).moves.Tokens() >= 1 }

// ChargeMove counts calls against that share, also if too few tokens are left. The calls still wait for the budget.
func (d Deployment) ChargeMove(calls int) {
	for range calls {
		d.Client.limits(d.Namespace).moves.Reserve()
	}
}

func protoOf(run state.Execution) *commonpb.WorkflowExecution {
	return &commonpb.WorkflowExecution{WorkflowId: run.WorkflowID, RunId: run.RunID}
}

func (d Deployment) pinnedOverride(build state.BuildID) *workflowpb.VersioningOverride {
	return &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_Pinned{
		Pinned: &workflowpb.VersioningOverride_PinnedOverride{
			Behavior: workflowpb.VersioningOverride_PINNED_OVERRIDE_BEHAVIOR_PINNED, Version: d.version(build),
		},
	}}
}

func (d Deployment) oneTimeOverride(build state.BuildID) *workflowpb.VersioningOverride {
	return &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_OneTime{
		OneTime: &workflowpb.VersioningOverride_OneTimeOverride{TargetDeploymentVersion: d.version(build)},
	}}
}

func overrideMask() *fieldmaskpb.FieldMask {
	return &fieldmaskpb.FieldMask{Paths: []string{"versioning_override"}}
}

func (d Deployment) setOverride(
	ctx context.Context, run state.Execution, override *workflowpb.VersioningOverride,
) error {
	_, err := d.Client.service().UpdateWorkflowExecutionOptions(d.scoped(ctx),
		&workflowservice.UpdateWorkflowExecutionOptionsRequest{
			Namespace: d.Namespace, WorkflowExecution: protoOf(run), Identity: d.Identity, UpdateMask: overrideMask(),
			WorkflowExecutionOptions: &workflowpb.WorkflowExecutionOptions{VersioningOverride: override},
		})
	return err
}

// MoveWorkflow returns the ID of the run that is now on the new version. It is empty if the run has ended meanwhile.
func (d Deployment) MoveWorkflow(ctx context.Context, move plan.MoveWorkflow) (runID string, failure *state.Error) {
	override := d.pinnedOverride(move.Build)
	if move.Run.Reset {
		return d.resetWorkflow(ctx, move.Run, override)
	}
	if !move.Pin {
		override = d.oneTimeOverride(move.Build)
	}
	switch err := d.setOverride(ctx, move.Run.Execution, override); {
	case isNotFound(err):
		return "", nil
	case !move.Pin && status.Code(err) == codes.InvalidArgument:
		return "", state.ErrNoOneTimeOverride // A server before 1.32 sees an override without any content.
	default:
		return move.Run.RunID, d.errorOf(err)
	}
}

// resetWorkflow needs the override, because the new run would otherwise inherit the old one's version.
//
// Temporal also resets a run that has ended, and does not reliably notice a repeated request. So the run is inspected
// again just before. A run that has been reset is terminated, and is never reset a second time.
func (d Deployment) resetWorkflow(
	ctx context.Context, run state.WatchedRun, override *workflowpb.VersioningOverride,
) (runID string, failure *state.Error) {
	const eventsToRead = 100 // Signals can come before the first task.
	events, err := d.firstEvents(ctx, run.Execution, eventsToRead)
	var scheduled, last int64
	for _, event := range events {
		if last = event.GetEventId(); scheduled == 0 && event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED {
			scheduled = last
		}
	}
	if err != nil || len(events) == 0 {
		return "", d.errorOf(err)
	}
	found, err := d.Inspect(ctx, protoOf(run.Execution))
	switch {
	case err != nil || !found.Open || found.RoutedTo != d.WorkerVersion(run.From):
		return "", d.errorOf(err)
	case scheduled == 0 && len(events) >= eventsToRead:
		return "", state.Errorf(state.ErrorPermanent, "the first %d events of the workflow have no task", eventsToRead)
	case scheduled == 0, scheduled == last:
		// No worker has begun the run, so it is at its start already.
		return run.RunID, d.errorOf(d.setOverride(ctx, run.Execution, override))
	}
	reply, err := d.Client.service().ResetWorkflowExecution(d.scoped(ctx), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: d.Namespace, WorkflowExecution: protoOf(run.Execution), Identity: d.Identity,
		Reason: "rollcall move --reset", RequestId: "rollcall-reset-" + run.RunID, WorkflowTaskFinishEventId: scheduled + 1,
		PostResetOperations: []*workflowpb.PostResetOperation{{
			Variant: &workflowpb.PostResetOperation_UpdateWorkflowOptions_{
				UpdateWorkflowOptions: &workflowpb.PostResetOperation_UpdateWorkflowOptions{
					WorkflowExecutionOptions: &workflowpb.WorkflowExecutionOptions{VersioningOverride: override},
					UpdateMask:               overrideMask(),
				},
			},
		}},
	})
	return reply.GetRunId(), d.errorOf(err)
}

// RestoreWorkflow gives a run the override that it had before its move. Without one, the run goes back to the version
// that completed its last task.
func (d Deployment) RestoreWorkflow(ctx context.Context, restore plan.RestoreWorkflow) *state.Error {
	var before *workflowpb.VersioningOverride
	if restore.Run.WasPinned {
		before = d.pinnedOverride(restore.From)
	} else if restore.Run.WasMoved {
		before = d.oneTimeOverride(restore.From)
	}
	if before != nil {
		// This override would also send back a run that has completed a task since it was last inspected.
		if found, err := d.Inspect(ctx, protoOf(restore.Run.Execution)); err != nil {
			return d.errorOf(err)
		} else if found.RanOn == d.WorkerVersion(restore.Build) {
			return state.Errorf(state.ErrorConflict, "the workflow has completed a task meanwhile")
		}
	}
	return d.setOverrideIfOpen(ctx, restore.Run.Execution, before)
}

// UnpinWorkflow removes a run's override.
func (d Deployment) UnpinWorkflow(ctx context.Context, run state.Execution) *state.Error {
	return d.setOverrideIfOpen(ctx, run, nil)
}

func (d Deployment) setOverrideIfOpen(
	ctx context.Context, run state.Execution, override *workflowpb.VersioningOverride,
) *state.Error {
	if err := d.setOverride(ctx, run, override); !isNotFound(err) {
		return d.errorOf(err)
	}
	return nil
}

// firstEvents returns none for a run that no longer exists.
func (d Deployment) firstEvents(
	ctx context.Context, run state.Execution, count int32,
) ([]*historypb.HistoryEvent, error) {
	reply, err := d.Client.service().GetWorkflowExecutionHistory(d.scoped(ctx),
		&workflowservice.GetWorkflowExecutionHistoryRequest{
			Namespace: d.Namespace, Execution: protoOf(run), MaximumPageSize: count, SkipArchival: true,
		})
	if isNotFound(err) {
		return nil, nil
	}
	return reply.GetHistory().GetEvents(), err
}

// PinnedByMove reports whether a run's pinned override goes back to a move that ended by a certain time, and not to a
// client that started a workflow with it. Children and new runs inherit an override, so it follows them to their
// origin. If that is no longer known, it assumes a move.
func (d Deployment) PinnedByMove(
	ctx context.Context, run state.Execution, build state.BuildID, movedUntil time.Time,
) (bool, *state.Error) {
	const maxDepth = 10
	for range maxDepth {
		d.ChargeMove(1)
		events, err := d.firstEvents(ctx, run, 1)
		if len(events) == 0 {
			return err == nil, d.errorOf(err)
		}
		started := events[0].GetWorkflowExecutionStartedEventAttributes()
		first, parent := cmp.Or(started.GetFirstExecutionRunId(), run.RunID), started.GetParentWorkflowExecution()
		switch {
		case workerVersion(started.GetVersioningOverride().GetPinned().GetVersion()) != d.WorkerVersion(build):
			return TimeOf(events[0].GetEventTime()).Before(movedUntil), nil
		case first != run.RunID:
			run.RunID = first
		case parent != nil && started.GetParentWorkflowNamespace() == d.Namespace:
			run = state.Execution{WorkflowID: parent.GetWorkflowId(), RunID: parent.GetRunId()}
		default:
			return false, nil
		}
	}
	return true, nil
}
