package temporal

import (
	"context"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/state"
)

// VersionAttribute is the search attribute that holds a workflow's version.
const VersionAttribute = "TemporalWorkerDeploymentVersion"

// ListWorkflows returns the first page of a visibility query.
func (d Deployment) ListWorkflows(
	ctx context.Context, query string, size int32,
) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	return d.Client.service().ListWorkflowExecutions(d.scoped(ctx), &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: d.Namespace, PageSize: size, Query: query,
	})
}

// CountWorkflows counts the workflows that match a visibility query.
func (d Deployment) CountWorkflows(
	ctx context.Context, query string,
) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	return d.Client.service().CountWorkflowExecutions(d.scoped(ctx), &workflowservice.CountWorkflowExecutionsRequest{
		Namespace: d.Namespace, Query: query,
	})
}

// VersionName is a version's value in VersionAttribute.
func (d Deployment) VersionName(build state.BuildID) string { return d.Name + ":" + string(build) }

func versionOf(workflow *workflowpb.WorkflowExecutionInfo) string {
	return PayloadText(workflow.GetSearchAttributes().GetIndexedFields()[VersionAttribute])
}

// isOpen also matches Paused workflows. Naming that status would be an error on a server that does not have it.
const isOpen = "ExecutionStatus NOT IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"

func openAndPinnedTo(versions ...string) string {
	return isOpen + " AND TemporalWorkflowVersioningBehavior = 'Pinned' AND " + VersionAttribute + " IN " +
		QuoteAll(versions)
}

var queryEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Quote makes text a string literal of the query language.
func Quote(text string) string { return "'" + queryEscapes.Replace(text) + "'" }

// QuoteAll makes texts a list for the operator IN.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// QuoteTime makes a time a literal of the query language.
func QuoteTime(t time.Time) string { return Quote(t.UTC().Format(time.RFC3339Nano)) }

// DescribeWorkflow returns nil for a workflow that no longer exists.
func (d Deployment) DescribeWorkflow(
	ctx context.Context, execution *commonpb.WorkflowExecution,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	reply, err := d.Client.service().DescribeWorkflowExecution(d.scoped(ctx),
		&workflowservice.DescribeWorkflowExecutionRequest{Namespace: d.Namespace, Execution: execution})
	if isNotFound(err) {
		return nil, nil
	}
	return reply, err
}
