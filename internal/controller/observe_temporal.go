package controller

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

const (
	// detailsReuse is how long the current version's list of queues is believed. It only ever grows.
	detailsReuse = 5 * time.Minute
	// drainageReuse is how often a Draining version that has no work is asked whether it still is.
	drainageReuse = 30 * time.Second
)

func (p *pass) readRouting(ctx context.Context) {
	s := p.snapshot
	routing, registered, recalled := p.recallRouting(ctx)
	if !recalled {
		if !p.mustCall() {
			return
		}
		routing, registered = p.deployment().Describe(ctx)
	}
	if p.memory.notFound.note(routing.Presence == rollout.Absent, routing.At) && p.doubtsAbsence() {
		routing = p.vanished()
	}
	if s.Routing, s.Now = routing, time.Now(); !routing.Known() {
		return
	}
	s.KeepRampingTarget()
	// Each write changes the token, and we know that of our own last one.
	if s.OwnRoutingSince = p.memory.last.OwnRoutingSince; s.OwnRoutingSince.IsZero() || !bytes.Equal(routing.Value.Token, p.memory.last.Routing.Value.Token) {
		s.OwnRoutingSince = s.Now
	}
	for build := range registered {
		s.Include(build)
	}
	for _, v := range s.Versions {
		v.Registration = registrationIn(registered, v.Build, routing)
		if ref := v.Record.Connection; !v.Registration.Present() && v.Build != s.Target && v.Record.Registered &&
			ref != s.Spec.Connection && ref != (rollout.ConnectionRef{}) {
			p.readElsewhere(ctx, v)
		}
		last := p.memory.recall(v)
		v.DeleteFailure, v.FirstSeenStarting = last.DeleteFailure, last.FirstSeenStarting
		// A summary may be slow to show that we gave the version traffic.
		v.Registration.Value.EverRouted = v.Registration.Value.EverRouted || last.Registration.Value.EverRouted
	}
}

// doubtsAbsence reports whether we have seen the worker deployment that Temporal does not find. A deletion
// believes it in the end, once any worker would have registered it again.
func (p *pass) doubtsAbsence() bool {
	s := p.snapshot
	if s.Spec.Deletion != nil && time.Since(p.memory.notFound.since) > s.Settings.PollerFreshness {
		return false
	}
	return slices.ContainsFunc(s.Versions, func(v *rollout.Version) bool { return v.Record.Current && v.Record.Connection == s.Spec.Connection })
}

// vanished is what NotFound means for a worker deployment that we have seen: it is no proof of absence.
func (p *pass) vanished() rollout.Reading[rollout.Routing] {
	return rollout.Failed[rollout.Routing](faultf(rollout.ErrorTransient,
		"Temporal does not find the worker deployment %q, which it had before. If the server was wiped, running workers register it again",
		p.snapshot.Spec.Worker.TemporalName()))
}

func registrationIn(registered map[rollout.BuildID]rollout.Registration, build rollout.BuildID, routing rollout.Reading[rollout.Routing]) rollout.Reading[rollout.Registration] {
	if registration, ok := registered[build]; ok {
		return rollout.Found(registration, routing.At)
	}
	if routing.Known() {
		return rollout.NotFound[rollout.Registration](routing.At)
	}
	return rollout.Failed[rollout.Registration](routing.Err)
}

// readElsewhere looks for a version on the Connection that it started with. If the spec has moved to
// another server, the version is unknown there, and may well have work here.
func (p *pass) readElsewhere(ctx context.Context, v *rollout.Version) {
	ref := v.Record.Connection
	access := p.connections.open(ctx, p.object.Namespace, ref)
	p.use(ref, access)
	if v.OnOldConnection = true; access.fault != nil {
		v.Registration = rollout.Failed[rollout.Registration](access.fault)
		return
	}
	routing, registered := p.temporal[ref].Describe(ctx)
	if routing.Presence == rollout.Absent && v.Ready() > 0 {
		routing = p.vanished()
	}
	v.Registration = registrationIn(registered, v.Build, routing)
}

func (p *pass) readPinned(ctx context.Context) {
	if p.recallPinned(ctx) || !p.mustCall() {
		return
	}
	s := p.snapshot
	queries := map[rollout.ConnectionRef]temporal.PinnedQuery{}
	var asked []rollout.BuildID
	for _, v := range s.Deprecated() {
		if !v.Registration.Known() {
			continue
		}
		query := queries[p.homeOf(v)]
		query.GateID = s.Spec.Worker.GateID
		if s.Role(v) == rollout.RoleDraining {
			query.Draining = append(query.Draining, v.Build)
		} else {
			query.Builds = append(query.Builds, v.Build)
		}
		queries[p.homeOf(v)], asked = query, append(asked, v.Build)
	}
	if slices.Equal(asked, p.memory.pinnedAsked) && time.Since(p.memory.pinnedAt) < rollout.PinnedCacheTime {
		for _, build := range asked {
			s.Version(build).Pinned = p.memory.recall(s.Version(build)).Pinned
		}
		return
	}
	p.memory.pinnedAsked, p.memory.pinnedAt = asked, time.Now()
	for ref, query := range queries {
		for build, reading := range p.temporal[ref].Pinned(ctx, query) {
			if s.Version(build).Pinned = reading; reading.Err != nil {
				p.memory.pinnedAt = time.Time{}
			}
		}
	}
}

func (p *pass) readDetails(ctx context.Context) {
	s, listed := p.snapshot, report.Listed(p.object.Status)
	for _, v := range s.Versions {
		if !v.Registration.Present() || v.OnOldConnection {
			continue
		}
		v.Details = p.memory.recall(v).Details
		if p.detailsDue(ctx, v, listed[v.Build].Version) && p.mustCall() {
			v.Details = p.deployment().DescribeVersion(ctx, v.Build)
		}
		// The summary is a copy, and has been seen to stay Draining for good.
		if r, drained := &v.Registration.Value, v.Details.Value.DrainedSince; r.Status == v1alpha1.VersionDraining &&
			r.EverRouted && drained.After(r.Deactivated) && !v.Pinned.Value.Any && v.Pinned.Known() {
			r.Status, r.DrainedSince = v1alpha1.VersionDrained, drained
		}
	}
}

func (p *pass) detailsDue(ctx context.Context, v *rollout.Version, shown v1alpha1.Version) bool {
	s := p.snapshot
	switch standing := s.Role(v); {
	case !v.Details.Known():
		return s.NeedsPollers(v) || len(shown.TaskQueues) == 0
	case s.NeedsPollers(v) && v.HasPodQueues() && v.Details.At.Before(v.LastPodReady().Add(rollout.RegistrationTime)):
		return true // A new pod brings a new queue.
	case standing == rollout.RoleDraining && v.Pinned.Known() && !v.Pinned.Value.Any:
		return time.Since(v.Details.At) > drainageReuse && !v.Details.Value.DrainedSince.After(v.Registration.Value.Deactivated)
	case standing == rollout.RoleTarget && s.RollingOut():
		return !v.Withdrawn()
	case p.glance != nil:
		return s.NeedsPollers(v) && p.queuesMayHaveGrown(ctx, v)
	case standing == rollout.RoleTarget, standing == rollout.RoleRouted:
		return time.Since(v.Details.At) > detailsReuse || v.Details.At.Before(v.Registration.Value.Created.Add(rollout.RegistrationTime))
	}
	return false
}
