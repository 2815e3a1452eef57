// Package workflows is the analysis signal that counts the workflows which failed, timed out or got stuck. It needs
// only Temporal's visibility store.
package workflows

import (
	"context"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

const (
	// problemsAttribute is set on a workflow whose workflow task keeps failing. Temporal has it from 1.30 on.
	problemsAttribute = "TemporalReportedProblems"
	isStuck           = "ExecutionStatus = 'Running' AND " + problemsAttribute + " IS NOT NULL"
	maxExamples       = 3
)

// Provider measures the versions of one worker deployment.
type Provider struct{ Deployment temporal.Deployment }

// measuring is one measurement in progress. After the first error, it makes no more calls.
type measuring struct {
	deployment temporal.Deployment
	query      analysis.Query
	result     analysis.Measurement
	err        error
	// stuckOnTarget counts the target's workflows that Temporal reports as stuck.
	stuckOnTarget int64
	// noProblemsAttribute is set once the server has rejected problemsAttribute.
	noProblemsAttribute bool
}

// Measure makes three visibility queries, and up to four more while workflows are open.
func (p Provider) Measure(ctx context.Context, query analysis.Query) (analysis.Measurement, *state.Error) {
	m := &measuring{deployment: p.Deployment, query: query}
	m.result.BadMeans = "workflows failed, timed out or got stuck"
	// The target is counted first. If both versions begin to fail between the two counts, the target looks better.
	target, current := m.countOn(ctx, query.Target), m.countOn(ctx, query.Current)
	m.result.Counts = analysis.Comparison{Share: query.Share.Fraction(), Target: target, Current: current}
	if len(query.Queues) > 0 {
		m.addUnattributed(ctx)
	}
	if m.err != nil {
		return analysis.Measurement{}, p.Deployment.Client.Classify(m.err)
	}
	if query.Policy.Judge(m.result.Counts) != analysis.Nothing {
		m.addExamples(ctx)
	}
	return m.result, nil
}

// addExamples ignores errors, because a verdict does not need examples.
func (m *measuring) addExamples(ctx context.Context) {
	isBad := "ExecutionStatus = 'Failed' OR ExecutionStatus = 'TimedOut'"
	if m.stuckOnTarget > 0 {
		isBad += " OR (" + isStuck + ")"
	}
	bad, _ := m.deployment.ListWorkflows(ctx, m.selectOn(m.query.Target)+" AND ("+isBad+")", maxExamples)
	for _, workflow := range bad.GetExecutions() {
		m.result.Examples = append(m.result.Examples, workflow.GetExecution().GetWorkflowId())
	}
}

// selectOn returns the query for a version's workflows that started in the window. For the empty build, it selects the
// workflows on our queues that have no version.
func (m *measuring) selectOn(build state.BuildID) string {
	q := m.query
	query := temporal.VersionAttribute + " = " + temporal.Quote(m.deployment.VersionName(build))
	if build == "" {
		query = temporal.VersionAttribute + " IS NULL AND TaskQueue IN " + temporal.QuoteAll(q.Queues)
	}
	query += " AND StartTime >= " + temporal.QuoteTime(q.Since.Time)
	if !q.Until.IsZero() {
		query += " AND StartTime < " + temporal.QuoteTime(q.Until)
	}
	if !q.Until.IsZero() && build != "" {
		// Auto-upgrade workflows move to the target when the ramp grows. Only open ones move, which is no fair sample.
		query += " AND TemporalWorkflowVersioningBehavior = 'Pinned'"
	}
	if len(q.Policy.IgnoredTypes) > 0 {
		query += " AND WorkflowType NOT IN " + temporal.QuoteAll(q.Policy.IgnoredTypes)
	}
	return query
}

func (m *measuring) count(ctx context.Context, query string) (reply *workflowservice.CountWorkflowExecutionsResponse) {
	if m.err == nil {
		reply, m.err = m.deployment.CountWorkflows(ctx, query)
	}
	return reply
}

func (m *measuring) countOn(ctx context.Context, build state.BuildID) (counts analysis.Counts) {
	if build == "" && len(m.query.Queues) == 0 {
		return counts
	}
	var running int64
	for _, group := range m.count(ctx, m.selectOn(build)+" GROUP BY ExecutionStatus").GetGroups() {
		counts.Started += group.GetCount()
		for _, value := range group.GetGroupValues() {
			switch status, _ := enumspb.WorkflowExecutionStatusFromString(temporal.PayloadText(value)); status {
			case enumspb.WORKFLOW_EXECUTION_STATUS_FAILED, enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
				counts.Bad += group.GetCount()
			case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
				running = group.GetCount()
			default: // No other status is bad, and neither is one that we do not know.
			}
		}
	}
	if running > 0 {
		m.result.Open = true
		counts.Bad += min(running, m.countStuck(ctx, build))
	}
	return counts
}

// countStuck returns zero on a server without problemsAttribute.
func (m *measuring) countStuck(ctx context.Context, build state.BuildID) int64 {
	if m.noProblemsAttribute {
		return 0
	}
	count := m.count(ctx, m.selectOn(build)+" AND "+isStuck).GetCount()
	if status.Code(m.err) == codes.InvalidArgument && strings.Contains(m.err.Error(), problemsAttribute) {
		m.err, m.noProblemsAttribute = nil, true
	}
	if build == m.query.Target {
		m.stuckOnTarget = count
	}
	return count
}
