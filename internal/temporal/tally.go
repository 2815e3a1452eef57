package temporal

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/rollout"
)

const (
	attributeProblems = "TemporalReportedProblems"
	stuck             = "ExecutionStatus = 'Running' AND " + attributeProblems + " IS NOT NULL"
	// One retry of a first task may be a worker that was stopped. A third attempt is a bad workflow.
	stuckAttempt = 3
	// stuckAge is when a first task that always fails has reached that: an SDK reports the first failure,
	// and lets later attempts run into their timeout of 10 s.
	stuckAge   = 12 * time.Second
	sampleSize = 16
)

// TallyQuery asks how the workflows of one step have done.
type TallyQuery struct {
	rollout.Window
	// Current is empty for unversioned workers.
	Target, Current rollout.BuildID
	// Queues are those of the target's workflow queues that can be searched for.
	Queues []string
	Policy analysis.Policy
}

// tallying is one tally in the making. It stops calling at the first error.
type tallying struct {
	Deployment
	TallyQuery
	tally rollout.Measurement
	err   error
	// stuckOnTarget counts those that Temporal reports as stuck.
	stuckOnTarget int64
	// noProblems is set once the server has refused attributeProblems, which came with 1.30.
	noProblems bool
}

// Measurement takes three visibility queries, and up to four more while workflows are open.
func (d Deployment) Tally(ctx context.Context, query TallyQuery) rollout.Reading[rollout.Measurement] {
	t := &tallying{Deployment: d, TallyQuery: query, tally: rollout.Measurement{Window: query.Window}}
	began := time.Now()
	// The target is counted first. If both begin to fail meanwhile, it then looks the better.
	t.tally.Counts = analysis.Step{Share: float64(query.Share / rollout.All), Target: t.countOn(ctx, query.Target), Current: t.countOn(ctx, query.Current)}
	if len(query.Queues) > 0 {
		t.addUnattributed(ctx)
	}
	if t.err != nil {
		return rollout.Failed[rollout.Measurement](d.Client.classify(t.err))
	}
	if query.Policy.Judge(t.tally.Counts) != analysis.Nothing {
		// A verdict does without examples that cannot be had.
		isBad := "ExecutionStatus = 'Failed' OR ExecutionStatus = 'TimedOut'"
		if t.stuckOnTarget > 0 {
			isBad += " OR (" + stuck + ")"
		}
		bad, _ := d.ListWorkflows(ctx, t.on(query.Target)+" AND ("+isBad+")", 3)
		for _, workflow := range bad.GetExecutions() {
			t.tally.Examples = append(t.tally.Examples, workflow.GetExecution().GetWorkflowId())
		}
	}
	return rollout.Found(t.tally, began)
}

// on selects the window's workflows of a version; for none, those on our queues that have no version.
func (t *tallying) on(build rollout.BuildID) string {
	query := VersionAttribute + " = " + Quote(t.VersionName(build))
	if build == "" {
		query = VersionAttribute + " IS NULL AND TaskQueue IN " + QuoteAll(t.Queues)
	}
	query += " AND StartTime >= " + QuoteTime(t.Since.Time)
	if !t.Until.IsZero() {
		query += " AND StartTime < " + QuoteTime(t.Until)
	}
	if !t.Until.IsZero() && build != "" {
		// The others move when the ramp grows, but only those that still run, which are no fair sample.
		query += " AND TemporalWorkflowVersioningBehavior = 'Pinned'"
	}
	if len(t.Policy.IgnoredTypes) > 0 {
		query += " AND WorkflowType NOT IN " + QuoteAll(t.Policy.IgnoredTypes)
	}
	return query
}

func (t *tallying) counted(ctx context.Context, query string) (reply *workflowservice.CountWorkflowExecutionsResponse) {
	if t.err == nil {
		reply, t.err = t.CountWorkflows(ctx, query)
	}
	return reply
}

func (t *tallying) listed(ctx context.Context, query string) []*workflowpb.WorkflowExecutionInfo {
	var reply *workflowservice.ListWorkflowExecutionsResponse
	if t.err == nil {
		reply, t.err = t.ListWorkflows(ctx, query, pinnedPageSize)
	}
	return reply.GetExecutions()
}

func (t *tallying) countOn(ctx context.Context, build rollout.BuildID) (counts analysis.Counts) {
	if build == "" && len(t.Queues) == 0 {
		return counts
	}
	var running int64
	for _, group := range t.counted(ctx, t.on(build)+" GROUP BY ExecutionStatus").GetGroups() {
		counts.Started += group.GetCount()
		for _, value := range group.GetGroupValues() {
			switch status, _ := enumspb.WorkflowExecutionStatusFromString(PayloadText(value)); status { // One that is unknown is not bad.
			case enumspb.WORKFLOW_EXECUTION_STATUS_FAILED, enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
				counts.Bad += group.GetCount()
			case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
				running = group.GetCount()
			default:
			}
		}
	}
	if running > 0 {
		t.tally.Open = true
		counts.Bad += min(running, t.countStuck(ctx, build))
	}
	return counts
}

