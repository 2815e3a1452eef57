package temporal

import (
	"maps"
	"math"
	"sync"
	"time"
)

const (
	// usageHalfLife is how fast a tenant's calls stop counting against it.
	usageHalfLife = 10 * time.Second
	// A tenant is among the busiest if its usage is above this fraction of the highest usage.
	busiestShare = 0.75
)

// tenants counts the urgent calls that each Kubernetes namespace makes from one budget. Any tenant can name any
// Temporal namespace. Without this count, a tenant with many changing objects would use up all tokens.
type tenants struct {
	mu sync.Mutex
	// first is the tenant that asked first, and several is set once another has.
	first   string
	several bool
	usage   map[string]usage
}

// usage is a number of calls that decays over time.
type usage struct {
	calls float64
	at    time.Time
}

func (u usage) now() float64 {
	return u.calls * math.Exp2(-time.Since(u.at).Seconds()/usageHalfLife.Seconds())
}

// note records that a tenant has asked for tokens.
func (t *tenants) note(tenant string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.usage == nil {
		t.first, t.usage = tenant, map[string]usage{}
	}
	t.several = t.several || tenant != t.first
}

func (t *tenants) charge(tenant string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.several {
		return
	}
	last, known := t.usage[tenant]
	if !known {
		maps.DeleteFunc(t.usage, func(_ string, u usage) bool { return u.now() < 0.1 })
	}
	t.usage[tenant] = usage{last.now() + 1, time.Now()}
}

// amongBusiest is false while the budget has only one tenant.
func (t *tenants) amongBusiest(tenant string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	highest := 0.0
	for _, u := range t.usage {
		highest = max(highest, u.now())
	}
	return t.usage[tenant].now() > busiestShare*highest
}
