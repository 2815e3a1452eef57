package temporal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// Runs reads the open workflows that are pinned to the versions of one object. It leaves out gates.
type Runs struct {
	Deployment
	Spec *state.Spec
}

func (r Runs) query(selection state.Selection) string {
	query := openAndPinnedTo(r.VersionName(selection.From))
	if len(selection.Types) > 0 {
		query += " AND WorkflowType IN " + QuoteAll(selection.Types)
	}
	if len(selection.WorkflowIDs) > 0 {
		query += " AND WorkflowId IN " + QuoteAll(selection.WorkflowIDs)
	}
	return query
}

// page returns the runs that follow a cursor, and how many gates it has left out.
func (r Runs) page(
	ctx context.Context, query string, build state.BuildID, cursor *state.Cursor,
) (runs []Run, gates int, failure *state.Error) {
	reply, err := r.Client.service().ListWorkflowExecutions(r.scoped(ctx), &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: r.Namespace, Query: query, PageSize: runsPageSize, NextPageToken: cursor.NextPage,
	})
	if err != nil {
		return nil, 0, r.errorOf(err)
	}
	// Elasticsearch gives a token after a short page too.
	cursor.NextPage = reply.GetNextPageToken()
	cursor.AtEnd = len(cursor.NextPage) == 0 || len(reply.GetExecutions()) < runsPageSize
	for _, w := range reply.GetExecutions() {
		if run := runOf(w); workload.WithoutStep(run.WorkflowID) == r.Spec.Worker.GateID(build, run.Queue) {
			gates++
		} else {
			runs = append(runs, run)
		}
	}
	return runs, gates, nil
}

// List returns the next page of a selection, and advances the cursor. It does not apply Selection.Stuck.
func (r Runs) List(ctx context.Context, selection state.Selection, cursor *state.Cursor) ([]Run, *state.Error) {
	runs, _, err := r.page(ctx, r.query(selection), selection.From, cursor)
	return runs, err
}

// View makes one call. With an empty run ID, it is about the workflow's latest run.
func (r Runs) View(ctx context.Context, run state.Execution) (state.RunView, *state.Error) {
	const failures = 2 // One retry may come from a worker that was stopped.
	found, err := r.Inspect(ctx, protoOf(run))
	ours := func(v WorkerVersion) state.BuildID {
		if v.Deployment != r.Name {
			return ""
		}
		return v.Build
	}
	return state.RunView{
		At: time.Now(), RunID: found.RunID, Open: found.Open, Failed: found.Failed,
		RoutedTo: ours(found.RoutedTo), RanOn: ours(found.RanOn), Pinned: found.PinnedByOverride,
		HasTask: found.TaskAttempt > 0, HasActivity: len(found.Activities) > 0, TaskFailing: found.TaskAttempt > 1,
		ActivityFailing: slices.ContainsFunc(found.Activities, func(a PendingActivity) bool {
			return a.Failures >= failures && !slices.Contains(r.Spec.Health.IgnoreActivityTypes, a.Type)
		}),
	}, r.errorOf(err)
}

// ViewMoved also reads the history of a run that has failed, or has a pending task. The number of attempts would
// include those on the old version.
func (r Runs) ViewMoved(ctx context.Context, moved *state.WatchedRun) (state.RunView, *state.Error) {
	run := moved.Execution
	if moved.Reset {
		run.RunID = ""
	}
	view, failure := r.View(ctx, run)
	awaitsFirstTask := view.HasTask && view.RoutedTo == moved.To && view.RanOn != moved.To
	if failure != nil || !awaitsFirstTask && !view.Failed {
		return view, failure
	}
	r.ChargeMove(1)
	run.RunID = view.RunID
	last, err := r.lastFailure(ctx, protoOf(run), true)
	view.Error = last.Error
	view.StuckSinceMove = !last.TaskFailingSince.IsZero() && time.Since(last.TaskFailingSince) > StuckAfter &&
		// If the history does not show the move yet, its failures are from the old version.
		(last.SinceOverride || last.MayBeOlder && last.TaskFailingSince.After(moved.MovedAt))
	return view, r.errorOf(err)
}

