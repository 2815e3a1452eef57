package controller

import (
	"context"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

// connections turns a reference to a Connection into a client.
type connections struct {
	cluster
	pool *temporal.Pool
	// clusterAccess is whether we may read ClusterConnections.
	clusterAccess bool
	// opened has the last access that worked, by its temporal.Holder.
	opened sync.Map
}

// access is a way to Temporal, or the fault for which there is none.
type access struct {
	credentials
	spec   rollout.Reading[v1alpha1.ConnectionSpec]
	client *temporal.Client
	fault  *rollout.Error
	at     time.Time
}

func (c *connections) read(ctx context.Context, namespace string, ref rollout.ConnectionRef) rollout.Reading[v1alpha1.ConnectionSpec] {
	var (
		connection v1alpha1.Connection
		err        error
	)
	switch {
	case !ref.Cluster:
		err = c.cached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &connection)
	case c.clusterAccess:
		var shared v1alpha1.ClusterConnection
		err = c.cached.Get(ctx, client.ObjectKey{Name: ref.Name}, &shared)
		connection.Spec = shared.Spec
	default:
		return rollout.Failed[v1alpha1.ConnectionSpec](faultf(rollout.ErrorNoClusterAccess,
			"This controller may not read ClusterConnections; use a Connection, or grant it list and watch on them and restart it"))
	}
	switch {
	case apierrors.IsNotFound(err):
		return rollout.NotFound[v1alpha1.ConnectionSpec](time.Now())
	case err != nil:
		return rollout.Failed[v1alpha1.ConnectionSpec](kubernetesFault(err))
	}
	return rollout.Found(connection.Spec, time.Now())
}

// recent is open, unless that worked a short while ago and the Connection is the same. It spares the API
// server a read of the Secrets for each glance.
func (c *connections) recent(ctx context.Context, namespace string, ref rollout.ConnectionRef, maxAge time.Duration) access {
	if last, ok := c.opened.Load(holder(namespace, ref)); ok {
		if a := last.(access); time.Since(a.at) < maxAge && reflect.DeepEqual(a.spec.Value, c.read(ctx, namespace, ref).Value) {
			return a
		}
	}
	return c.open(ctx, namespace, ref)
}

// open reads the Secrets afresh each time. So a rotated key is used by the next call, and we need
// neither a cache of Secrets nor the right to list them.
func (c *connections) open(ctx context.Context, namespace string, ref rollout.ConnectionRef) access {
	a := access{spec: c.read(ctx, namespace, ref), at: time.Now()}
	switch a.spec.Presence {
	case rollout.Unknown:
		a.fault = a.spec.Err
	case rollout.Absent:
		a.fault = faultf(rollout.ErrorNoConnection, "%s does not exist; create it, or correct spec.workerOptions.connectionRef", ref)
	case rollout.Present:
		a.credentials, a.fault = secrets{c.live, namespace}.credentials(ctx, a.spec.Value)
	}
	if a.fault != nil {
		if !a.fault.Temporary() {
			c.close(namespace, ref)
		}
		return a
	}
	var err error
	if a.client, err = c.pool.Client(holder(namespace, ref), a.endpoint); err != nil {
		a.fault = faultf(rollout.ErrorNoClient, "No client can be made for %s: %v", ref, err)
	} else {
		c.opened.Store(holder(namespace, ref), a)
	}
	return a
}

func (c *connections) close(namespace string, ref rollout.ConnectionRef) {
	c.opened.Delete(holder(namespace, ref))
	c.pool.Release(holder(namespace, ref))
}

func holder(namespace string, ref rollout.ConnectionRef) temporal.Holder {
	return temporal.Holder(namespace + "/" + ref.String())
}
