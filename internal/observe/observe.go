// Package observe builds the state.Snapshot of one WorkerDeployment. It only reads: it writes nothing to Kubernetes or
// Temporal, and leaves all judgment to packages state and rollout. [ReadPolicy] says where each reading comes from.
package observe

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Observer reads from Kubernetes and Temporal. It is safe for concurrent use.
type Observer struct {
	Kubernetes  kube.Client
	Connections *temporal.Connections
	HashKey     *credentials.HashKeyStore
	Signals     Signals
	Checks      Checks
	Settings    state.Settings

	requesterPolicy policyCheck
}

// Request says what to observe.
type Request struct {
	Object       *kube.WorkerDeployment
	Spec         state.Spec
	Dependencies []state.Dependency
	Priority     temporal.Priority
	Policy       ReadPolicy
	// Lists must be set if Policy.Idle is.
	Lists *temporal.Lists
	// Deployments and Revisions say when the informers' caches are too old to use.
	Deployments, Revisions *kube.Expectations
}

// Observation is the result of a Request.
type Observation struct {
	Snapshot *state.Snapshot
	// Cache is for the next observation.
	Cache Cache
	// Revisions and Temporal are what the actions need. Temporal has an entry for each Connection that could be opened.
	Revisions revision.ByBuild
	Temporal  map[state.ConnectionRef]temporal.Deployment
	// Deferred is set if an idle check could not get a reading yet. The snapshot must then not be used.
	Deferred bool
	// HeartbeatsStopped is set if workers that the status shows as polling no longer send heartbeats.
	HeartbeatsStopped bool
}

// TemporalFor returns the worker deployment on the server where a version is registered.
func (o *Observation) TemporalFor(build state.BuildID) temporal.Deployment {
	return o.Temporal[connectionOf(o.Snapshot, o.Snapshot.Version(build))]
}

func connectionOf(s *state.Snapshot, v *state.Version) state.ConnectionRef {
	if v != nil && v.OnOldConnection {
		return v.Record.Connection
	}
	return s.Spec.Connection
}

// reader is one observation in progress. Each of its read methods fills in one part of the snapshot.
type reader struct {
	*Observer
	Request
	Observation
	// gotTokens is set once the call budget has admitted an idle check's fresh reads.
	gotTokens bool
	// reuseConfiguration is set if the cached readings for spec.configuration are still valid.
	reuseConfiguration bool
}

// Observe reads what a decision needs. Each step uses the snapshot so far to see what is worth reading. A failed read
// stops only the reads that depend on it.
func (o *Observer) Observe(ctx context.Context, request Request, cache Cache) Observation {
	now := time.Now()
	s := &state.Snapshot{
		StartedAt: now, Now: now, Settings: o.Settings, Spec: request.Spec, Dependencies: request.Dependencies,
		StoredStatus: request.Object.Status, NoStatusYet: request.Object.NoStatusYet(), LastOutage: cache.lastOutage,
		Connections: map[state.ConnectionRef]state.Reading[v1alpha1.ConnectionSpec]{},
		Queues:      map[state.Queue]state.Reading[state.QueueState]{},
	}
	r := &reader{Observer: o, Request: request, Observation: Observation{
		Snapshot: s, Cache: cache, Temporal: map[state.ConnectionRef]temporal.Deployment{},
	}}
	if s.Spec.Deletion != nil {
		r.readDeletion(ctx)
	}
	s.ChildrenErr = kube.Classify(r.readChildren(ctx))
	if s.ChildrenErr == nil {
		r.readScalers(ctx)
		r.readTemporal(ctx)
		r.readMissingDeployments(ctx)
		r.readRequesterPolicy(ctx)
		r.readCheckRun(ctx)
		r.readFingerprints(ctx)
		r.readConfigSnapshots(ctx)
		r.readSources(ctx)
	}
	s.Dependencies, r.Cache.unrecordedJobs = withFinishedJobs(s, cache.unrecordedJobs)
	s.Now = time.Now()

	if r.Policy.Idle {
		// An idle check that finds work to do drops its readings, so its query must not count as cached.
		r.Cache.ExpirePinned()
	}
	r.Deferred = r.deferred()
	if !r.Deferred {
		r.addFailureTimes()
	}
	return r.Observation
}

// addFailureTimes times the routing separately. Otherwise another read that always fails would use up the routing's
// grace period.
func (r *reader) addFailureTimes() {
	s, c := r.Snapshot, &r.Cache
	c.routingFailingSince = state.TrueSince(c.routingFailingSince, !s.Routing.Known(), s.Now)
	s.FailingSince = c.routingFailingSince
	if s.Routing.Known() {
		c.readsFailingSince = state.TrueSince(c.readsFailingSince, len(s.ReadErrors()) > 0, s.Now)
		s.FailingSince = c.readsFailingSince
	}
	s.LastOutage = s.LatestOutage()
	c.lastOutage = s.LastOutage
}

// updateNow sets the snapshot's Now to the present time, and returns the snapshot. Call it before asking the
// ReadPolicy.
func (r *reader) updateNow() *state.Snapshot {
	r.Snapshot.Now = time.Now()
	return r.Snapshot
}

// choose applies a rule. Only an idle check asks the budget for tokens here, once, before its first fresh read. For any
// other observation, the reconciler has asked already.
func (r *reader) choose(rule Rule) Origin {
	if !r.Policy.Idle || rule.WithTokens == rule.WithoutTokens {
		return rule.WithTokens
	}
	r.gotTokens = r.gotTokens || !r.deferred() && r.deployment().HasTokens()
	if r.gotTokens {
		return rule.WithTokens
	}
	return rule.WithoutTokens
}

// admitOrDefer returns true if a fresh read may be made now. Otherwise it marks the observation as deferred.
func (r *reader) admitOrDefer() bool {
	if r.choose(ReadFresh) == Deferred {
		r.Deferred = true
		return false
	}
	return true
}

func (r *reader) deferred() bool { return r.Deferred || r.Policy.Idle && r.Lists.NotReady }

// deployment is the worker deployment on the spec's Connection.
func (r *reader) deployment() temporal.Deployment { return r.Temporal[r.Spec.Connection] }

func (r *reader) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.Object.Namespace, Name: name}
}
