package dependency

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// firstReadTimeout is how long Check waits for objects that it has never read.
const firstReadTimeout = 2 * time.Second

// Tracker watches the dependencies of one controller's objects. It runs one watch, by name, for each object that is
// depended on, and keeps only that object's Readiness. If a kind is installed or removed, or access to it is granted,
// the Tracker notices within ten seconds.
//
// A Tracker is a source of events: pass it to the builder's WatchesRawSource. It needs the verbs list and watch.
type Tracker struct {
	client    dynamic.Interface
	discovery rest.Interface

	mu sync.Mutex
	// life and queue are set by Start.
	life    context.Context
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	watches map[target]*watch
	needs   map[types.NamespacedName][]target
}

// target is an object that is depended on.
type target struct {
	namespace string
	Reference
}

type watch struct {
	stop context.CancelFunc
	// read is closed once readiness comes from an attempt to read the object.
	read      chan struct{}
	readiness Readiness
	// dependents has, for each dependent, a finished Job that it has not seen yet. With a short TTL, the Job may be
	// deleted before the dependent is reconciled.
	dependents map[types.NamespacedName]*Readiness
}

// NewTracker returns a tracker that reads with these credentials.
func NewTracker(config *rest.Config) (*Tracker, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Tracker{client: client, discovery: kinds.RESTClient(), watches: map[target]*watch{},
		needs: map[types.NamespacedName][]target{}}, nil
}

// Start implements source.Source. The controller calls it before its first reconcile.
func (t *Tracker) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.life, t.queue = ctx, queue
	return nil
}

func (t *Tracker) String() string { return "dependencies" }

// Check returns the readiness of each reference, in order. From then on, the dependent is reconciled when any of them
// changes. The references replace those of the last call. Check never fails: an object that cannot be read has a
// Readiness too.
func (t *Tracker) Check(ctx context.Context, dependent types.NamespacedName, refs ...Reference) []Readiness {
	watches := t.follow(dependent, refs)
	ctx, cancel := context.WithTimeout(ctx, firstReadTimeout)
	defer cancel()
	all := make([]Readiness, len(watches))
	for i, w := range watches {
		select {
		case <-w.read:
		case <-ctx.Done():
		}
		all[i] = t.tell(w, dependent)
	}
	return all
}

// Forget stops watching for a dependent that is gone.
func (t *Tracker) Forget(dependent types.NamespacedName) { t.follow(dependent, nil) }

func (t *Tracker) follow(dependent types.NamespacedName, refs []Reference) (watches []*watch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var targets []target
	for _, ref := range refs {
		needed := target{dependent.Namespace, ref}
		w := t.watches[needed]
		if w == nil {
			w = t.begin(needed)
		}
		if _, known := w.dependents[dependent]; !known {
			w.dependents[dependent] = nil
		}
		targets, watches = append(targets, needed), append(watches, w)
	}
	for _, old := range t.needs[dependent] {
		if w := t.watches[old]; w != nil && !slices.Contains(targets, old) {
			delete(w.dependents, dependent)
			if len(w.dependents) == 0 {
				w.stop()
				delete(t.watches, old)
			}
		}
	}
	t.needs[dependent] = targets
	if len(targets) == 0 {
		delete(t.needs, dependent)
	}
	return watches
}

func (t *Tracker) begin(needed target) *watch {
	if t.life == nil {
		panic("dependency: Check before Start; pass the Tracker to WatchesRawSource")
	}
	ctx, stop := context.WithCancel(t.life)
	w := &watch{
		stop: stop, read: make(chan struct{}), dependents: map[types.NamespacedName]*Readiness{},
		readiness: needed.is(metav1.ConditionUnknown, ReasonGetFailed, "has not been read yet"),
	}
	t.watches[needed] = w
	markRead := sync.OnceFunc(func() { close(w.read) })
	go t.run(ctx, needed, func(r Readiness) {
		t.publish(w, r)
		markRead()
	})
	return w
}

func (t *Tracker) publish(w *watch, r Readiness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.readiness == r {
		return
	}
	w.readiness = r
	for dependent := range w.dependents {
		if r.Finished {
			w.dependents[dependent] = &r
		}
		t.queue.Add(reconcile.Request{NamespacedName: dependent})
	}
}

func (t *Tracker) tell(w *watch, dependent types.NamespacedName) Readiness {
	t.mu.Lock()
	defer t.mu.Unlock()
	untold := w.dependents[dependent]
	if untold == nil {
		return w.readiness
	}
	w.dependents[dependent] = nil
	if w.readiness.Reason != ReasonDoesNotExist {
		return w.readiness
	}
	t.queue.Add(reconcile.Request{NamespacedName: dependent}) // The next Check reports that the Job is gone.
	return *untold
}
