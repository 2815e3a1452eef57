// Package replays is the analysis signal that finds open auto-upgrade workflows which get stuck when they move to the
// target, most often because its code cannot replay their history. Visibility keeps such a workflow under its old
// version, so each one must be inspected to see where its task was routed.
package replays

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Signal makes one visibility query for each measurement, and two more if there are open auto-upgrade workflows.
var Signal = signals.Definition{
	New: func() signals.Provider {
		return &provider{stuck: map[runID]place{}, inspectedAt: map[runID]time.Time{}}
	},
	Applies:  func(q analysis.Query) bool { return len(q.Queues) > 0 && q.Current != "" },
	Interval: 5 * time.Second,
}

const (
	pageSize    = 200
	inspections = 24
	// maxStuck limits the memory. Once so many workflows have been found stuck, no more are inspected.
	maxStuck    = 2000
	maxFailures = signals.SampleSize
)

type runID = string

// place says where a workflow got stuck.
type place int

const (
	beforeRollout place = iota + 1
	onCurrent
	movingToTarget
	onTarget
)

type provider struct {
	// stuck has the workflows that were found stuck. They still count if they recover.
	stuck map[runID]place
	// inspectedAt has the other workflows of the last lists.
	inspectedAt map[runID]time.Time
	// descendants counts the inspections of children and continued runs that started on the target.
	descendants int64
	failures    []analysis.Failure
	last        analysis.Comparison
}

func (p *provider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	m := analysis.Measurement{
		Method: analysis.CompareWithShare, BadMeans: "auto-upgrade workflows got stuck after they moved to it",
	}
	if r.Ended() {
		return m // The running step covers the whole ramp.
	}
	startedEarlier := "StartTime < " + temporal.QuoteTime(r.RoutedSince)
	candidates := r.OnEither() + " AND " + signals.IsAutoUpgrade + " AND "
	if r.Promoted {
		// The target gets all new workflows now, and those would fill the list.
		candidates += "(" + r.On(r.Current) + " OR " + startedEarlier + ") AND "
	}
	open := r.List(ctx, candidates+signals.IsRunning, pageSize)
	if len(open) > 0 {
		// Temporal's own report takes almost a minute. But it also finds the workflows that are not among the newest.
		p.inspect(ctx, r, r.List(ctx, candidates+signals.IsStuck, pageSize), open)
		moved := r.Count(ctx, r.On(r.Target)+" AND "+signals.IsAutoUpgrade+" AND "+startedEarlier)
		if !r.Failed() {
			p.last = p.count(r, moved+p.descendants, int64(len(open)))
		}
	}
	m.Counts, m.Failures = p.last, slices.Clone(p.failures)
	if m.Counts.Target.Started == 0 {
		m.Note = "No open auto-upgrade workflow has moved to the target."
	}
	return m
}

func (p *provider) count(r *signals.Reader, moved, listed int64) analysis.Comparison {
	in := map[place]int64{}
	for _, where := range p.stuck {
		in[where]++
	}
	target := analysis.Counts{
		Started: max(moved, in[onTarget]) + in[movingToTarget], Bad: in[onTarget] + in[movingToTarget],
	}
	if r.Promoted {
		// The baseline is how the same workflows did on the previous version.
		before := analysis.Counts{Started: target.Started + in[beforeRollout], Bad: in[beforeRollout]}
		return analysis.Comparison{Target: target, Current: before}
	}
	stayed := max(listed-target.Started-in[beforeRollout], in[onCurrent])
	return analysis.Comparison{Target: target, Current: analysis.Counts{Started: stayed, Bad: in[onCurrent]}}
}

// inspect picks from each list the workflows that were inspected longest ago. It does not look at their versions, so a
// stuck workflow is equally likely to be found on either.
func (p *provider) inspect(ctx context.Context, r *signals.Reader, reported, open []*signals.Workflow) {
	id := func(w *signals.Workflow) runID { return w.GetExecution().GetRunId() }
	listed, began, left := map[runID]bool{}, time.Now(), inspections
	for i, list := range [][]*signals.Workflow{reported, open} {
		list = slices.Clone(list)
		slices.SortStableFunc(list, func(a, b *signals.Workflow) int {
			return p.inspectedAt[id(a)].Compare(p.inspectedAt[id(b)])
		})
		reserved := []int{inspections / 2, 0}[i]
		for _, w := range list {
			listed[id(w)] = true
			if left > reserved && p.stuck[id(w)] == 0 && p.inspectedAt[id(w)].Before(began) && len(p.stuck) < maxStuck {
				left--
				p.inspectedAt[id(w)] = began
				p.note(r, w, r.InspectTask(ctx, w))
			}
		}
	}
	maps.DeleteFunc(p.inspectedAt, func(run runID, _ time.Time) bool { return !listed[run] || p.stuck[run] != 0 })
}

func (p *provider) note(r *signals.Reader, w *signals.Workflow, task signals.Task) {
	if task.RoutedTo == r.Deployment.WorkerVersion(r.Target) && !task.Moving && !signals.StartOf(w).Before(r.RoutedSince) {
		if !task.Descendant {
			return // It has no history from another version. The signal "workflows" counts it.
		}
		p.descendants++
	}
	if !task.Stuck || !task.Open || task.TaskFailingSince.IsZero() {
		return
	}
	where := onTarget
	switch {
	// During a ramp, a workflow that may have been stuck earlier can be on either version, which is fair. After the
	// promotion, all of them are on the target.
	case task.TaskFailingSince.Before(r.RoutedSince), r.Promoted && task.MayBeOlder:
		where = beforeRollout
	case task.RoutedTo != r.Deployment.WorkerVersion(r.Target):
		where = onCurrent
	case task.Moving:
		where = movingToTarget
	}
	p.stuck[w.GetExecution().GetRunId()] = where
	if where >= movingToTarget && len(p.failures) < maxFailures {
		p.failures = append(p.failures, signals.FailureOf(w, task.Error))
	}
}
