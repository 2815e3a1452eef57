package observe

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// readPinned finds out which deprecated versions have open pinned workflows. It makes at most one query for each
// server.
func (r *reader) readPinned(ctx context.Context) {
	s := r.Snapshot
	deprecated := s.Deprecated()
	if r.Policy.Idle && r.pinnedWithoutQuery(ctx, deprecated) {
		return
	}
	var builds []state.BuildID
	queries := map[state.ConnectionRef]temporal.PinnedQuery{}
	for _, v := range deprecated {
		if !v.Registration.Known() {
			continue
		}
		query := queries[connectionOf(s, v)]
		query.GateID = s.Spec.Worker.GateID
		if s.Role(v) == state.RoleDraining {
			query.Draining = append(query.Draining, v.Build)
		} else {
			query.Builds = append(query.Builds, v.Build)
		}
		queries[connectionOf(s, v)], builds = query, append(builds, v.Build)
	}
	if r.choose(r.Policy.PinnedQuery(r.updateNow(), builds, r.Cache.pinnedQuery)) == Cached {
		for _, build := range builds {
			v := s.Version(build)
			v.Pinned = v.In(&r.Cache.previous).Pinned
		}
		return
	}
	if !r.admitOrDefer() {
		return
	}
	r.Cache.pinnedQuery = PinnedQuery{Builds: builds, At: time.Now()}
	for ref, query := range queries {
		for build, reading := range r.Temporal[ref].Pinned(ctx, query) {
			s.Version(build).Pinned = reading
			if reading.Err != nil {
				r.Cache.ExpirePinned()
			}
		}
	}
}

// pinnedWithoutQuery sets the readings from the cache and the shared list, if those have one for every version.
func (r *reader) pinnedWithoutQuery(ctx context.Context, versions []*state.Version) (done bool) {
	readings := make([]state.Reading[state.Pinned], len(versions))
	for i, v := range versions {
		last := v.In(&r.Cache.previous).Pinned
		switch r.choose(r.Policy.Pinned(r.updateNow(), v, last)) {
		case Cached:
			readings[i] = last
		case SharedList:
			readings[i] = r.Lists.Pinned(ctx, v.Build)
		case Fresh, Deferred:
		}
		if !readings[i].Known() {
			return false
		}
	}
	for i, v := range versions {
		v.Pinned = readings[i]
	}
	return true
}

func (r *reader) readPinnedCount(ctx context.Context) {
	target := r.Snapshot.TargetVersion()
	// An open gate is about to be ended, and would be counted as a user's workflow.
	if target == nil || !target.Withdrawn() || slices.ContainsFunc(target.Record.StepGates, state.GateRun.Running) {
		return
	}
	target.PinnedCount = target.In(&r.Cache.previous).PinnedCount
	if r.choose(r.Policy.PinnedCount(r.updateNow(), target.PinnedCount)) != Cached && r.admitOrDefer() {
		target.PinnedCount = r.deployment().CountPinned(ctx, target.Build)
	}
}
