package temporal

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	// isStuck matches workflows whose workflow task keeps failing. Temporal has the attribute from 1.30 on.
	isStuck = "ExecutionStatus = 'Running' AND TemporalReportedProblems IS NOT NULL"
	// runsPageSize is small, because each entry has the workflow's memo and search attributes.
	runsPageSize = 200
	// maxStuckPages limits the cost of one search. Each page leaves out what has filled the pages before it.
	maxStuckPages = 3
)

// Run is a run of a workflow, as visibility lists it.
type Run struct {
	state.Execution
	Type, Queue string
	Started     time.Time
	// Version is the value of VersionAttribute: the version that last completed a task. Only a run that is Pinned is sure
	// to get its next task there too.
	Version string
	Pinned  bool
}

// Proto names the run in a call.
func (r Run) Proto() *commonpb.WorkflowExecution { return protoOf(r.Execution) }

func runOf(w *workflowpb.WorkflowExecutionInfo) Run {
	return Run{
		Execution: state.Execution{WorkflowID: w.GetExecution().GetWorkflowId(), RunID: w.GetExecution().GetRunId()},
		Type:      w.GetType().GetName(), Queue: w.GetTaskQueue(), Version: versionOf(w),
		Started: TimeOf(w.GetStartTime()),
		Pinned:  PayloadText(w.GetSearchAttributes().GetIndexedFields()["TemporalWorkflowVersioningBehavior"]) == "Pinned",
	}
}

// listRuns returns the newest runs that match a query. full is set if there may be more.
func (d Deployment) listRuns(ctx context.Context, query string) (runs []Run, full bool, failure *state.Error) {
	reply, err := d.ListWorkflows(ctx, query, runsPageSize)
	for _, w := range reply.GetExecutions() {
		runs = append(runs, runOf(w))
	}
	return runs, len(runs) >= runsPageSize, d.errorOf(err)
}

// IsGate reports whether a workflow is one of this deployment's gates. Only the code for gates may quote their errors,
// because it removes the values of a Secret from them.
func (d Deployment) IsGate(workflowID string) bool {
	return strings.HasPrefix(workload.WithoutStep(workflowID), "test-"+d.Name+":")
}

// StuckRuns are the stuck workflows on some queues.
type StuckRuns struct {
	Runs []Run
	// Unlisted counts the runs that did not fit into Runs, by their Version.
	Unlisted map[string]int64
	// Truncated is set if there may be runs that are neither listed nor counted.
	Truncated bool
}

// stuckList is the stuck workflows of a Temporal namespace.
type stuckList struct {
	byQueue map[string][]Run
	// crowded are the queues that were on a full page, and so may have more stuck workflows than were listed. If the last
	// page was full too, that is true of all queues.
	crowded    map[string]bool
	allCrowded bool
}

// listStuck usually makes one query. After a full page it asks again without that page's queues, so one tenant's
// workflows cannot hide another's.
func (d Deployment) listStuck(ctx context.Context) (stuckList, *state.Error) {
	list, query := stuckList{byQueue: map[string][]Run{}, crowded: map[string]bool{}}, isStuck
	for range maxStuckPages {
		runs, full, err := d.listRuns(ctx, query)
		if err != nil || !full {
			for _, run := range runs {
				list.byQueue[run.Queue] = append(list.byQueue[run.Queue], run)
			}
			return list, err
		}
		before := len(list.crowded)
		for _, run := range runs {
			if state.SearchableEverywhere(run.Queue) {
				list.crowded[run.Queue] = true
			}
		}
		if len(list.crowded) == before {
			break
		}
		query = isStuck + " AND TaskQueue NOT IN " + QuoteAll(slices.Sorted(maps.Keys(list.crowded)))
	}
	return stuckList{allCrowded: true}, nil
}

// StuckOn searches for the stuck workflows on some queues. After a full page it counts the commonest version there, and
// asks again without it. So one version's workflows cannot hide another's.
func (d Deployment) StuckOn(ctx context.Context, queues []string) (StuckRuns, *state.Error) {
	found, query := StuckRuns{Unlisted: map[string]int64{}}, isStuck+" AND "+onQueues(queues)
	for page := 1; ; page++ {
		runs, full, err := d.listRuns(ctx, query)
		version := commonestVersion(runs)
		if err != nil || !full || page == maxStuckPages || !state.Searchable(version) {
			found.Runs, found.Truncated = append(found.Runs, runs...), full
			return found, err
		}
		is, isNot := VersionAttribute+" IS NULL", VersionAttribute+" IS NOT NULL"
		if version != "" {
			is, isNot = VersionAttribute+" = "+Quote(version), "("+is+" OR "+VersionAttribute+" != "+Quote(version)+")"
		}
		count, countErr := d.CountWorkflows(ctx, query+" AND "+is)
		if countErr != nil {
			return found, d.errorOf(countErr)
		}
		runs = slices.DeleteFunc(runs, func(run Run) bool { return run.Version != version })
		found.Runs, found.Unlisted[version] = append(found.Runs, runs...), max(0, count.GetCount()-int64(len(runs)))
		query += " AND " + isNot
	}
}

func commonestVersion(runs []Run) (commonest string) {
	counts := map[string]int{}
	for _, run := range runs {
		if counts[run.Version]++; counts[run.Version] > counts[commonest] {
			commonest = run.Version
		}
	}
	return commonest
}

// onQueues needs at least one queue, and all must be searchable.
func onQueues(queues []string) string { return "TaskQueue IN " + QuoteAll(queues) }
