// Package workflows is the analysis signal that counts the workflows which failed, timed out or got stuck.
package workflows

import (
	"context"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/state"
)

// Signal makes three visibility queries for each measurement, and up to five more while workflows are open.
var Signal = signals.Definition{New: func() signals.Provider { return provider{} }}

type provider struct{}

// measuring is one measurement in progress.
type measuring struct {
	*signals.Reader
	result analysis.Measurement
}

func (provider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	m := &measuring{Reader: r, result: analysis.Measurement{BadMeans: "workflows failed, timed out or got stuck"}}
	// The target is counted first. If both versions begin to fail between the two counts, the target looks better.
	target, stuckOnTarget := m.countOn(ctx, r.Target)
	current, stuckOnCurrent := m.countOn(ctx, r.Current)
	m.result.Counts = analysis.Comparison{Target: target, Current: current}
	if stuckOnCurrent > 0 && r.Current != "" && !r.Ended() {
		m.reassignMoving(ctx)
	}
	if len(r.Queues) > 0 {
		m.addUnattributed(ctx)
	}
	if r.Fails(m.result) {
		m.addFailures(ctx, stuckOnTarget > 0)
	}
	return m.result
}

func (m *measuring) countOn(ctx context.Context, build state.BuildID) (counts analysis.Counts, stuck int64) {
	if build == "" && len(m.Queues) == 0 {
		return counts, 0
	}
	counts, running := m.CountResults(ctx, m.StartedOn(build))
	if running > 0 {
		m.result.Open = true
		stuck = min(running, m.Count(ctx, m.StartedOn(build)+" AND "+signals.IsStuck))
	}
	counts.Bad += stuck
	return counts, stuck
}

// reassignMoving finds stuck workflows that are listed under the current version, although their task goes to the
// target. Children and continued runs of auto-upgrade workflows start like that. It takes them out of the current
// version's counts, and the signal "replays" counts them for the target.
func (m *measuring) reassignMoving(ctx context.Context) {
	query := m.StartedOn(m.Current) + " AND " + signals.IsAutoUpgrade + " AND " + signals.IsStuck
	sample, moving := m.List(ctx, query, signals.SampleSize), int64(0)
	for _, w := range sample {
		if m.Inspect(ctx, w).RoutedTo == m.Deployment.WorkerVersion(m.Target) {
			moving++
		}
	}
	if moving > 0 && len(sample) == signals.SampleSize {
		moving = moving * m.Count(ctx, query) / signals.SampleSize
	}
	current := &m.result.Counts.Current
	moving = min(moving, current.Bad)
	current.Started, current.Bad = current.Started-moving, current.Bad-moving
}

func (m *measuring) addFailures(ctx context.Context, anyStuck bool) {
	isBad := signals.IsFailed
	if anyStuck {
		isBad = "(" + isBad + " OR (" + signals.IsStuck + "))"
	}
	for _, w := range m.List(ctx, m.StartedOn(m.Target)+" AND "+isBad, signals.SampleSize/2) {
		m.result.Failures = append(m.result.Failures, signals.FailureOf(w, m.LastFailure(ctx, w).Error))
	}
}