// countStuck is zero on a server that cannot tell.
func (t *tallying) countStuck(ctx context.Context, build rollout.BuildID) int64 {
	if t.noProblems {
		return 0
	}
	count := t.counted(ctx, t.on(build)+" AND "+stuck).GetCount()
	if status.Code(t.err) == codes.InvalidArgument && strings.Contains(t.err.Error(), attributeProblems) {
		t.err, t.noProblems = nil, true
	}
	if build == t.Target {
		t.stuckOnTarget = count
	}
	return count
}

// unattributed lists the workflows that have no version, oldest first, and counts those from before ripe that
// did not fit into the list.
func (t *tallying) unattributed(ctx context.Context, ripe time.Time) (candidates []*workflowpb.WorkflowExecutionInfo, unlisted int64) {
	query := t.on("") + " AND (ExecutionStatus = 'Running' OR ExecutionStatus = 'TimedOut')"
	if t.Current == "" {
		// All of the unversioned workers' have no version either, and would fill the sample.
		if t.noProblems || !t.tally.Open {
			return nil, 0
		}
		query = t.on("") + " AND " + stuck
	}
	query += " AND ExecutionTime <= " + QuoteTime(time.Now()) // One that is to start later would only fill the sample.
	candidates = t.listed(ctx, query)
	if len(candidates) == pinnedPageSize {
		// Those were the newest, which have not had the time to be stuck.
		query += " AND StartTime < " + QuoteTime(ripe)
		if older := t.listed(ctx, query); len(older) > 0 {
			candidates, unlisted = older, max(0, t.counted(ctx, query).GetCount()-int64(len(older)))
		}
	}
	slices.SortFunc(candidates, func(a, b *workflowpb.WorkflowExecutionInfo) int {
		return TimeOf(a.GetStartTime()).Compare(TimeOf(b.GetStartTime()))
	})
	return candidates, unlisted
}

// addUnattributed counts the workflows whose first task has never succeeded. Visibility gives them no
// version, so each must be asked where that task runs.
func (t *tallying) addUnattributed(ctx context.Context) {
	ripe := time.Now().Add(-stuckAge)
	candidates, unlisted := t.unattributed(ctx, ripe)
	sample, currentRetries := analysis.Sample{Rest: unlisted}, false
	for _, workflow := range candidates {
		started := TimeOf(workflow.GetStartTime())
		t.tally.Open = t.tally.Open || workflow.GetCloseTime() == nil
		switch {
		case sample.Size == sampleSize && started.Before(ripe):
			sample.Rest++
		case sample.Size < sampleSize && time.Since(started) > time.Second: // A younger one is on its way.
			sample.Size++
			build, retried, bad := t.firstTask(ctx, workflow)
			if build == t.Target && retried {
				t.tally.Retried = cmp.Or(t.tally.Retried, started)
			}
			currentRetries = currentRetries || build == t.Current && retried
			if build == t.Target && bad {
				sample.Target, t.tally.Examples = sample.Target+1, append(t.tally.Examples, workflow.GetExecution().GetWorkflowId())
			} else if build == t.Current && build != "" && bad {
				sample.Current++
			}
		}
	}
	if currentRetries {
		t.tally.Retried = time.Time{}
	}
	counts := t.tally.Counts.Add(sample)
	if t.Current == "" {
		// Having no version, the target's stuck workflows were counted as those of unversioned workers.
		moved := min(counts.Target.Bad-t.tally.Counts.Target.Bad, counts.Current.Bad)
		counts.Current.Started, counts.Current.Bad = counts.Current.Started-moved, counts.Current.Bad-moved
	}
	t.tally.Counts, t.tally.Estimated = counts, sample.Rest > 0 && sample.Target > 0
}

// firstTask says on which of our versions a workflow's first task was last tried, and how that went.
func (t *tallying) firstTask(ctx context.Context, workflow *workflowpb.WorkflowExecutionInfo) (build rollout.BuildID, retried, bad bool) {
	if t.err != nil {
		return "", false, false
	}
	reply, err := t.Client.service().DescribeWorkflowExecution(t.scoped(ctx),
		&workflowservice.DescribeWorkflowExecutionRequest{Namespace: t.Namespace, Execution: workflow.GetExecution()})
	if !isNotFound(err) {
		t.err = err
	}
	info, attempt := reply.GetWorkflowExecutionInfo(), reply.GetPendingWorkflowTask().GetAttempt()
	if version := info.GetVersioningInfo().GetVersionTransition().GetDeploymentVersion(); version.GetDeploymentName() == t.Name {
		build = rollout.BuildID(version.GetBuildId())
	}
	return build, attempt > 1, attempt >= stuckAttempt || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT
}
