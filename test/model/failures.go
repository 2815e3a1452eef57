package model

import (
	"cmp"
	"strconv"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	api "go.temporal.io/api/workflowservice/v1"

	enumspb "go.temporal.io/api/enums/v1"
)

const (
	// problemsDelay is how long a workflow task must keep failing before visibility shows that.
	problemsDelay = 55 * time.Second
	// taskRetry is the time between two attempts of a failing workflow task.
	taskRetry = 10 * time.Second
)

// Activity is an activity that has failed at every attempt so far.
type Activity struct {
	Type, Error string
	// RanOn got the last attempt.
	RanOn Version
	// The first attempt was at Since, and there is another after each Retry.
	Since time.Time
	Retry time.Duration
}

func (w *Workflow) workflowType() string { return cmp.Or(w.Type, "Order") }

func (w *Workflow) closeTime() time.Time {
	if w.Running() {
		return time.Time{}
	}
	return cmp.Or(w.Closed, w.started)
}

func (w *Workflow) versionAttribute() string {
	if w.Build == "" {
		return ""
	}
	return w.Deployment + ":" + w.RoutedTo()
}

func (w *Workflow) behavior() string {
	switch {
	case w.Build == "":
		return ""
	case w.AutoUpgrade:
		return "AutoUpgrade"
	}
	return "Pinned"
}

func (w *Workflow) reportedProblems() string {
	if w.TaskError == "" || time.Since(w.StuckSince) < problemsDelay {
		return ""
	}
	return "category=WorkflowTaskFailed"
}

func (w *Workflow) searchAttributes() *commonpb.SearchAttributes {
	if w.Build == "" {
		return nil
	}
	return &commonpb.SearchAttributes{IndexedFields: map[string]*commonpb.Payload{
		"TemporalWorkerDeploymentVersion":    text(w.versionAttribute()),
		"TemporalWorkflowVersioningBehavior": text(w.behavior()),
	}}
}

func (w *Workflow) describe() *api.DescribeWorkflowExecutionResponse {
	reply, versioning := &api.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: w.info()},
		&workflowpb.WorkflowExecutionVersioningInfo{}
	reply.WorkflowExecutionInfo.VersioningInfo = versioning
	if w.Build != "" {
		versioning.DeploymentVersion = w.proto()
	}
	versioning.VersioningOverride = w.overrideProto(w.Override)
	if w.MovingTo != "" {
		to := Version{Namespace: w.Namespace, Deployment: w.Deployment, Build: w.MovingTo}
		versioning.VersionTransition = &workflowpb.DeploymentVersionTransition{DeploymentVersion: to.proto()}
	}
	if !w.Running() {
		return reply
	}
	if w.TaskError != "" {
		attempt := 2 + int32(time.Since(w.StuckSince)/taskRetry)
		reply.PendingWorkflowTask = &workflowpb.PendingWorkflowTaskInfo{Attempt: attempt}
	} else if w.HasTask {
		reply.PendingWorkflowTask = &workflowpb.PendingWorkflowTaskInfo{Attempt: 1}
	}
	for i, activity := range w.Activities {
		reply.PendingActivities = append(reply.PendingActivities, &workflowpb.PendingActivityInfo{
			ActivityId: strconv.Itoa(i), ActivityType: &commonpb.ActivityType{Name: activity.Type},
			Attempt:     2 + int32(time.Since(activity.Since)/activity.Retry),
			LastFailure: &failurepb.Failure{Message: activity.Error}, LastDeploymentVersion: activity.RanOn.proto(),
		})
	}
	return reply
}

// lastEvent is the failure of the workflow or of its task, or else its termination.
func (w *Workflow) lastEvent() *historypb.HistoryEvent {
	switch {
	case w.Running() && w.TaskError != "":
		return &historypb.HistoryEvent{
			EventTime: timestamp(w.StuckSince),
			Attributes: &historypb.HistoryEvent_WorkflowTaskFailedEventAttributes{
				WorkflowTaskFailedEventAttributes: &historypb.WorkflowTaskFailedEventAttributes{
					Failure: &failurepb.Failure{Message: w.TaskError},
				},
			},
		}
	case w.Status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED && len(w.Activities) > 0:
		return &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes{
			WorkflowExecutionFailedEventAttributes: &historypb.WorkflowExecutionFailedEventAttributes{
				Failure: &failurepb.Failure{
					Message: "activity error", Cause: &failurepb.Failure{Message: w.Activities[0].Error},
					FailureInfo: &failurepb.Failure_ActivityFailureInfo{ActivityFailureInfo: &failurepb.ActivityFailureInfo{
						ActivityType: &commonpb.ActivityType{Name: w.Activities[0].Type},
					}},
				},
			},
		}}
	}
	return &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_WorkflowExecutionTerminatedEventAttributes{
		WorkflowExecutionTerminatedEventAttributes: &historypb.WorkflowExecutionTerminatedEventAttributes{Reason: w.reason},
	}}
}