const (
	// SummarySample is how many runs a summary inspects.
	SummarySample                 = 20
	summaryTypes, summaryExamples = 3, 10
	maxName, maxWorkflowID        = 100, 1000
)

// Summarize makes one visibility query and inspects up to 20 runs. If there is more than a page of runs, it makes up to
// nine more queries. lastOldest, if set, is the start of the oldest run in an earlier summary.
func (r Runs) Summarize(
	ctx context.Context, selection state.Selection, lastOldest time.Time,
) (state.Summary, *state.Error) {
	var (
		summary state.Summary
		cursor  state.Cursor
	)
	query := r.query(selection)
	summary.CountedAt = metav1.NewTime(time.Now().Truncate(time.Second))
	runs, gates, err := r.page(ctx, query, selection.From, &cursor)
	if len(runs) == 0 {
		return summary, err
	}
	oldest := oldestStart(runs)
	if summary.Open = int64(len(runs)); !cursor.AtEnd {
		count, countErr := r.CountWorkflows(ctx, query)
		if countErr != nil {
			return summary, r.errorOf(countErr)
		}
		summary.Open = max(summary.Open, count.GetCount()-int64(gates))
		if oldest, err = r.searchOldest(ctx, selection, summary.Open, oldest, lastOldest); err != nil {
			return summary, err
		}
	}
	summary.OldestStartedAt, summary.Types = new(metav1.NewTime(oldest.Truncate(time.Second))), commonestTypes(runs)

	size := min(len(runs), SummarySample)
	for i := range size {
		run := runs[i*len(runs)/size]
		view, err := r.View(ctx, run.Execution)
		if err != nil {
			return summary, err
		}
		if view.Stuck() {
			summary.Stuck++
		}
		if len(summary.Examples) < summaryExamples && (view.Stuck() || !selection.Stuck) {
			summary.Examples = append(summary.Examples, conditions.Clean(run.WorkflowID, maxWorkflowID))
		}
	}
	summary.Stuck = summary.Stuck * summary.Open / int64(size)
	return summary, nil
}

func oldestStart(runs []Run) time.Time {
	return slices.MinFunc(runs, func(a, b Run) int { return a.Started.Compare(b.Started) }).Started
}

// searchOldest looks for an older start than known, because a list has the newest runs first and cannot be sorted. It
// walks through a few pages. With more runs than that, it multiplies the age until a list is empty, and then bisects.
// The result may then be the start of a run that is not quite the oldest.
func (r Runs) searchOldest(
	ctx context.Context, selection state.Selection, open int64, known, hint time.Time,
) (time.Time, *state.Error) {
	const maxQueries, growth = 8, 16
	var noneBefore time.Time
	before := known
	if !hint.IsZero() {
		before = state.Earlier(known, hint.Add(time.Second))
	}
	for range maxQueries {
		var cursor state.Cursor
		runs, _, err := r.page(ctx, r.query(selection)+" AND StartTime < "+QuoteTime(before), selection.From, &cursor)
		switch {
		case err != nil, len(runs) == 0 && before.Equal(known):
			return known, err
		case len(runs) == 0:
			noneBefore = before
		case cursor.AtEnd:
			return oldestStart(runs), nil
		default:
			known = oldestStart(runs)
		}
		switch {
		case open <= maxQueries*runsPageSize:
			before = known
		case noneBefore.IsZero():
			before = time.Now().Add(-growth * time.Since(known))
		default:
			before = noneBefore.Add(known.Sub(noneBefore) / 2)
		}
	}
	return known, nil
}

func commonestTypes(runs []Run) []string {
	counts := map[string]int{}
	for _, run := range runs {
		counts[conditions.Clean(run.Type, maxName)]++
	}
	types := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	return types[:min(len(types), summaryTypes)]
}
