package controller

import (
	"context"
	"hash/fnv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

// glance is a pass over an object at rest that reads what it can from the lists which all objects of a
// Temporal namespace share. It writes nothing. If it finds anything to do or to say, a direct pass follows.
type glance struct {
	*temporal.Lists
	// admitted is set once the budget has had room for its direct reads, and refused if it needed one in vain.
	admitted, refused bool
	// silenced is set if workers that the status shows polling have stopped sending heartbeats. That is
	// no longer an idle check, and does not wait for room.
	silenced bool
}

// DefaultShareFrom is from how many objects on three lists cost less than reading each.
const DefaultShareFrom = 4

// atRest reports whether nothing is under way, and nobody has touched the object since our last pass.
func (p *pass) atRest() bool {
	status := p.object.Status
	return status.ObservedGeneration == p.object.Generation && p.object.DeletionTimestamp == nil &&
		meta.IsStatusConditionTrue(status.Conditions, string(v1alpha1.ConditionRolloutComplete)) &&
		(p.memory.resourceVersion == "" || p.memory.resourceVersion == p.object.ResourceVersion) &&
		!rollout.Unanswered(p.object.Annotations, status.Answers)
}

// listAge is how old a shared list may be. A heartbeat comes once a minute, so a list must show the next
// before the last stops counting.
func (p *pass) listAge() time.Duration { return p.settings.PollerFreshness / 5 }

// spare returns when to look again, if no direct pass is needed now or the budget has no room for one.
func (p *pass) spare(ctx context.Context) (next time.Time, spared bool) {
	p.priority = temporal.Urgent
	if p.atRest() && !p.overdue() && !p.rereadQueues && !p.lostWorkers(ctx) {
		p.priority = temporal.Idle
	}
	access := p.connections.recent(ctx, p.object.Namespace, p.memory.spec.Connection, p.listAge())
	if access.fault != nil || p.object.DeletionTimestamp != nil {
		return time.Time{}, false
	}
	deployment := p.through(access, p.memory.spec)
	lists, members := deployment.Join(p.retired(), p.listAge())
	healthy := meta.IsStatusConditionTrue(p.object.Status.Conditions, string(v1alpha1.ConditionConnectionHealthy))
	if p.priority == temporal.Idle && members >= p.shareFrom && healthy && (!p.resyncDue() || !deployment.HasTokens()) {
		if next, enough := p.glanceAt(ctx, lists); enough {
			return next, true
		}
		p.priority, deployment.Priority = temporal.Urgent, temporal.Urgent
	}
	return p.turnLater(p.priority), p.memory.waiting.note(!deployment.HasTokens() && !p.rereadQueues, time.Now())
}

// retired are the versions to which, at the last look, no workflow was pinned.
func (p *pass) retired() (builds []rollout.BuildID) {
	for _, v := range p.object.Status.DeprecatedVersions {
		if v.Status != v1alpha1.VersionDraining {
			builds = append(builds, rollout.BuildID(v.BuildID))
		}
	}
	return builds
}

// overdue keeps rollouts from putting an idle check off for ever, which would hide dead pollers. It does
// not hurry the first check after a start, since all objects wait for that one. And when a whole fleet
// fails, the objects that say so already leave room for those that have yet to.
func (p *pass) overdue() bool {
	since, patience := p.memory.waiting.since, p.listAge()
	if meta.IsStatusConditionFalse(p.object.Status.Conditions, string(v1alpha1.ConditionAvailable)) {
		patience = p.settings.PollerFreshness
	}
	return !since.IsZero() && !p.memory.synced.IsZero() && time.Since(since) > patience
}

func (p *pass) glanceAt(ctx context.Context, lists *temporal.Lists) (next time.Time, enough bool) {
	p.glance = &glance{Lists: lists}
	// What a glance has read is kept only if it was enough, so a direct pass must not count on it.
	defer func() { p.glance, p.memory.pinnedAt = nil, time.Time{} }()
	s := p.observe(ctx)
	if p.memory.waiting.note(p.putOff(), s.Now) {
		return p.turnLater(p.priority), !p.glance.silenced
	}
	plan := rollout.Decide(s)
	if len(plan.Actions)+len(plan.FinalActions)+len(s.ReadErrors()) > 0 || plan.NeedsFreshRead ||
		!sameStatus(p.object.Status, report.Status(p.object.Status, report.Input{Snapshot: s, Plan: plan})) {
		return time.Time{}, false
	}
	p.memory.keep(s)
	if p.memory.resourceVersion = p.object.ResourceVersion; p.memory.synced.IsZero() {
		p.memory.synced = s.Now
	}
	return plan.RequeueAt, true
}

// resyncDue bounds how long what no list shows can go unseen, such as a new manager: 14 to 21 minutes
// by default, so that objects which were created together drift apart.
func (p *pass) resyncDue() bool {
	interval := 10 * p.settings.PollerFreshness
	return !p.memory.synced.IsZero() && time.Since(p.memory.synced) > interval+p.spread(interval/2)
}

// turnLater is when to ask for room again.
func (p *pass) turnLater(priority temporal.Priority) time.Time {
	if priority == temporal.Urgent {
		return time.Now().Add(250*time.Millisecond + p.spread(time.Second))
	}
	return time.Now().Add(time.Second + p.spread(4*time.Second))
}

// spread is a part of a length of time that is the object's own.
func (p *pass) spread(length time.Duration) time.Duration {
	hash := fnv.New32a()
	hash.Write([]byte(p.object.UID))
	return length / 1000 * time.Duration(hash.Sum32()%1000)
}

// mayCall reports whether a direct read may be made. A glance asks the budget once, before its first.
func (p *pass) mayCall() bool {
	if p.glance == nil {
		return true
	}
	p.glance.admitted = p.glance.admitted || !p.putOff() && p.deployment().HasTokens()
	return p.glance.admitted
}

// mustCall is mayCall for a read that the glance cannot do without.
func (p *pass) mustCall() bool {
	if p.mayCall() {
		return true
	}
	p.glance.refused = true
	return false
}

// putOff reports whether this is a glance that lacks something, and must be tried again.
func (p *pass) putOff() bool { return p.glance != nil && (p.glance.refused || p.glance.NotReady) }
