package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	api "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	historypb "go.temporal.io/api/history/v1"
)

// Workflow is one run. It runs until somebody ends it. Its fields may be set only while no call is in progress.
type Workflow struct {
	// Version is where the run last completed a task. Its Build is empty before the first task has completed.
	Version
	ID, Queue string
	// Type is Order unless it is set.
	Type   string
	Status enumspb.WorkflowExecutionStatus
	// Closed is when a run ended. If it is not set, a run that is no longer Running ended as soon as it started.
	Closed time.Time

	// A run is pinned, unless AutoUpgrade is set. MovingTo is the build that got its task, and has not completed it.
	AutoUpgrade bool
	MovingTo    string
	// Override is the run's override now, and StartOverride is the one that it was started with.
	Override, StartOverride Override
	// HasTask is set while a workflow task is pending that has not failed.
	HasTask bool
	// TaskError is the error of a workflow task that has kept failing since StuckSince.
	TaskError  string
	StuckSince time.Time
	// Activities are pending. If the run has failed, the first of them is the cause.
	Activities []Activity

	index         int
	runID, reason string
	started       time.Time
	memo          *commonpb.Memo
}

// Running reports whether the workflow has the status Running.
func (w *Workflow) Running() bool { return w.Status == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING }

// Start starts a workflow that is pinned to a version.
func (t *Temporal) Start(id Version, workflowID, queue string) *Workflow {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.start(id, workflowID, queue)
}

func (t *Temporal) start(id Version, workflowID, queue string) *Workflow {
	n := t.namespaceOf(id.Namespace)
	w := &Workflow{
		Version: id, ID: workflowID, Queue: queue, Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		runID: fmt.Sprint("run-", len(n.workflows)), index: len(n.workflows), started: time.Now(),
	}
	n.workflows = append(n.workflows, w)
	return w
}

// Workflows returns all workflows of a namespace, oldest first.
func (t *Temporal) Workflows(namespace string) []*Workflow {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.namespaceOf(namespace).workflows
}

func (t *Temporal) open(id Version) []*Workflow {
	return slices.DeleteFunc(slices.Clone(t.namespaceOf(id.Namespace).workflows), func(w *Workflow) bool {
		return w.Deployment != id.Deployment || w.RoutedTo() != id.Build || !w.Running() || w.AutoUpgrade
	})
}

func (t *Temporal) latest(namespace, workflowID string) *Workflow {
	return t.Run(namespace, &commonpb.WorkflowExecution{WorkflowId: workflowID})
}

// Run returns a workflow's latest run, unless the run ID is set. It returns nil if there is none.
func (t *Temporal) Run(namespace string, execution *commonpb.WorkflowExecution) *Workflow {
	for _, w := range slices.Backward(t.namespaceOf(namespace).workflows) {
		if w.ID == execution.GetWorkflowId() && w.runID == cmp.Or(execution.GetRunId(), w.runID) {
			return w
		}
	}
	return nil
}

var errNoWorkflow = status.Error(codes.NotFound, "workflow not found")

func (t *Temporal) StartWorkflowExecution(
	_ context.Context, r *api.StartWorkflowExecutionRequest,
) (*api.StartWorkflowExecutionResponse, error) {
	_, v := t.find(r.Namespace, r.VersioningOverride.GetPinned().GetVersion())
	last := t.latest(r.Namespace, r.WorkflowId)
	switch {
	case v == nil || !slices.Contains(v.queues, r.TaskQueue.Name):
		return nil, failedPrecondition("the pinned version is not present in task queue")
	case last != nil && (last.Running() ||
		last.Status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED &&
			r.WorkflowIdReusePolicy == enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY):
		return nil, status.Error(codes.AlreadyExists, "the workflow has been started already")
	}
	w := t.start(v.Version, r.WorkflowId, r.TaskQueue.Name)
	w.memo = r.Memo
	return &api.StartWorkflowExecutionResponse{RunId: w.runID}, nil
}

