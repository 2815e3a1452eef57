// Package heartbeats has the analysis signals that read the task counters in workers' heartbeats. They are the only
// signals for Nexus handlers, and for activities that other deployments' workflows schedule.
package heartbeats

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/signals"
	"github.com/rollcall/rollcall/internal/state"
)

// Each signal makes one call for each measurement.
var (
	Activities = signals.Definition{
		New:      func() signals.Provider { return &activityProvider{} },
		Applies:  func(q analysis.Query) bool { return q.HasActivities && q.Current != "" },
		Interval: interval,
	}
	Nexus = signals.Definition{
		New:      func() signals.Provider { return &nexusProvider{} },
		Applies:  func(q analysis.Query) bool { return q.HasNexus && q.Current != "" },
		Interval: interval,
	}
)

const (
	interval = 8 * time.Second
	// idleAfter is how long both versions must have had no task, before no more are expected.
	idleAfter = 20 * time.Second
	// The current version is in an outage if at least so many of its attempts fail, and at least this part of them.
	outageFailures, outageRate = 3, 0.2
)

// measure reads the heartbeats, and compares the versions' attempts at one type of task.
func (h *history) measure(
	ctx context.Context, r *signals.Reader, task state.QueueType, share float64,
) analysis.Measurement {
	m := analysis.Measurement{Method: analysis.CompareAttempts}
	if r.Ended() {
		return m // A later heartbeat cannot say which of its attempts belong to this step.
	}
	beats, kept := r.Heartbeats(ctx)
	if !kept {
		m.Note = "The server does not give us the workers' heartbeats."
		return m
	}
	h.add(beats, time.Now())
	compare := func(task state.QueueType) analysis.Attempts {
		return analysis.CountAttempts(r.Since.Time, share, h.workers(r.Target, task), h.workers(r.Current, task))
	}
	attempts := compare(task)
	m.Counts = attempts.Counts
	if !r.Policy.HasData(m) {
		idle := attempts.Covered >= idleAfter && m.Counts.Target.Started+attempts.Meanwhile.Started == 0
		m.Expected, m.Note = !idle && !h.neverUsed(task, r.Current), "Too few tasks have been reported in heartbeats."
	}
	if target := m.Counts.Target; target.Bad > target.Started/2 {
		m.Expected = true // Even if these are too few for a verdict, the next heartbeats may be enough.
	}
	if share == 1 && r.Fails(m) {
		// The baseline is from the past. Only the tasks that the current version still gets can show an outage.
		other := compare(map[state.QueueType]state.QueueType{state.Activity: state.Nexus, state.Nexus: state.Activity}[task])
		if inOutage(attempts.Meanwhile) || inOutage(other.Meanwhile) {
			m.Excused, m.Note = true, "The tasks of "+string(r.Current)+" fail too, so this looks like an outage."
		}
	}
	return m
}

func inOutage(c analysis.Counts) bool {
	return c.Bad >= outageFailures && float64(c.Bad) >= outageRate*float64(c.Started)
}

type nexusProvider struct{ history }

// Measure compares with the past, because Temporal sends all Nexus tasks to the ramping version, whatever its share.
func (p *nexusProvider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	m := p.measure(ctx, r, state.Nexus, 1)
	m.BadMeans = "Nexus tasks failed"
	return m
}
