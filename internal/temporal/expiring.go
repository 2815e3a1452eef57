package temporal

import (
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

// unusedTTL is far longer than any object goes without a reconcile.
const unusedTTL = time.Hour

// expiringMap keeps each value for as long as it is being used. Nothing tells us when the last object leaves a Temporal
// namespace, and the lists for a namespace can be large.
type expiringMap[K comparable, V any] struct {
	// mu makes sure that only one value is created for a key.
	mu     sync.Mutex
	values *utilcache.Expiring
}

// get returns the value for a key, and creates it first if there is none.
func (m *expiringMap[K, V]) get(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = utilcache.NewExpiring()
	}
	stored, found := m.values.Get(key)
	entry, _ := stored.(aged[V])
	if !found {
		entry.value = create()
	}
	// The cache keeps a record of each Set until its TTL ends, so do not renew the entry on every call.
	if time.Since(entry.at) > time.Minute {
		m.values.Set(key, aged[V]{entry.value, time.Now()}, unusedTTL)
	}
	return entry.value
}
