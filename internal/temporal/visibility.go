package temporal

import (
	"context"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

const VersionAttribute = "TemporalWorkerDeploymentVersion"

func (d Deployment) ListWorkflows(ctx context.Context, query string, size int32) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	return d.Client.service().ListWorkflowExecutions(d.scoped(ctx), &workflowservice.ListWorkflowExecutionsRequest{Namespace: d.Namespace, PageSize: size, Query: query})
}

func (d Deployment) CountWorkflows(ctx context.Context, query string) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	return d.Client.service().CountWorkflowExecutions(d.scoped(ctx), &workflowservice.CountWorkflowExecutionsRequest{Namespace: d.Namespace, Query: query})
}

// VersionName is how visibility spells a version.
func (d Deployment) VersionName(build rollout.BuildID) string { return d.Name + ":" + string(build) }

func versionOf(workflow *workflowpb.WorkflowExecutionInfo) string {
	return PayloadText(workflow.GetSearchAttributes().GetIndexedFields()[VersionAttribute])
}

// isOpen also finds workflows that are Paused. Naming that status would be an error on a server that lacks it.
const isOpen = "ExecutionStatus NOT IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"

func openAndPinnedTo(versions ...string) string {
	return isOpen + " AND TemporalWorkflowVersioningBehavior = 'Pinned' AND " + VersionAttribute + " IN " + QuoteAll(versions)
}

var queryEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Quote makes text a string literal of the query language.
func Quote(text string) string { return "'" + queryEscapes.Replace(text) + "'" }

func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

func QuoteTime(t time.Time) string { return Quote(t.UTC().Format(time.RFC3339Nano)) }
