package temporal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

const (
	listPageSize = 1000
	// maxListPages bounds what one list may cost. What is on later pages is read directly.
	maxListPages = 10
	// versionsPerQuery keeps a visibility query to some tens of kilobytes.
	versionsPerQuery = 500
)

// observer holds three lists of a whole Temporal namespace, for all objects that reach it with the same
// credentials. Each is read again by whichever of them first finds it too old, so nothing runs in between.
type sharedLists struct {
	mu      sync.Mutex
	members map[string]member
	swept   time.Time

	routings sharedList[map[string]Listing]
	workers  sharedList[map[string]*workers]
	// withoutPinned has the versions to which no open workflow is pinned.
	withoutPinned sharedList[map[string]bool]
}

type member struct {
	seen    time.Time
	retired []rollout.BuildID
}

// sharedList is a list that many read, and one at a time renews.
type sharedList[T any] struct {
	last    atomic.Pointer[aged[T]]
	reading sync.Mutex
}

type aged[T any] struct {
	value T
	at    time.Time
}

// get never waits for another caller's read: it takes the last list meanwhile, if that is not much
// older, or else is not ready. A failed read gives an empty list, which sends everybody to a direct one.
func (s *sharedList[T]) get(maxAge time.Duration, read func() T) (value T, at time.Time, ready bool) {
	last, began := s.last.Load(), time.Now()
	if (last == nil || began.Sub(last.at) >= maxAge) && s.reading.TryLock() {
		defer s.reading.Unlock()
		if s.last.Load() == last {
			s.last.Store(&aged[T]{read(), began})
		}
		last = s.last.Load()
	} else if last == nil || began.Sub(last.at) >= 2*maxAge {
		return value, at, false
	}
	return last.value, last.at, true
}

// Lists is one object's use of the observer. What it says may prove life or prompt a look, and no more.
type Lists struct {
	deployment Deployment
	shared     *sharedLists
	maxAge     time.Duration
	// NotReady is set once a list was not ready. It will be in a moment.
	NotReady bool
}

// Join has the observer cover this deployment and these versions of it, for as long as it keeps
// joining. It returns how many do.
func (d Deployment) Join(retired []rollout.BuildID, maxAge time.Duration) (lists *Lists, members int) {
	o, now := d.Client.sharedLists(d.Namespace), time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if lifetime := 10 * maxAge; now.Sub(o.swept) > lifetime {
		o.swept = now
		maps.DeleteFunc(o.members, func(_ string, m member) bool { return now.Sub(m.seen) > lifetime })
	}
	o.members[d.Name] = member{now, retired}
	d.Priority = Urgent // One list spares many calls.
	return &Lists{deployment: d, shared: o, maxAge: maxAge}, len(o.members)
}

func getList[T any](g *Lists, list *sharedList[T], read func() T) (T, time.Time) {
	value, at, ready := list.get(g.maxAge, read)
	g.NotReady = g.NotReady || !ready
	return value, at
}

// pages calls read with each page's token, until it returns none.
func pages(read func(token []byte) (next []byte)) {
	token := read(nil)
	for page := 1; len(token) > 0 && page < maxListPages; page++ {
		token = read(token)
	}
}

// Listing is what the list of deployments says of one. It knows no manager, and no older version.
type Listing struct {
	Routing rollout.Routing
	Newest  rollout.BuildID
}

// Listing finds none for a deployment that is in the middle of a change.
func (g *Lists) Listing(ctx context.Context) (listing Listing, found bool) {
	d := g.deployment
	all, _ := getList(g, &g.shared.routings, func() map[string]Listing {
		all := map[string]Listing{}
		pages(func(token []byte) []byte {
			reply, _ := d.Client.service().ListWorkerDeployments(d.scoped(ctx),
				&workflowservice.ListWorkerDeploymentsRequest{Namespace: d.Namespace, PageSize: listPageSize, NextPageToken: token})
			for _, entry := range reply.GetWorkerDeployments() {
				all[entry.GetName()] = Listing{routingOf(entry.GetRoutingConfig()), rollout.BuildID(entry.GetLatestVersionSummary().GetDeploymentVersion().GetBuildId())}
			}
			return reply.GetNextPageToken()
		})
		return all
	})
	listing, found = all[d.Name]
	return listing, found
}

