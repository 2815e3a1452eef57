package workflows

import (
	"cmp"
	"context"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Visibility gives a workflow a version only after its first workflow task has succeeded. So a release that fails every
// first task has no workflows to count. To find them, we describe a sample of the workflows that have no version.

const (
	// One retry of a first task may come from a worker that was stopped. A third attempt means a bad workflow.
	stuckAttempt = 3
	// stuckAge is when a first task that always fails has reached stuckAttempt. An SDK reports the first failure at once,
	// and lets later attempts run into their timeout of 10 s.
	stuckAge   = 12 * time.Second
	sampleSize = 16
	pageSize   = 200
)

type workflowInfo = workflowpb.WorkflowExecutionInfo

func (m *measuring) list(ctx context.Context, query string) []*workflowInfo {
	var reply *workflowservice.ListWorkflowExecutionsResponse
	if m.err == nil {
		reply, m.err = m.deployment.ListWorkflows(ctx, query, pageSize)
	}
	return reply.GetExecutions()
}

// listUnattributed lists the workflows without a version, oldest first. unlisted counts those that started before
// oldEnough, and did not fit into the list.
func (m *measuring) listUnattributed(
	ctx context.Context, oldEnough time.Time,
) (listed []*workflowInfo, unlisted int64) {
	query := m.selectOn("") + " AND (ExecutionStatus = 'Running' OR ExecutionStatus = 'TimedOut')"
	if m.query.Current == "" {
		// The workflows of unversioned workers have no version either, and would fill the sample.
		if m.noProblemsAttribute || !m.result.Open {
			return nil, 0
		}
		query = m.selectOn("") + " AND " + isStuck
	}
	query += " AND ExecutionTime <= " + temporal.QuoteTime(time.Now()) // This leaves out workflows with a start delay.
	listed = m.list(ctx, query)
	if len(listed) == pageSize {
		// A full page has only the newest workflows, which are too young to be stuck.
		query += " AND StartTime < " + temporal.QuoteTime(oldEnough)
		if older := m.list(ctx, query); len(older) > 0 {
			listed, unlisted = older, max(0, m.count(ctx, query).GetCount()-int64(len(older)))
		}
	}
	slices.SortFunc(listed, func(a, b *workflowInfo) int {
		return temporal.TimeOf(a.GetStartTime()).Compare(temporal.TimeOf(b.GetStartTime()))
	})
	return listed, unlisted
}

// addUnattributed adds the workflows that are stuck on their first task to the counts.
func (m *measuring) addUnattributed(ctx context.Context) {
	target, current, result := m.query.Target, m.query.Current, &m.result
	oldEnough := time.Now().Add(-stuckAge)
	listed, unlisted := m.listUnattributed(ctx, oldEnough)
	sample, currentRetries := analysis.Sample{Rest: unlisted}, false
	for _, workflow := range listed {
		started := temporal.TimeOf(workflow.GetStartTime())
		result.Open = result.Open || workflow.GetCloseTime() == nil
		switch {
		case sample.Size == sampleSize && started.Before(oldEnough):
			sample.Rest++
		case sample.Size < sampleSize && time.Since(started) > time.Second: // A younger one may not have been tried yet.
			sample.Size++
			build, retried, bad := m.describeFirstTask(ctx, workflow)
			if build == target && retried {
				result.RetryingSince = cmp.Or(result.RetryingSince, started)
			}
			currentRetries = currentRetries || build == current && retried
			if build == target && bad {
				sample.Target++
				result.Examples = append(result.Examples, workflow.GetExecution().GetWorkflowId())
			} else if build == current && build != "" && bad {
				sample.Current++
			}
		}
	}
	if currentRetries {
		result.RetryingSince = time.Time{}
	}
	counts := result.Counts.Add(sample)
	if current == "" {
		// The target's stuck workflows have no version, so they were also counted for the unversioned workers.
		twice := min(counts.Target.Bad-result.Counts.Target.Bad, counts.Current.Bad)
		counts.Current.Started, counts.Current.Bad = counts.Current.Started-twice, counts.Current.Bad-twice
	}
	result.Counts, result.Estimated = counts, sample.Rest > 0 && sample.Target > 0
}

// describeFirstTask returns on which of our versions a workflow's first task was last tried, and with what result.
func (m *measuring) describeFirstTask(ctx context.Context, w *workflowInfo) (build state.BuildID, retried, bad bool) {
	if m.err != nil {
		return "", false, false
	}
	var reply *workflowservice.DescribeWorkflowExecutionResponse
	reply, m.err = m.deployment.DescribeWorkflow(ctx, w.GetExecution())
	info, attempt := reply.GetWorkflowExecutionInfo(), reply.GetPendingWorkflowTask().GetAttempt()
	version := info.GetVersioningInfo().GetVersionTransition().GetDeploymentVersion()
	if version.GetDeploymentName() == m.deployment.Name {
		build = state.BuildID(version.GetBuildId())
	}
	return build, attempt > 1, attempt >= stuckAttempt || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT
}
