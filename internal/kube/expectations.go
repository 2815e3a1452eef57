package kube

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Expectations are our writes to one kind that the cache has not shown yet. Until it does, a reconcile reads from the
// API server. So a slow cache never causes a second create, write or event. The zero value expects nothing.
type Expectations struct {
	// pending has the resource version that we wrote. It is empty for a deletion.
	pending map[types.UID]string
	// unsure is set after a failed write, which the API server may have applied anyway.
	unsure bool
}

// Wrote records the result of a create, update or patch. It returns err.
func (e *Expectations) Wrote(object client.Object, err error) error {
	return e.expect(object.GetUID(), object.GetResourceVersion(), err)
}

// Deleted records the result of a deletion. It returns err, unless that is NotFound.
func (e *Expectations) Deleted(object client.Object, err error) error {
	return e.expect(object.GetUID(), "", client.IgnoreNotFound(err))
}

func (e *Expectations) expect(uid types.UID, version string, err error) error {
	if err != nil {
		e.unsure = true
		return err
	}
	if e.pending == nil {
		e.pending = map[types.UID]string{}
	}
	e.pending[uid] = version
	return nil
}

// RequireLiveRead makes the next read go to the API server.
func (e *Expectations) RequireLiveRead() { e.unsure = true }

// Observe drops the expectations that these cached objects meet. If it returns false, the caller must read from the API
// server, and then call Reset.
func (e *Expectations) Observe(cached ...client.Object) (satisfied bool) {
	maps.DeleteFunc(e.pending, func(uid types.UID, written string) bool {
		i := slices.IndexFunc(cached, func(o client.Object) bool { return o.GetUID() == uid })
		if i < 0 || written == "" {
			return written == "" && (i < 0 || cached[i].GetDeletionTimestamp() != nil)
		}
		order, err := resourceversion.CompareResourceVersion(cached[i].GetResourceVersion(), written)
		return err == nil && order >= 0
	})
	satisfied, e.unsure = len(e.pending) == 0 && !e.unsure, false
	return satisfied
}

// Reset expects the cache to show exactly the live objects. Without this, we would wait for ever for an object that
// somebody deleted just after our write.
func (e *Expectations) Reset(live, cached []client.Object) {
	e.pending = map[types.UID]string{}
	for _, o := range cached {
		e.pending[o.GetUID()] = ""
	}
	for _, o := range live {
		e.pending[o.GetUID()] = o.GetResourceVersion()
	}
}
