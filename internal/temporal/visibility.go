package temporal

import (
	"context"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

const attributeVersion = "TemporalWorkerDeploymentVersion"

func (d Deployment) list(ctx context.Context, query string, size int32) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	return d.Client.service().ListWorkflowExecutions(d.scoped(ctx), &workflowservice.ListWorkflowExecutionsRequest{Namespace: d.Namespace, PageSize: size, Query: query})
}

func (d Deployment) count(ctx context.Context, query string) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	return d.Client.service().CountWorkflowExecutions(d.scoped(ctx), &workflowservice.CountWorkflowExecutionsRequest{Namespace: d.Namespace, Query: query})
}

// versionName is how visibility spells a version.
func (d Deployment) versionName(build rollout.BuildID) string { return d.Name + ":" + string(build) }

func versionOf(workflow *workflowpb.WorkflowExecutionInfo) string {
	return textOf(workflow.GetSearchAttributes().GetIndexedFields()[attributeVersion])
}

// isOpen also finds workflows that are Paused. Naming that status would be an error on a server that lacks it.
const isOpen = "ExecutionStatus NOT IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"

func openAndPinnedTo(versions ...string) string {
	return isOpen + " AND TemporalWorkflowVersioningBehavior = 'Pinned' AND " + attributeVersion + " IN " + quoteAll(versions)
}

var queryEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// quote makes text a string literal of the query language.
func quote(text string) string { return "'" + queryEscapes.Replace(text) + "'" }

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

func quoteTime(t time.Time) string { return quote(t.UTC().Format(time.RFC3339Nano)) }
