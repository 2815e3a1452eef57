package signals

import (
	"context"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Conditions of visibility queries.
const (
	IsRunning     = "ExecutionStatus = 'Running'"
	IsAutoUpgrade = "TemporalWorkflowVersioningBehavior = 'AutoUpgrade'"
	IsFailed      = "(ExecutionStatus = 'Failed' OR ExecutionStatus = 'TimedOut')"
	// IsStuck matches nothing on a server before 1.30, which does not have the attribute.
	IsStuck = IsRunning + " AND " + problemsAttribute + " IS NOT NULL"

	// problemsAttribute is set on a workflow whose workflow task has failed five times in a row.
	problemsAttribute = "TemporalReportedProblems"
)

// Workflow is one run, as the visibility store lists it.
type Workflow = workflowpb.WorkflowExecutionInfo

// StartOf returns when a run started.
func StartOf(w *Workflow) time.Time { return temporal.TimeOf(w.GetStartTime()) }

// Reader makes the reads of one measurement. After the first error it makes no more calls, and its methods return zero
// values. So a provider has no errors to handle.
type Reader struct {
	analysis.Query
	Deployment temporal.Deployment

	err *state.Error
	// noProblemsAttribute is set once the server has rejected problemsAttribute.
	noProblemsAttribute bool
}

// Failed reports whether a read has failed. A provider must not remember the results of that read, or of later ones.
func (r *Reader) Failed() bool { return r.err != nil }

// On returns the query for a version's workflows, without gates and ignored types. For the empty build, it selects the
// workflows on our queues that have no version.
func (r *Reader) On(build state.BuildID) string {
	query := temporal.VersionAttribute + " = " + temporal.Quote(r.Deployment.VersionName(build))
	if build == "" {
		query = temporal.VersionAttribute + " IS NULL AND TaskQueue IN " + temporal.QuoteAll(r.Queues)
	}
	return query + r.withoutIgnored()
}

// OnEither is On for the workflows of both versions. Current must not be empty.
func (r *Reader) OnEither() string {
	names := []string{r.Deployment.VersionName(r.Current), r.Deployment.VersionName(r.Target)}
	return temporal.VersionAttribute + " IN " + temporal.QuoteAll(names) + r.withoutIgnored()
}

func (r *Reader) withoutIgnored() (conditions string) {
	if len(r.Policy.IgnoredTypes) > 0 {
		conditions = " AND WorkflowType NOT IN " + temporal.QuoteAll(r.Policy.IgnoredTypes)
	}
	if len(r.Gates) > 0 {
		conditions += " AND WorkflowId NOT IN " + temporal.QuoteAll(r.Gates)
	}
	return conditions
}

// StartedOn is On for the workflows that started in the window. After the promotion, the previous version has none. For
// that version it selects those of an equally long time before the window.
func (r *Reader) StartedOn(build state.BuildID) string {
	since, until := r.Since.Time, r.Until
	if r.Promoted && build == r.Current {
		since, until = since.Add(-max(r.Policy.AfterPromotion, shortestBaseline)), since
	}
	query := r.On(build) + " AND StartTime >= " + temporal.QuoteTime(since)
	if !until.IsZero() {
		query += " AND StartTime < " + temporal.QuoteTime(until)
	}
	if r.Ended() && build != "" {
		// Auto-upgrade workflows move to the target when the ramp grows. Only open ones move, which is no fair sample.
		query += " AND TemporalWorkflowVersioningBehavior = 'Pinned'"
	}
	return query
}

// shortestBaseline is how far back the previous version's results go, at least.
const shortestBaseline = 10 * time.Minute

// search makes one visibility query, unless it would fail.
func (r *Reader) search(query string, call func() error) {
	asksForProblems := strings.Contains(query, IsStuck)
	if r.err != nil || asksForProblems && r.noProblemsAttribute {
		return
	}
	err := call()
	if asksForProblems && status.Code(err) == codes.InvalidArgument && strings.Contains(err.Error(), problemsAttribute) {
		r.noProblemsAttribute = true
	} else {
		r.note(err)
	}
}

func (r *Reader) note(err error) {
	if err != nil {
		r.err = r.Deployment.Client.Classify(err)
	}
}

// List returns the first page of a query. Temporal lists open workflows first, and the newest of them first.
func (r *Reader) List(ctx context.Context, query string, size int32) []*Workflow {
	var reply *workflowservice.ListWorkflowExecutionsResponse
	r.search(query, func() (err error) { reply, err = r.Deployment.ListWorkflows(ctx, query, size); return err })
	return reply.GetExecutions()
}

func (r *Reader) count(ctx context.Context, query string) (reply *workflowservice.CountWorkflowExecutionsResponse) {
	r.search(query, func() (err error) { reply, err = r.Deployment.CountWorkflows(ctx, query); return err })
	return reply
}

// Count counts the workflows that match a query.
func (r *Reader) Count(ctx context.Context, query string) int64 {
	return r.count(ctx, query).GetCount()
}

// CountResults counts the workflows that match a query. Those that failed or timed out are bad.
func (r *Reader) CountResults(ctx context.Context, query string) (counts analysis.Counts, running int64) {
	for _, group := range r.count(ctx, query+" GROUP BY ExecutionStatus").GetGroups() {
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
	return counts, running
}

// Heartbeats returns the last heartbeat of each of the deployment's workers. kept is false if the server keeps none, or
// does not let us read them.
func (r *Reader) Heartbeats(ctx context.Context) (beats []state.Heartbeat, kept bool) {
	if r.err != nil {
		return nil, false
	}
	reading := r.Deployment.Heartbeats(ctx)
	r.err = reading.Err
	return reading.Value, reading.Present()
}
