// Package temporal is the only part of the controller that talks to Temporal. It turns replies into
// the readings and faults of package rollout.
//
// It uses the gRPC API, and not the SDK's client, whose own retries would hide an outage for a
// minute and whose health check Temporal Cloud refuses.
package temporal

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Endpoint is a server and the credentials for it. Two Connections share a client only if all of
// it is equal, so nobody ever calls with another's key.
type Endpoint struct {
	HostPort string
	// ServerName, and each of the rest, turns TLS on.
	ServerName string
	// Roots, Certificate and Key are PEM. Roots add to the system's.
	Roots, Certificate, Key string
	APIKey                  string
}

// String leaves the credentials out, should an Endpoint ever be printed.
func (e Endpoint) String() string { return e.HostPort }

var cloudName = regexp.MustCompile(`(?i)\.(tmprl\.cloud|api\.temporal\.io)\.?(:\d+)?$`)

// isCloud reports whether the server is Temporal Cloud. Behind a private link, only the name in its certificate tells.
func (e Endpoint) isCloud() bool {
	return cloudName.MatchString(e.HostPort) || cloudName.MatchString(e.ServerName)
}

// tlsConfig is nil for plain text.
func (e Endpoint) tlsConfig() (*tls.Config, error) {
	if e == (Endpoint{HostPort: e.HostPort}) {
		return nil, nil
	}
	config := &tls.Config{ServerName: e.ServerName, MinVersion: tls.VersionTLS12}
	if e.Roots != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(e.Roots))
		config.RootCAs = roots
	}
	if e.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(e.Certificate), []byte(e.Key))
		if err != nil {
			return nil, fmt.Errorf("load the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Holder names what keeps a client open: a Connection, as used from one namespace.
type Holder string

// Pool keeps one client for each endpoint in use.
type Pool struct {
	calls  *prometheus.CounterVec
	dial   func(Endpoint) (Conn, error)
	budget Budget

	limits inUse[temporalNamespace, *namespaceLimits]

	mu      sync.Mutex
	clients map[Holder]*Client
}

type temporalNamespace struct{ address, name string }

// NewPool returns an empty pool, whose calls are counted in the registry.
func NewPool(dial func(Endpoint) (Conn, error), budget Budget, registry prometheus.Registerer) *Pool {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_temporal_calls_total",
		Help: "Calls to Temporal, by method and gRPC code.",
	}, []string{"method", "code"})
	registry.MustRegister(calls)
	p := &Pool{calls: calls, dial: dial, budget: budget, clients: map[Holder]*Client{}}
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_temporal_clients", Help: "Open clients, one for each address and credential in use."}, func() float64 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return float64(sets.New(slices.Collect(maps.Values(p.clients))...).Len())
	}))
	return p
}

// Client returns the client for an endpoint. If the holder had another, as before a key was
// rotated, that one is released.
func (p *Pool) Client(holder Holder, endpoint Endpoint) (*Client, error) {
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
	client := &Client{endpoint: endpoint, pool: p}
	if err := client.redial(); err != nil {
		return nil, err
	}
	p.clients[holder] = client
	return client, nil
}

// Unreachable returns the sorted addresses at which no client gets any answer. A server that refuses
// a key or a certificate has been reached.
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
