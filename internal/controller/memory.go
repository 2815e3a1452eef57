package controller

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/pkg/dependency"
)

// memory is what one pass leaves for the next. Losing it costs some reads, and breaks no promise.
type memory struct {
	uid types.UID
	// last holds the readings of the last pass that reached Temporal, and nothing of Kubernetes.
	last rollout.Snapshot
	// resourceVersion is the object's after the last pass, and synced the time of the last direct one.
	resourceVersion string
	synced          time.Time
	// spec and dependsOn are parsed once for each generation.
	spec      rollout.Spec
	dependsOn []dependency.Reference
	matches   rollout.Matches
	// pinnedAsked are the builds of the last look for pinned workflows, and pinnedAt its time.
	pinnedAsked []rollout.BuildID
	pinnedAt    time.Time

	lastOutage time.Time
	// finishedJobs are those that were seen complete, with the target of that time, until its record has them.
	finishedJobs map[string]rollout.BuildID
	sources      sourceChecks

	routingFailing, readsFailing, writesFailing, unfinished, waiting, lacksReading, notFound spell

	// blocked lasts while the incumbent serves the namespace.
	blocked     spell
	toldBlocked bool

	status, deployments, revisions writeLog
}

func (m *memory) keep(s *rollout.Snapshot) {
	if !s.Routing.Known() {
		return
	}
	m.last = rollout.Snapshot{
		Spec: rollout.Spec{Generation: s.Spec.Generation}, Target: s.Target,
		Routing: s.Routing, OwnRoutingSince: s.OwnRoutingSince, Queues: s.Queues, Heartbeats: s.Heartbeats, Measurements: s.Measurements,
	}
	for _, v := range s.Versions {
		m.last.Versions = append(m.last.Versions, &rollout.Version{
			Build: v.Build, Registration: v.Registration, Details: v.Details, Pinned: v.Pinned,
			PollerGaps: v.PollerGaps, DeleteFailure: v.DeleteFailure, OnOldConnection: v.OnOldConnection,
			PinnedCount: v.PinnedCount, UnsavedVerdict: v.UnsavedVerdict, FirstSeenStarting: s.StartingSince(v),
		})
	}
}

// recall returns an empty version for one that is new, or that Temporal has registered anew.
func (m *memory) recall(v *rollout.Version) rollout.Version {
	if last := m.last.Version(v.Build); last != nil && last.Registration.Value.Created.Equal(v.Registration.Value.Created) {
		return *last
	}
	return rollout.Version{}
}

type memories struct {
	mu  sync.Mutex
	all map[client.ObjectKey]*memory
}

// of needs no lock on what it returns: an object has one pass at a time.
func (m *memories) of(key client.ObjectKey) *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.all == nil {
		m.all = map[client.ObjectKey]*memory{}
	}
	if m.all[key] == nil {
		m.all[key] = &memory{}
	}
	return m.all[key]
}

func (m *memories) forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.all, key)
}

// spell times an unbroken run of passes in which something holds.
type spell struct{ since time.Time }

func (s *spell) note(holds bool, now time.Time) bool {
	if !holds {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = now
	}
	return holds
}

// writeLog holds our writes to one kind until the cache shows them. Until then the pass reads from
// the API server, so that a lagging cache causes no second create, write or event.
type writeLog struct {
	// pending is the resource version that we wrote; empty for a deletion.
	pending map[types.UID]string
	// unsure is set after a failed write, which may have been applied all the same.
	unsure bool
}

// wrote notes the result of a write, and passes its error on.
func (l *writeLog) wrote(object client.Object, err error) error {
	return l.note(object.GetUID(), object.GetResourceVersion(), err)
}

func (l *writeLog) deleted(object client.Object, err error) error {
	return l.note(object.GetUID(), "", client.IgnoreNotFound(err))
}

func (l *writeLog) note(uid types.UID, version string, err error) error {
	if err != nil {
		l.unsure = true
		return err
	}
	if l.pending == nil {
		l.pending = map[types.UID]string{}
	}
	l.pending[uid] = version
	return nil
}

// seenIn reports whether these objects from the cache show all our writes.
func (l *writeLog) seenIn(cached ...client.Object) bool {
	for uid, written := range l.pending {
		i := slices.IndexFunc(cached, func(o client.Object) bool { return o.GetUID() == uid })
		if written == "" && (i < 0 || cached[i].GetDeletionTimestamp() != nil) {
			delete(l.pending, uid)
		} else if i >= 0 {
			if order, err := resourceversion.CompareResourceVersion(cached[i].GetResourceVersion(), written); err == nil && order >= 0 {
				delete(l.pending, uid)
			}
		}
	}
	unsure := l.unsure
	l.unsure = false
	return len(l.pending) == 0 && !unsure
}

// reset takes a live list as what the cache must come to show. Without it, an object that somebody
// deleted just after our write would be awaited forever.
func (l *writeLog) reset(live, cached []client.Object) {
	l.pending = map[types.UID]string{}
	for _, o := range cached {
		l.pending[o.GetUID()] = ""
	}
	for _, o := range live {
		l.pending[o.GetUID()] = o.GetResourceVersion()
	}
}
