// Package duration is the analysis signal that finds a target whose workflows take too long.
//
// Temporal has no percentiles, but it can count the workflows that took longer than a limit. If the target may take
// twice as long, then no larger share of its workflows may take over 2 s than the share of the current version's that
// take over 1 s. That holds for any limit. The test is most sensitive with a limit that most workflows meet.
package duration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Signal makes four visibility queries for each measurement.
var Signal = signals.Definition{
	New:      func() signals.Provider { return &provider{} },
	Applies:  func(q analysis.Query) bool { return len(q.Queues) > 0 && q.Policy.DurationFactor > 0 },
	Interval: 8 * time.Second,
}

const (
	// The usual duration is one that 80% of the current version's last completed workflows met.
	usualPercentile          = 80
	leastWorkflows, pageSize = 10, 200
	// leastIncrease is always allowed. Smaller differences come from new connections and empty caches.
	leastIncrease = 100 * time.Millisecond
	// visibilityLag is how long a workflow that has ended may still be listed as running.
	visibilityLag = 2 * time.Second
)

type provider struct {
	// usual stays the same for the whole window. Otherwise each measurement would be a new test.
	usual time.Duration
}

func (p *provider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	m := analysis.Measurement{Method: analysis.CompareRates}
	if p.usual == 0 {
		p.usual = usualDuration(ctx, r)
	}
	if p.usual == 0 {
		m.Note = fmt.Sprintf("Fewer than %d workflows have completed on %s.", leastWorkflows, state.DescribeBuild(r.Current))
		return m
	}
	limit := max(time.Duration(float64(p.usual)*r.Policy.DurationFactor), p.usual+leastIncrease).Round(time.Millisecond)
	// For a younger workflow, it is not known yet whether it will meet the limit.
	oldEnough := time.Now().Add(-limit - visibilityLag)
	cohort := " AND ExecutionTime < " + temporal.QuoteTime(oldEnough)
	countSlow := func(build state.BuildID, limit time.Duration) analysis.Counts {
		query := r.StartedOn(build) + cohort
		all := r.Count(ctx, query)
		return analysis.Counts{Started: all, Bad: max(0, all-r.Count(ctx, query+" AND "+tookAtMost(limit)))}
	}
	m.Counts = analysis.Comparison{Target: countSlow(r.Target, limit), Current: countSlow(r.Current, p.usual)}
	m.BadMeans = fmt.Sprintf("workflows took over %s (the limit for %s is %s)",
		limit, state.DescribeBuild(r.Current), p.usual)
	m.Open = r.Ended() && oldEnough.Before(r.Until)
	if r.Fails(m) {
		slow := r.StartedOn(r.Target) + cohort + " AND (" + signals.IsRunning + " OR " + tookOver(limit) + ")"
		for _, w := range r.List(ctx, slow, signals.SampleSize) {
			m.Failures = append(m.Failures, signals.FailureOf(w, ""))
		}
	}
	return m
}

func tookAtMost(limit time.Duration) string {
	return fmt.Sprintf("ExecutionDuration <= '%dms'", limit.Milliseconds())
}

func tookOver(limit time.Duration) string {
	return fmt.Sprintf("ExecutionDuration > '%dms'", limit.Milliseconds())
}

// usualDuration returns zero if too few workflows have completed.
func usualDuration(ctx context.Context, r *signals.Reader) time.Duration {
	var durations []time.Duration
	for _, w := range r.List(ctx, r.On(r.Current)+" AND ExecutionStatus = 'Completed'", pageSize) {
		durations = append(durations, temporal.TimeOf(w.GetCloseTime()).Sub(temporal.TimeOf(w.GetExecutionTime())))
	}
	if len(durations) < leastWorkflows {
		return 0
	}
	slices.Sort(durations)
	return durations[len(durations)*usualPercentile/100].Truncate(time.Millisecond) + time.Millisecond
}
