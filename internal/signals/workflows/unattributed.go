package workflows

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Visibility gives a workflow a version only after its first workflow task has succeeded. So a release that fails every
// first task has no workflows to count. To find them, we inspect a sample of the workflows that have no version.

const (
	// stuckAge is when a workflow whose first task always fails is sure to count as stuck.
	stuckAge = temporal.StuckAfter + 2*time.Second
	pageSize = 200
)

// listUnattributed lists the workflows without a version, oldest first. unlisted counts those that started before
// oldEnough, and did not fit into the list.
func (m *measuring) listUnattributed(
	ctx context.Context, oldEnough time.Time,
) (listed []*signals.Workflow, unlisted int64) {
	query := m.StartedOn("") + " AND (ExecutionStatus = 'Running' OR ExecutionStatus = 'TimedOut')"
	if m.Current == "" {
		// The workflows of unversioned workers have no version either, and would fill the sample.
		if !m.result.Open {
			return nil, 0
		}
		query = m.StartedOn("") + " AND " + signals.IsStuck
	}
	query += " AND ExecutionTime <= " + temporal.QuoteTime(time.Now()) // This leaves out workflows with a start delay.
	listed = m.List(ctx, query, pageSize)
	if len(listed) == pageSize {
		// A full page has only the newest workflows, which are too young to be stuck.
		query += " AND StartTime < " + temporal.QuoteTime(oldEnough)
		if older := m.List(ctx, query, pageSize); len(older) > 0 {
			listed, unlisted = older, max(0, m.Count(ctx, query)-int64(len(older)))
		}
	}
	slices.SortFunc(listed, func(a, b *signals.Workflow) int { return signals.StartOf(a).Compare(signals.StartOf(b)) })
	return listed, unlisted
}

// addUnattributed adds the workflows that are stuck on their first task to the counts.
func (m *measuring) addUnattributed(ctx context.Context) {
	target, current, result := m.Deployment.WorkerVersion(m.Target), m.Deployment.WorkerVersion(m.Current), &m.result
	oldEnough := time.Now().Add(-stuckAge)
	listed, unlisted := m.listUnattributed(ctx, oldEnough)
	sample, currentRetries := analysis.Sample{Rest: unlisted}, false
	for _, w := range listed {
		started := signals.StartOf(w)
		result.Open = result.Open || w.GetCloseTime() == nil
		switch {
		case sample.Size == signals.SampleSize && started.Before(oldEnough):
			sample.Rest++
		case sample.Size < signals.SampleSize && time.Since(started) > time.Second: // A younger one may be untried.
			sample.Size++
			task := m.InspectTask(ctx, w)
			onTarget, bad := task.Moving && task.RoutedTo == target, task.Stuck || task.TimedOut
			onCurrent := task.Moving && task.RoutedTo == current || m.Current == "" && !onTarget
			retried := task.Open && task.Retried
			if onTarget && retried {
				result.RetryingSince = cmp.Or(result.RetryingSince, started)
			}
			currentRetries = currentRetries || onCurrent && retried
			if !bad {
				continue
			}
			if onTarget {
				sample.Target++
				result.Failures = append(result.Failures, signals.FailureOf(w, task.Error))
			} else if onCurrent && m.Current != "" {
				sample.Current++
			}
		}
	}
	if currentRetries {
		result.RetryingSince = time.Time{}
	}
	m.addSample(sample)
}

func (m *measuring) addSample(sample analysis.Sample) {
	result := &m.result
	counts := result.Counts.Add(sample)
	if m.Current == "" {
		// The target's stuck workflows have no version, so they were also counted for the unversioned workers.
		twice := min(counts.Target.Bad-result.Counts.Target.Bad, counts.Current.Bad)
		counts.Current.Started, counts.Current.Bad = counts.Current.Started-twice, counts.Current.Bad-twice
	}
	result.Counts, result.Estimated = counts, sample.Rest > 0 && sample.Target > 0
}
