package controller

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

// observe reads what a decision needs, and changes nothing. Each step asks the snapshot so far what
// is worth reading, and a failed read stops only those that depend on it.
func (p *pass) observe(ctx context.Context) *rollout.Snapshot {
	now := time.Now()
	s := &rollout.Snapshot{
		StartedAt: now, Now: now, Settings: p.settings, Spec: p.memory.spec.With(&p.object.ObjectMeta),
		StoredStatus: p.object.Status, NoStatusYet: p.object.firstLook(), LastOutage: p.memory.lastOutage,
		Connections: map[rollout.ConnectionRef]rollout.Reading[v1alpha1.ConnectionSpec]{},
		Queues:      map[rollout.Queue]rollout.Reading[rollout.QueueState]{},
	}
	p.snapshot, s.Dependencies = s, p.readDependencies(ctx)
	if s.Spec.Deletion != nil {
		p.readDeletion(ctx)
	}
	if err := p.readChildren(ctx); err != nil {
		s.Versions, s.ChildrenErr = nil, kubernetesFault(err)
	} else {
		if target := s.Version(s.Target); target != nil && p.memory.last.Target == s.Target {
			target.UnsavedVerdict = p.memory.last.Version(s.Target).UnsavedVerdict
		}
		p.readScalers(ctx)
		p.readTemporal(ctx)
		p.readNames(ctx)
		p.readSources(ctx)
	}
	p.recallFinishedJobs()
	if s.Now = time.Now(); p.putOff() {
		return s
	}
	// One kind of read that always fails must not use up the grace of the routing's.
	if p.memory.routingFailing.note(!s.Routing.Known(), s.Now) {
		s.FailingSince = p.memory.routingFailing.since
	} else if p.memory.readsFailing.note(len(s.ReadErrors()) > 0, s.Now) {
		s.FailingSince = p.memory.readsFailing.since
	}
	s.NoteOutage()
	p.memory.lastOutage = s.LastOutage
	return s
}

func (p *pass) readTemporal(ctx context.Context) {
	s := p.snapshot
	if deletion := s.Spec.Deletion; deletion != nil && (deletion.NamespaceGone || deletion.Policy == v1alpha1.DeletionOrphan) {
		return
	}
	var reuse time.Duration
	if p.glance != nil {
		reuse = p.listAge()
	}
	access := p.connections.recent(ctx, p.object.Namespace, s.Spec.Connection, reuse)
	p.use(s.Spec.Connection, access)
	s.CertificateExpiry, s.CredentialWarning = access.certificateExpiry, access.flaw
	for _, v := range s.Versions {
		if ref := v.Record.Connection; ref != (rollout.ConnectionRef{}) && !s.Connections[ref].Known() {
			s.Connections[ref] = p.connections.read(ctx, p.object.Namespace, ref)
		}
	}
	if access.fault != nil {
		s.Routing = rollout.Failed[rollout.Routing](access.fault)
		return
	}
	if p.readRouting(ctx); !s.Routing.Known() {
		return
	}
	p.readPinned(ctx)
	p.readDetails(ctx)
	p.readQueues(ctx)
	p.readGates(ctx)
	p.readTallies(ctx)
	p.readPinnedCount(ctx)
}

func (p *pass) use(ref rollout.ConnectionRef, access access) {
	s := p.snapshot
	s.Connections[ref] = access.spec
	if access.fault != nil {
		return
	}
	if p.temporal == nil {
		p.temporal = map[rollout.ConnectionRef]temporal.Deployment{}
	}
	p.temporal[ref] = p.through(access, s.Spec)
}

func (p *pass) through(access access, spec rollout.Spec) temporal.Deployment {
	return temporal.Deployment{
		Client: access.client, Namespace: spec.Worker.TemporalNamespace, Name: spec.Worker.TemporalName(),
		Identity: p.settings.Identity, Priority: p.priority,
	}
}

// deployment is the worker deployment on the spec's Connection.
func (p *pass) deployment() temporal.Deployment { return p.temporal[p.snapshot.Spec.Connection] }

// homeOf is the Connection through which a version is registered.
func (p *pass) homeOf(v *rollout.Version) rollout.ConnectionRef {
	if v != nil && v.OnOldConnection {
		return v.Record.Connection
	}
	return p.snapshot.Spec.Connection
}
