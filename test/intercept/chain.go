// Package intercept puts proxies in front of the real servers, through which a test watches calls
// and injects the faults that those servers cannot be made to produce.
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

// Use adds an interceptor, which sees each call after those that were added before it, and returns
// a function that takes it out again.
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
