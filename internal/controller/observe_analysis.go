package controller

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

// readTallies counts the present step when that is due. With it, it counts one earlier step whose
// workflows may still fail, and any that it has no counts of.
func (p *pass) readTallies(ctx context.Context) {
	s := p.snapshot
	windows := s.Windows()
	s.Measurements = map[rollout.Percent]rollout.Reading[rollout.Measurement]{}
	var stalest rollout.Reading[rollout.Measurement]
	for _, window := range windows {
		last := p.memory.last.Measurements[window.Share]
		if !last.Value.Since.Equal(&window.Since) || p.memory.last.Spec.Generation != s.Spec.Generation {
			continue
		}
		s.Measurements[window.Share] = last
		const visibilityLag = 5 * time.Second
		final := window.Until.IsZero() || !last.Value.Open && last.At.After(window.Until.Add(visibilityLag))
		if !final && (stalest.At.IsZero() || last.At.Before(stalest.At)) {
			stalest = last
		}
	}
	due := !time.Now().Before(s.NextMeasurementAt())
	// With many ramps at once, a few count at a time, so that each finishes and no request waits behind them.
	if due && len(windows) > 0 && !p.deployment().HasVisibilityTokens() {
		s.MeasurementDeferredUntil = p.turnLater(temporal.Idle)
		return
	}
	for _, window := range slices.Backward(windows) {
		queues := slices.DeleteFunc(s.Version(s.Target).WorkflowQueues(), func(name string) bool { return !rollout.Searchable(name) })
		if s.Measurements[window.Share].Present() && (!due || !window.Until.IsZero() && window.Share != stalest.Value.Share) {
			continue
		}
		s.Measurements[window.Share] = p.deployment().Tally(ctx, temporal.TallyQuery{
			Window: window, Target: s.Target, Current: s.Routing.Value.Current, Queues: queues, Policy: *s.Spec.Analysis,
		})
	}
}

func (p *pass) readPinnedCount(ctx context.Context) {
	target := p.snapshot.Version(p.snapshot.Target)
	if target == nil || !target.Withdrawn() {
		return
	}
	if target.PinnedCount = p.memory.recall(target).PinnedCount; time.Since(target.PinnedCount.At) >= rollout.PinnedCacheTime {
		target.PinnedCount = p.deployment().CountPinned(ctx, target.Build)
	}
}
