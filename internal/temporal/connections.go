package temporal

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Connections gives each Connection a client from the pool.
type Connections struct {
	credentials.Resolver
	Pool *Pool

	// opened has the last Access that worked for each Holder.
	opened sync.Map
}

// Access is the result of opening a Connection. Client is nil if Err is set.
type Access struct {
	credentials.Credentials
	Spec   state.Reading[v1alpha1.ConnectionSpec]
	Client *Client
	Err    *state.Error

	at time.Time
}

// Open reads the Connection and its Secrets, and returns a client for them. Call Access.Permit before each use of that
// client in a Temporal namespace, or use OpenFor.
func (c *Connections) Open(ctx context.Context, namespace string, ref state.ConnectionRef) Access {
	a := Access{Spec: c.Connection(ctx, namespace, ref), at: time.Now()}
	switch a.Spec.Presence {
	case state.Unknown:
		a.Err = a.Spec.Err
	case state.Absent:
		a.Err = state.Errorf(state.ErrorNoConnection,
			"%s does not exist; create it, or correct spec.workerOptions.connectionRef", ref)
	case state.Present:
		a.Credentials, a.Err = c.Credentials(ctx, namespace, a.Spec.Value)
	}
	if a.Err != nil {
		if !a.Err.Temporary() {
			c.Close(namespace, ref)
		}
		return a
	}
	var err error
	a.Client, err = c.Pool.Client(holderOf(namespace, ref), a.Endpoint)
	if err != nil {
		a.Err = state.Errorf(state.ErrorNoClient, "No client can be made for %s: %v", ref, err)
	} else {
		c.opened.Store(holderOf(namespace, ref), a)
	}
	return a
}

// OpenFor opens a Connection for one WorkerDeployment, if its namespace may use the credentials in its Temporal
// namespace. It does not read the Secrets again if it did so within maxAge, and the Connection has not changed since.
func (c *Connections) OpenFor(
	ctx context.Context, worker workload.Worker, ref state.ConnectionRef, maxAge time.Duration,
) Access {
	a := c.openCached(ctx, worker.Namespace, ref, maxAge)
	if err := a.Permit(worker.Namespace, worker.TemporalNamespace); err != nil {
		return Access{Spec: a.Spec, Err: err}
	}
	return a
}

func (c *Connections) openCached(
	ctx context.Context, namespace string, ref state.ConnectionRef, maxAge time.Duration,
) Access {
	if last, ok := c.opened.Load(holderOf(namespace, ref)); ok {
		a := last.(Access)
		if time.Since(a.at) < maxAge && reflect.DeepEqual(a.Spec.Value, c.Connection(ctx, namespace, ref).Value) {
			return a
		}
	}
	return c.Open(ctx, namespace, ref)
}

// Close releases a Connection's client.
func (c *Connections) Close(namespace string, ref state.ConnectionRef) {
	c.opened.Delete(holderOf(namespace, ref))
	c.Pool.Release(holderOf(namespace, ref))
}

func holderOf(namespace string, ref state.ConnectionRef) Holder {
	return Holder(namespace + "/" + ref.String())
}
