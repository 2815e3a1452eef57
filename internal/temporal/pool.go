// Package temporal makes the controller's calls to Temporal. It turns the replies into the readings and errors of
// package state.
//
// It uses the gRPC API, and not the SDK's client. That client's own retries would hide an outage for a minute, and
// Temporal Cloud rejects its health check.
package temporal

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/credentials"
)

// Holder identifies one user of a client: a Connection, as used from one namespace.
type Holder string

// Pool keeps one client for each endpoint in use.
type Pool struct {
	calls  *prometheus.CounterVec
	dial   func(credentials.Endpoint) (Conn, error)
	budget Budget

	limits expiringMap[temporalNamespace, *namespaceLimits]

	mu      sync.Mutex
	clients map[Holder]*Client
}

type temporalNamespace struct{ address, name string }

// NewPool returns an empty pool, whose calls are counted in the registry.
func NewPool(dial func(credentials.Endpoint) (Conn, error), budget Budget, registry prometheus.Registerer) *Pool {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_temporal_calls_total",
		Help: "Calls to Temporal, by method and gRPC code.",
	}, []string{"method", "code"})
	registry.MustRegister(calls)
	p := &Pool{calls: calls, dial: dial, budget: budget, clients: map[Holder]*Client{}}
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_temporal_clients",
		Help: "Open clients, one for each address and credential in use."}, func() float64 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return float64(sets.New(slices.Collect(maps.Values(p.clients))...).Len())
	}))
	return p
}

// Client returns the client for an endpoint. If the holder had another client, as before a key was rotated, it releases
// that one.
func (p *Pool) Client(holder Holder, endpoint credentials.Endpoint) (*Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if client := p.clients[holder]; client != nil && client.endpoint == endpoint {
		return client, nil
	}
	p.release(holder)
	for _, client := range p.clients {
		if client.endpoint == endpoint {
			p.clients[holder] = client
			return client, nil
		}
	}
	client := &Client{endpoint: endpoint, current: endpoint.Current(), pool: p}
	if err := client.redial(); err != nil {
		return nil, err
	}
	p.clients[holder] = client
	return client, nil
}

// Unreachable returns the sorted addresses from which no client gets any answer. A server that rejects a key or a
// certificate is reachable.
func (p *Pool) Unreachable() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	reached := map[string]bool{}
	for _, client := range p.clients {
		address := client.endpoint.HostPort
		reached[address] = reached[address] || !client.unreachable.Load()
	}
	maps.DeleteFunc(reached, func(_ string, ok bool) bool { return ok })
	return slices.Sorted(maps.Keys(reached))
}

// Release closes the holder's client, unless somebody else holds it too.
func (p *Pool) Release(holder Holder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(holder)
}

func (p *Pool) release(holder Holder) {
	client := p.clients[holder]
	delete(p.clients, holder)
	if client != nil && !slices.Contains(slices.Collect(maps.Values(p.clients)), client) {
		client.close()
	}
}
