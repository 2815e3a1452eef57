package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

// What a glance takes from the shared lists, or from the last pass, in place of a direct read.

// recallRouting returns the last direct reading, if the list agrees with it. No list tells when a version
// has drained, so while one drains that is done only for want of room.
func (p *pass) recallRouting(ctx context.Context) (routing rollout.Reading[rollout.Routing], registered map[rollout.BuildID]rollout.Registration, ok bool) {
	last := p.memory.last
	if p.glance == nil || !last.Routing.Present() {
		return routing, nil, false
	}
	registered, draining := map[rollout.BuildID]rollout.Registration{}, false
	for _, v := range last.Versions {
		if v.Registration.Present() && !v.OnOldConnection {
			registered[v.Build], draining = v.Registration.Value, draining || v.Status() == v1alpha1.VersionDraining
		}
	}
	if draining && time.Since(last.Routing.At) >= p.listAge() && p.mayCall() {
		return routing, nil, false
	}
	listing, found := p.glance.Listing(ctx)
	_, known := registered[listing.Newest]
	is, was := listing.Routing, last.Routing.Value
	routing = last.Routing
	routing.FromSharedList = true
	return routing, registered, found && known && is.Current == was.Current && is.Ramping == was.Ramping && is.Share == was.Share &&
		!is.CurrentSince.After(rollout.Later(was.CurrentSince, last.Routing.At))
}

// recallPinned reports whether every deprecated version has an answer that needs no query of our own.
func (p *pass) recallPinned(ctx context.Context) bool {
	if p.glance == nil {
		return false
	}
	deprecated := p.snapshot.Deprecated()
	readings := make([]rollout.Reading[rollout.Pinned], len(deprecated))
	for i, v := range deprecated {
		switch last := p.memory.recall(v).Pinned; {
		case last.Value.Any && (time.Since(last.At) < p.settings.PollerFreshness || !p.mayCall()):
			readings[i] = last
		case !v.OnOldConnection:
			readings[i] = p.glance.Pinned(ctx, v.Build)
		}
		if !readings[i].Known() {
			return false
		}
	}
	for i, v := range deprecated {
		v.Pinned = readings[i]
	}
	return true
}

// queuesMayHaveGrown spares a glance the regular read of a version's queues. Heartbeats name them.
func (p *pass) queuesMayHaveGrown(ctx context.Context, v *rollout.Version) bool {
	const registering = 3 * time.Second
	created, read := v.Registration.Value.Created, v.Details.At
	if read.Before(created.Add(registering)) {
		return true
	}
	heard := false
	for poller, at := range p.glance.Polls(ctx) {
		if poller.Build != v.Build {
			continue
		}
		if heard = true; at.After(read) && !slices.Contains(v.Details.Value.Queues, poller.Queue) {
			return true
		}
	}
	return !heard && read.Before(created.Add(rollout.RegistrationTime)) && time.Since(created) > p.settings.PollerFreshness*9/10
}

// heardPolling takes heartbeats for polls, and reports whether all versions then poll the queue.
func (p *pass) heardPolling(ctx context.Context, q rollout.Queue, watched []*rollout.Version) bool {
	if p.glance == nil {
		return false
	}
	s, polls := p.snapshot, p.glance.Polls(ctx)
	last, heard := s.Queues[q], s.Queues[q]
	heard.Presence, heard.FromSharedList, heard.Value.LastPoll = rollout.Present, true, map[rollout.BuildID]time.Time{}
	maps.Copy(heard.Value.LastPoll, last.Value.LastPoll)
	s.Queues[q] = heard
	for _, v := range watched {
		beat, beats := polls[temporal.Poller{Build: v.Build, Queue: q}]
		heard.Value.LastPoll[v.Build] = rollout.Later(heard.Value.LastPoll[v.Build], beat)
		if slices.Contains(v.Queues(), q) && !v.ScaledToZero() && s.Liveness(v, q) != rollout.PollersActive {
			shown := report.PollingOf(report.Listed(p.object.Status)[v.Build].Version, q)
			s.Queues[q], p.glance.silenced = last, p.glance.silenced || beats && shown == v1alpha1.PollingActive
			return false
		}
	}
	return true
}
