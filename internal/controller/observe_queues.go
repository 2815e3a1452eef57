package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
)

// readQueues reads each queue whose last reading no longer proves all its versions alive. It stops
// at the first failure, since the rest would fail too, and keeps what it has.
func (p *pass) readQueues(ctx context.Context) {
	s := p.snapshot
	watched := slices.DeleteFunc(slices.Clone(s.Versions), func(v *rollout.Version) bool { return !s.NeedsPollers(v) })
	dropped := s.DroppedQueues()
	var failure *rollout.Error
	for _, q := range s.QueuesToRead() {
		last := p.memory.last.Queues[q]
		last.Err = nil
		s.Queues[q], s.Now = last, time.Now()
		direct := p.needsDirectRead(last, slices.Contains(dropped, q))
		due := direct ||
			slices.ContainsFunc(watched, func(v *rollout.Version) bool {
				// A poll that is about to go stale would otherwise cost a look of its own.
				expiring := time.Since(last.Value.LastPoll[v.Build]) > p.settings.PollerFreshness*3/4
				return slices.Contains(v.Queues(), q) && (expiring || s.Liveness(v, q) != rollout.PollersActive)
			})
		if !due || !direct && p.heardPolling(ctx, q, watched) || !p.mustCall() {
			continue
		}
		if failure == nil {
			reading := p.readQueue(ctx, q, slices.Contains(dropped, q))
			if failure = reading.Err; failure == nil {
				s.Queues[q] = reading
				continue
			}
		}
		last.Err = failure
		s.Queues[q] = last
	}
	s.Now = time.Now()
	for _, v := range watched {
		p.noteUnlisted(v)
	}
	p.readHeartbeats(ctx, watched)
}

// needsDirectRead is true where more than our own pollers matters, which no heartbeat shows.
func (p *pass) needsDirectRead(last rollout.Reading[rollout.QueueState], dropped bool) bool {
	s, age, freshness := p.snapshot, time.Since(last.At), p.settings.PollerFreshness
	switch {
	case s.TrafficShouldMove(), p.rereadQueues, s.UnversionedShare() > 0:
		return true
	case last.Value.RoutedTo != "" && last.At.Before(s.Routing.Value.CurrentSince.Add(rollout.PropagationTime)):
		return true
	case dropped, last.Value.RoutedTo != "":
		return age > freshness*2/3
	}
	// A worker deployment that we do not manage may have taken the queue.
	return p.glance == nil && age > 5*freshness
}

// readQueue adds to a dropped queue's backlog how much of that is a version's own.
func (p *pass) readQueue(ctx context.Context, q rollout.Queue, dropped bool) rollout.Reading[rollout.QueueState] {
	reading := p.deployment().DescribeQueue(ctx, q, dropped)
	for _, v := range p.snapshot.Versions {
		if reading.Value.MayBeStranded() && p.snapshot.NeedsPollers(v) && slices.Contains(v.Queues(), q) {
			age, fault := p.deployment().VersionBacklogAge(ctx, v.Build, q)
			if fault != nil {
				return rollout.Failed[rollout.QueueState](fault)
			}
			reading.Value.PinnedBacklogAge = max(reading.Value.PinnedBacklogAge, age)
		}
	}
	return reading
}

// noteUnlisted times how long each queue has listed no poller of a version. One that was already
// found dead needs no second chance when Temporal forgets it, or when we restart.
func (p *pass) noteUnlisted(v *rollout.Version) {
	s, shown := p.snapshot, report.Listed(p.object.Status)[v.Build].Version
	v.PollerGaps = map[rollout.Queue]rollout.PollerGap{}
	maps.Copy(v.PollerGaps, p.memory.recall(v).PollerGaps)
	for _, q := range v.Queues() {
		_, listed := s.Queues[q].Value.LastPoll[v.Build]
		_, timed := v.PollerGaps[q]
		switch {
		case !s.Queues[q].FreshSince(s.StartedAt):
		case listed:
			delete(v.PollerGaps, q)
		case report.PollingOf(shown, q) == v1alpha1.PollingNone:
			v.PollerGaps[q] = rollout.PollerGap{}
		case !timed:
			last := p.memory.last.Queues[q]
			// Only a poll registers a version.
			witnessed := rollout.Later(rollout.Later(last.At, last.Value.LastPoll[v.Build]), v.Registration.Value.Created)
			v.PollerGaps[q] = rollout.PollerGap{Since: s.Now, StartUnknown: s.Now.Sub(witnessed) > 2*p.settings.PollerFreshness}
		}
	}
}

// readHeartbeats is needed only to tell a busy worker from a dead one.
func (p *pass) readHeartbeats(ctx context.Context, watched []*rollout.Version) {
	s := p.snapshot
	if !slices.ContainsFunc(watched, func(v *rollout.Version) bool {
		return !v.Stopped() && len(s.QueuesIn(v, rollout.PollersActive)) < len(v.Queues())
	}) {
		return
	}
	const reuse = time.Second
	if p.glance != nil {
		s.Heartbeats = p.glance.Heartbeats(ctx)
	} else if s.Heartbeats = p.memory.last.Heartbeats; time.Since(s.Heartbeats.At) > reuse {
		s.Heartbeats = p.deployment().Heartbeats(ctx)
	}
}