// Poller is one version on one queue.
type Poller struct {
	Build rollout.BuildID
	Queue rollout.Queue
}

// Polls has the time of the newest heartbeat in which a running worker had a poll open.
type Polls map[Poller]time.Time

// workers is what the heartbeats of one deployment say.
type workers struct {
	polls Polls
	beats []rollout.Heartbeat
}

// Polls are none for workers that send no heartbeats.
func (g *Lists) Polls(ctx context.Context) Polls { return g.workers(ctx).polls }

// Heartbeats has no time, so that no direct pass takes it for its own.
func (g *Lists) Heartbeats(ctx context.Context) rollout.Reading[[]rollout.Heartbeat] {
	return rollout.Reading[[]rollout.Heartbeat]{Presence: rollout.Present, Value: g.workers(ctx).beats, FromSharedList: true}
}

func (g *Lists) workers(ctx context.Context) workers {
	d := g.deployment
	all, _ := getList(g, &g.shared.workers, func() map[string]*workers {
		all := map[string]*workers{}
		pages(func(token []byte) []byte {
			reply, _ := d.Client.service().ListWorkers(d.scoped(ctx),
				&workflowservice.ListWorkersRequest{Namespace: d.Namespace, PageSize: listPageSize, NextPageToken: token})
			for _, worker := range reply.GetWorkersInfo() { //nolint:staticcheck // Only this field has the pollers.
				name := worker.GetWorkerHeartbeat().GetDeploymentVersion().GetDeploymentName()
				if all[name] == nil {
					all[name] = &workers{polls: Polls{}}
				}
				all[name].note(worker.GetWorkerHeartbeat())
			}
			return reply.GetNextPageToken()
		})
		return all
	})
	return *cmp.Or(all[d.Name], &workers{})
}

func (w *workers) note(report *workerpb.WorkerHeartbeat) {
	beat := heartbeat(report)
	w.beats = append(w.beats, beat)
	for queueType, pollers := range map[rollout.QueueType]*workerpb.WorkerPollerInfo{
		rollout.Workflow: report.GetWorkflowPollerInfo(), rollout.Activity: report.GetActivityPollerInfo(), rollout.Nexus: report.GetNexusPollerInfo(),
	} {
		if key := (Poller{beat.Build, rollout.Queue{Name: beat.Queue, Type: queueType}}); pollers.GetCurrentPollers() > 0 && beat.At.After(w.polls[key]) {
			w.polls[key] = beat.At
		}
	}
}

// Pinned is known only for a version that was joined as retired, and still has no pinned workflow.
func (g *Lists) Pinned(ctx context.Context, build rollout.BuildID) rollout.Reading[rollout.Pinned] {
	withoutPinned, at := getList(g, &g.shared.withoutPinned, func() map[string]bool {
		withoutPinned := map[string]bool{}
		for versions := range slices.Chunk(g.shared.retired(), versionsPerQuery) {
			reply, err := g.deployment.ListWorkflows(ctx, openAndPinnedTo(versions...), pinnedPageSize)
			for _, version := range versions {
				withoutPinned[version] = err == nil && len(reply.GetExecutions()) < pinnedPageSize
			}
			for _, workflow := range reply.GetExecutions() {
				withoutPinned[versionOf(workflow)] = false
			}
		}
		return withoutPinned
	})
	if !withoutPinned[g.deployment.VersionName(build)] {
		return rollout.Reading[rollout.Pinned]{}
	}
	return rollout.Reading[rollout.Pinned]{Presence: rollout.Present, At: at, FromSharedList: true}
}

func (o *sharedLists) retired() (versions []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, m := range o.members {
		for _, build := range m.retired {
			if rollout.Searchable(string(build)) {
				versions = append(versions, Deployment{Name: name}.VersionName(build))
			}
		}
	}
	slices.Sort(versions)
	return versions
}
