// Package intercept puts proxies in front of the real servers. A test uses the proxies to observe calls, and to
// inject faults that those servers cannot be made to produce.
package intercept

import (
	"slices"
	"sync"
)

// chain is a list of interceptors that may change while calls pass through it.
type chain[T any] struct {
	mu    sync.Mutex
	links []*T
}

// Use adds an interceptor, and returns a function that removes it. Interceptors see a call in the order in
// which they were added.
func (c *chain[T]) Use(interceptor T) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.links = append(c.links, &interceptor)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.links = slices.DeleteFunc(slices.Clone(c.links), func(link *T) bool { return link == &interceptor })
	}
}

func (c *chain[T]) snapshot() []*T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links
}