func (t *Temporal) TerminateWorkflowExecution(
	_ context.Context, r *api.TerminateWorkflowExecutionRequest,
) (*api.TerminateWorkflowExecutionResponse, error) {
	w := t.latest(r.Namespace, r.WorkflowExecution.WorkflowId)
	if w == nil || !w.Running() {
		return nil, errNoWorkflow
	}
	w.Status, w.reason, w.Closed = enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, r.Reason, time.Now()
	return &api.TerminateWorkflowExecutionResponse{}, nil
}

func text(value string) *commonpb.Payload {
	return &commonpb.Payload{Data: []byte(strconv.Quote(value))}
}

func (w *Workflow) info() *workflowpb.WorkflowExecutionInfo {
	return &workflowpb.WorkflowExecutionInfo{
		Execution: &commonpb.WorkflowExecution{WorkflowId: w.ID, RunId: w.runID}, FirstRunId: w.runID,
		Status: w.Status, StartTime: timestamp(w.started), TaskQueue: w.Queue, Memo: w.memo,
		CloseTime: timestamp(w.closeTime()), Type: &commonpb.WorkflowType{Name: w.workflowType()},
		SearchAttributes: w.searchAttributes(),
	}
}

func (t *Temporal) DescribeWorkflowExecution(
	_ context.Context, r *api.DescribeWorkflowExecutionRequest,
) (*api.DescribeWorkflowExecutionResponse, error) {
	w := t.Run(r.Namespace, r.Execution)
	if w == nil {
		return nil, errNoWorkflow
	}
	return w.describe(), nil
}

// GetWorkflowExecutionHistoryReverse returns at most two events.
func (t *Temporal) GetWorkflowExecutionHistoryReverse(
	_ context.Context, r *api.GetWorkflowExecutionHistoryReverseRequest,
) (*api.GetWorkflowExecutionHistoryReverseResponse, error) {
	w := t.Run(r.Namespace, r.Execution)
	if w == nil {
		return nil, errNoWorkflow
	}
	return &api.GetWorkflowExecutionHistoryReverseResponse{
		History: &historypb.History{Events: w.lastEvents()},
	}, nil
}

// matching returns the workflows that match a query, newest first.
func (t *Temporal) matching(namespace, query string) (found []*Workflow, grouped bool, err error) {
	matches, grouped, err := t.parse(query)
	if err != nil {
		return nil, false, err
	}
	for _, w := range slices.Backward(t.namespaceOf(namespace).workflows) {
		if matches(w) {
			found = append(found, w)
		}
	}
	return found, grouped, nil
}

func (t *Temporal) ListWorkflowExecutions(
	_ context.Context, r *api.ListWorkflowExecutionsRequest,
) (*api.ListWorkflowExecutionsResponse, error) {
	all, grouped, err := t.matching(r.Namespace, r.Query)
	if grouped {
		err = status.Error(codes.InvalidArgument, "invalid query: a list cannot be grouped")
	}
	// The token names the last run of the page, so a run that no longer matches does not shift the next page.
	if last, err := strconv.Atoi(string(r.NextPageToken)); err == nil {
		all = slices.DeleteFunc(all, func(w *Workflow) bool { return w.index >= last })
	}
	found, token := page(all, r.PageSize, nil)
	if token != nil {
		token = []byte(strconv.Itoa(found[len(found)-1].index))
	}
	reply := &api.ListWorkflowExecutionsResponse{NextPageToken: token}
	for _, w := range found {
		reply.Executions = append(reply.Executions, w.info())
	}
	return reply, err
}

func (t *Temporal) CountWorkflowExecutions(
	_ context.Context, r *api.CountWorkflowExecutionsRequest,
) (*api.CountWorkflowExecutionsResponse, error) {
	found, grouped, err := t.matching(r.Namespace, r.Query)
	reply := &api.CountWorkflowExecutionsResponse{Count: int64(len(found))}
	byStatus := map[enumspb.WorkflowExecutionStatus]int64{}
	for _, w := range found {
		byStatus[w.Status]++
	}
	for state, count := range byStatus {
		if grouped {
			reply.Groups = append(reply.Groups, &api.CountWorkflowExecutionsResponse_AggregationGroup{
				GroupValues: []*commonpb.Payload{text(state.String())}, Count: count,
			})
		}
	}
	return reply, err
}
