package temporal

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	memoDefinition = "rollcall.dev/gate"
	memoRetry      = "rollcall.dev/retry"
	// supersededReason marks a gate that we ended. Later releases compare with this text, so never change it.
	supersededReason = "rollcall: the version was superseded"
)

// StartGate starts a gate, pinned to its version, and returns the run's ID.
func (d Deployment) StartGate(ctx context.Context, id string, gate plan.StartGate) (string, *state.Error) {
	request := &workflowservice.StartWorkflowExecutionRequest{
		Namespace:                d.Namespace,
		Identity:                 d.Identity,
		RequestId:                string(uuid.NewUUID()),
		WorkflowId:               id,
		WorkflowType:             &commonpb.WorkflowType{Name: gate.WorkflowType},
		TaskQueue:                normalQueue(gate.Queue),
		WorkflowExecutionTimeout: durationpb.New(gate.Timeout),
		WorkflowIdReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
		Memo: &commonpb.Memo{
			Fields: map[string]*commonpb.Payload{memoDefinition: textPayload(gate.Input.Definition)},
		},
		VersioningOverride: &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_Pinned{
			Pinned: &workflowpb.VersioningOverride_PinnedOverride{
				Behavior: workflowpb.VersioningOverride_PINNED_OVERRIDE_BEHAVIOR_PINNED, Version: d.version(gate.Build),
			},
		}},
	}
	if gate.Retry > 0 {
		request.WorkflowIdReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE
		request.Memo.Fields[memoRetry] = textPayload(strconv.Itoa(gate.Retry))
	}
	if gate.Input.Data != nil {
		payload := encoded(gate.Input.Encoding, gate.Input.Data)
		if gate.Input.MessageType != "" {
			payload.Metadata["messageType"] = []byte(gate.Input.MessageType)
		}
		request.Input = &commonpb.Payloads{Payloads: []*commonpb.Payload{payload}}
	}
	reply, err := d.Client.service().StartWorkflowExecution(d.scoped(ctx), request)
	return reply.GetRunId(), d.errorOf(err)
}

// EndGate terminates a gate, or its latest run if run has no RunID. It is no error if the gate has already ended.
func (d Deployment) EndGate(ctx context.Context, run state.Execution) *state.Error {
	_, err := d.Client.service().TerminateWorkflowExecution(d.scoped(ctx),
		&workflowservice.TerminateWorkflowExecutionRequest{
			Namespace: d.Namespace, Identity: d.Identity, Reason: supersededReason,
			WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.WorkflowID, RunId: run.RunID},
		})
	if isNotFound(err) {
		return nil
	}
	return d.errorOf(err)
}

// DescribeGate reads the latest run of a gate, and its error if it has one.
func (d Deployment) DescribeGate(ctx context.Context, id, queue string) state.Reading[state.GateRun] {
	reply, err := d.Client.service().DescribeWorkflowExecution(d.scoped(ctx),
		&workflowservice.DescribeWorkflowExecutionRequest{
			Namespace: d.Namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: id},
		})
	if isNotFound(err) {
		return state.NotFound[state.GateRun](time.Now())
	}
	if err != nil {
		return state.Failed[state.GateRun](d.Client.Classify(err))
	}
	info := reply.GetWorkflowExecutionInfo()
	run := state.GateRun{
		Queue:      queue,
		RunID:      info.GetFirstRunId(), // This ID stays when the gate continues as new.
		Status:     workflowStatus(info.GetStatus()),
		Started:    TimeOf(info.GetStartTime()),
		Definition: PayloadText(info.GetMemo().GetFields()[memoDefinition]),
	}
	run.Retry, _ = strconv.Atoi(PayloadText(info.GetMemo().GetFields()[memoRetry])) // A first run has no such memo.
	healthy := run.Status == v1alpha1.WorkflowRunning && reply.GetPendingWorkflowTask().GetAttempt() <= 1
	if !healthy && run.Status != v1alpha1.WorkflowCompleted {
		last, err := d.LastFailure(ctx, info.GetExecution())
		if err != nil {
			return state.Failed[state.GateRun](d.Client.Classify(err))
		}
		run.Error = last.Error
		run.EndedByUs = run.Status == v1alpha1.WorkflowTerminated && run.Error == supersededReason
	}
	if unfinished := run.Status == v1alpha1.WorkflowRunning || run.Status == v1alpha1.WorkflowTimedOut; unfinished &&
		run.Error == "" {
		run.Activity, run.Error = failingActivity(reply.GetPendingActivities())
	}
	return state.Found(run, time.Now())
}

// failingActivity returns the type and the last error of an activity that is being retried. The server lists activities
// in no fixed order, so it takes the one with the lowest ID.
func failingActivity(pending []*workflowpb.PendingActivityInfo) (activityType, failure string) {
	failing := slices.DeleteFunc(slices.Clone(pending), func(a *workflowpb.PendingActivityInfo) bool {
		return a.GetLastFailure() == nil
	})
	if len(failing) == 0 {
		return "", ""
	}
	first := slices.MinFunc(failing, func(a, b *workflowpb.PendingActivityInfo) int {
		return strings.Compare(a.GetActivityId(), b.GetActivityId())
	})
	return first.GetActivityType().GetName(), failureText(first.GetLastFailure())
}

func workflowStatus(status enumspb.WorkflowExecutionStatus) v1alpha1.WorkflowStatus {
	switch status {
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		return v1alpha1.WorkflowCompleted
	case enumspb.WORKFLOW_EXECUTION_STATUS_FAILED:
		return v1alpha1.WorkflowFailed
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		return v1alpha1.WorkflowCanceled
	case enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		return v1alpha1.WorkflowTerminated
	case enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		return v1alpha1.WorkflowTimedOut
	default:
		return v1alpha1.WorkflowRunning
	}
}
