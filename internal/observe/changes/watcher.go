// Package changes notices when the ConfigMaps and Secrets of spec.configuration change.
//
// It has one watch of ConfigMaps for each namespace that needs one, and polls Secrets, which the controller may not
// watch. It asks only for metadata, and stores nothing about objects that nobody follows.
package changes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/workload"
)

// Watcher is safe for concurrent use.
type Watcher struct {
	ctx      context.Context
	api      metadata.Interface
	interval time.Duration
	notify   func(client.ObjectKey)

	mu sync.Mutex
	// scopes has an entry for as long as it has a follower.
	scopes map[scopeKey]*scope
}

type scopeKey struct {
	namespace string
	kind      workload.SourceKind
}

// scope is the objects of one kind in one namespace.
type scope struct {
	// followed has the names that each WorkerDeployment follows.
	followed map[client.ObjectKey]sets.Set[string]
	stop     context.CancelFunc
}

// NewWatcher returns a watcher that runs until the context ends, and polls at the interval. It calls notify with a
// WorkerDeployment if an object that it follows may have changed. notify must not block.
func NewWatcher(
	ctx context.Context, api metadata.Interface, interval time.Duration, notify func(client.ObjectKey),
) *Watcher {
	return &Watcher{ctx: ctx, api: api, interval: interval, notify: notify, scopes: map[scopeKey]*scope{}}
}

// Follow replaces the objects that a WorkerDeployment follows. A new object causes one notification, because it may
// have changed since the caller read it.
func (w *Watcher) Follow(follower client.ObjectKey, sources []workload.Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, kind := range []workload.SourceKind{workload.ConfigMap, workload.Secret} {
		key, names := scopeKey{follower.Namespace, kind}, sets.New[string]()
		for _, source := range sources {
			if source.Kind == kind {
				names.Insert(source.Name)
			}
		}
		switch in := w.scopes[key]; {
		case len(names) > 0 && in == nil:
			w.start(key).followed[follower] = names // Its first watch or poll notifies.
		case len(names) > 0:
			if !in.followed[follower].IsSuperset(names) {
				w.notify(follower)
			}
			in.followed[follower] = names
		case in != nil:
			if delete(in.followed, follower); len(in.followed) == 0 {
				in.stop()
				delete(w.scopes, key)
			}
		}
	}
}

func (w *Watcher) start(key scopeKey) *scope {
	ctx, stop := context.WithCancel(w.ctx)
	in := &scope{followed: map[client.ObjectKey]sets.Set[string]{}, stop: stop}
	w.scopes[key] = in
	versions := map[string]string{}
	run := func(ctx context.Context) { versions = w.pollSecrets(ctx, key.namespace, in, versions) }
	if key.kind == workload.ConfigMap {
		run = func(ctx context.Context) { w.watchConfigMaps(ctx, key.namespace, in) }
	}
	// The interval counts from the start of a run. So a watch that has lasted is started again at once, and one that
	// keeps failing becomes a poll.
	go wait.JitterUntilWithContext(ctx, run, w.interval, 0.1, false)
	return in
}

// watchConfigMaps returns when the watch ends.
func (w *Watcher) watchConfigMaps(ctx context.Context, namespace string, in *scope) {
	const halfAnHour = 1800
	events, err := w.api.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(namespace).
		Watch(ctx, metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(halfAnHour))})
	// A new watch does not show what was deleted before it.
	w.notifyFollowers(in, func(sets.Set[string]) bool { return ctx.Err() == nil })
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if object, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
			w.notifyFollowers(in, func(names sets.Set[string]) bool { return names.Has(object.Name) })
		}
	}
}

// pollSecrets takes and returns the resource version of each Secret, which is empty for one that does not exist. It
// makes one call at a time, so a namespace with many Secrets delays only itself.
func (w *Watcher) pollSecrets(
	ctx context.Context, namespace string, in *scope, last map[string]string,
) map[string]string {
	all := sets.New[string]()
	w.mu.Lock()
	for names := range maps.Values(in.followed) {
		maps.Copy(all, names)
	}
	w.mu.Unlock()
	secrets := w.api.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
	versions := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		call, cancel := context.WithTimeout(ctx, 10*time.Second)
		secret, err := secrets.Get(call, name, metav1.GetOptions{})
		cancel()
		switch {
		case err == nil:
			versions[name] = secret.ResourceVersion
		case client.IgnoreNotFound(err) == nil:
			versions[name] = ""
		default:
			continue // The next poll that works notifies.
		}
		if before, known := last[name]; !known || before != versions[name] {
			w.notifyFollowers(in, func(names sets.Set[string]) bool { return names.Has(name) })
		}
	}
	return versions
}

func (w *Watcher) notifyFollowers(in *scope, affected func(names sets.Set[string]) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for follower, names := range in.followed {
		if affected(names) {
			w.notify(follower)
		}
	}
}
