package temporal

import (
	"maps"
	"sync"
	"time"
)

// disuse is far longer than any object goes without a look.
const disuse = time.Hour

// inUse keeps a value for each key for as long as it is asked for. Nothing tells us when the last object
// leaves a Temporal namespace, and what is kept for one can be large.
type inUse[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]aged[V]
	swept  time.Time
}

func (u *inUse[K, V]) get(key K, create func() V) V {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	if u.values == nil {
		u.values = map[K]aged[V]{}
	}
	if now.Sub(u.swept) > disuse {
		u.swept = now
		maps.DeleteFunc(u.values, func(_ K, kept aged[V]) bool { return now.Sub(kept.at) > disuse })
	}
	kept, found := u.values[key]
	if !found {
		kept.value = create()
	}
	u.values[key] = aged[V]{kept.value, now}
	return kept.value
}
