package model

import (
	"cmp"
	"context"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	api "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Override sends a run's tasks to one build. The zero value is no override.
type Override struct {
	To      string
	OneTime bool
	At      time.Time
}

// RoutedTo is the build that gets the next task of a pinned run.
func (w *Workflow) RoutedTo() string { return cmp.Or(w.Override.To, w.Build) }

// CompleteTask completes a workflow task on the build that the run is routed to.
func (w *Workflow) CompleteTask() {
	w.Build, w.HasTask, w.TaskError, w.Activities = w.RoutedTo(), false, "", nil
	if w.Override.OneTime {
		w.Override = Override{}
	}
}

func (w *Workflow) overrideProto(o Override) *workflowpb.VersioningOverride {
	to := Version{Deployment: w.Deployment, Build: o.To}.proto()
	switch {
	case o.To == "":
		return nil
	case o.OneTime:
		return &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_OneTime{
			OneTime: &workflowpb.VersioningOverride_OneTimeOverride{TargetDeploymentVersion: to},
		}}
	}
	return &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_Pinned{
		Pinned: &workflowpb.VersioningOverride_PinnedOverride{Version: to},
	}}
}

func (t *Temporal) parseOverride(options *workflowpb.WorkflowExecutionOptions) (Override, error) {
	oneTime := options.GetVersioningOverride().GetOneTime()
	if oneTime != nil && (t.Before132 || t.Before130) {
		return Override{}, status.Error(codes.InvalidArgument, "override behavior is required")
	}
	to := cmp.Or(oneTime.GetTargetDeploymentVersion(), options.GetVersioningOverride().GetPinned().GetVersion())
	return Override{To: to.GetBuildId(), OneTime: oneTime != nil, At: time.Now()}, nil
}

func (t *Temporal) UpdateWorkflowExecutionOptions(
	_ context.Context, r *api.UpdateWorkflowExecutionOptionsRequest,
) (*api.UpdateWorkflowExecutionOptionsResponse, error) {
	override, err := t.parseOverride(r.WorkflowExecutionOptions)
	w := t.Run(r.Namespace, r.WorkflowExecution)
	switch {
	case err != nil:
		return nil, err
	case w == nil || !w.Running():
		return nil, errNoWorkflow
	}
	w.Override = override
	return &api.UpdateWorkflowExecutionOptionsResponse{}, nil
}

// ResetWorkflowExecution, like the real one, also resets a run that has ended, and ignores the request's ID.
func (t *Temporal) ResetWorkflowExecution(
	_ context.Context, r *api.ResetWorkflowExecutionRequest,
) (*api.ResetWorkflowExecutionResponse, error) {
	base := t.Run(r.Namespace, r.WorkflowExecution)
	if base == nil {
		return nil, errNoWorkflow
	}
	if latest := t.latest(r.Namespace, base.ID); latest.Running() {
		latest.Status, latest.Closed = enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, time.Now()
	}
	w := t.start(base.Version, base.ID, base.Queue)
	w.Type, w.HasTask = base.Type, true
	for _, operation := range r.PostResetOperations {
		// An override that the server does not know has no effect.
		w.Override, _ = t.parseOverride(operation.GetUpdateWorkflowOptions().GetWorkflowExecutionOptions())
	}
	return &api.ResetWorkflowExecutionResponse{RunId: w.runID}, nil
}

// GetWorkflowExecutionHistory returns only the first three events.
func (t *Temporal) GetWorkflowExecutionHistory(
	_ context.Context, r *api.GetWorkflowExecutionHistoryRequest,
) (*api.GetWorkflowExecutionHistoryResponse, error) {
	w := t.Run(r.Namespace, r.Execution)
	if w == nil {
		return nil, errNoWorkflow
	}
	started := &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{
			VersioningOverride: w.overrideProto(w.StartOverride),
		},
	}
	return &api.GetWorkflowExecutionHistoryResponse{History: &historypb.History{Events: []*historypb.HistoryEvent{
		{EventId: 1, EventTime: timestamp(w.started), Attributes: started},
		{EventId: 2, EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED},
		{EventId: 3, EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED},
	}}}, nil
}

// lastEvents returns lastEvent and the last change of the override, newest first.
func (w *Workflow) lastEvents() []*historypb.HistoryEvent {
	events := []*historypb.HistoryEvent{w.lastEvent()}
	if w.Override.To == "" || !w.Running() {
		return events
	}
	events = append(events, &historypb.HistoryEvent{
		Attributes: &historypb.HistoryEvent_WorkflowExecutionOptionsUpdatedEventAttributes{
			WorkflowExecutionOptionsUpdatedEventAttributes: &historypb.WorkflowExecutionOptionsUpdatedEventAttributes{
				VersioningOverride: w.overrideProto(w.Override),
			},
		},
	})
	if w.StuckSince.Before(w.Override.At) {
		slices.Reverse(events)
	}
	return events
}
