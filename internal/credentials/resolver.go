// Package credentials turns a Connection, and its Secrets or the controller's files, into an Endpoint. It also keeps
// the key for hashes of Secrets. No error of this package quotes the content of a Secret or a file.
package credentials

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Credentials are what a Connection's Secrets or files hold.
type Credentials struct {
	Endpoint          Endpoint
	CertificateExpiry time.Time
	// Warning describes a mistake in a Secret that the controller accepts, but workers may not.
	Warning string
}

// Resolver reads Connections and their Secrets.
type Resolver struct {
	Kubernetes kube.Client
	// ClusterAccess is set if the controller may read ClusterConnections.
	ClusterAccess bool
	Files         FileCredentials
}

// Connection reads a Connection or a ClusterConnection from the cache.
func (r Resolver) Connection(
	ctx context.Context, namespace string, ref state.ConnectionRef,
) state.Reading[v1alpha1.ConnectionSpec] {
	var (
		connection v1alpha1.Connection
		err        error
	)
	switch {
	case !ref.Cluster:
		err = r.Kubernetes.Cached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &connection)
	case r.ClusterAccess:
		var shared v1alpha1.ClusterConnection
		err = r.Kubernetes.Cached.Get(ctx, client.ObjectKey{Name: ref.Name}, &shared)
		connection.Spec = shared.Spec
	default:
		return state.Failed[v1alpha1.ConnectionSpec](state.Errorf(state.ErrorNoClusterAccess,
			"This controller may not read ClusterConnections; use a Connection, or grant it list and watch on them and "+
				"restart it"))
	}
	switch {
	case apierrors.IsNotFound(err):
		return state.NotFound[v1alpha1.ConnectionSpec](time.Now())
	case err != nil:
		return state.Failed[v1alpha1.ConnectionSpec](kube.Classify(err))
	}
	return state.Found(connection.Spec, time.Now())
}

// Credentials reads a Connection's Secrets from the API server, on every call. So the next call to Temporal uses a
// rotated key, and the controller needs neither a cache of Secrets nor the right to list them.
func (r Resolver) Credentials(
	ctx context.Context, namespace string, spec v1alpha1.ConnectionSpec,
) (c Credentials, failure *state.Error) {
	if ref := spec.ControllerCredentialRef; ref != nil {
		return r.fromFiles(ref.Name, namespace, spec.HostPort)
	}
	verify := ptr.Deref(spec.TLS, v1alpha1.ConnectionTLS{})
	c.Endpoint = Endpoint{HostPort: spec.HostPort, ServerName: verify.ServerName}
	load := func(name string, add func(content) *state.Error) {
		if failure != nil {
			return
		}
		var secret corev1.Secret
		switch err := r.Kubernetes.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); {
		case apierrors.IsNotFound(err):
			failure = state.Errorf(state.ErrorSecretMissing,
				"Secret %q does not exist; create it, or correct the Connection", name)
			failure.Secret = name
		case err != nil:
			failure = kube.Classify(err)
		default:
			failure = add(contentOf(&secret))
		}
	}
	if ref := spec.MutualTLSSecretRef; ref != nil {
		load(ref.Name, c.addTLSSecret)
	}
	if ref := spec.APIKeySecretRef; ref != nil {
		load(ref.Name, func(from content) *state.Error { return c.addAPIKey(from, ref.Key) })
	}
	if ref := verify.CACertSecretRef; ref != nil {
		load(ref.Name, func(from content) *state.Error { return c.addRoots(from, caKey) })
	}
	if !reflect.DeepEqual(workload.ForWorkers(spec).APIKeySecretRef, spec.APIKeySecretRef) {
		c.Warning = ""
	}
	return c, failure
}

func (r Resolver) fromFiles(name, namespace, hostPort string) (Credentials, *state.Error) {
	files, err := r.Files.find(name, namespace, hostPort)
	if err != nil {
		return Credentials{}, err
	}
	loaded, err := files.load()
	return Credentials{Endpoint: files.endpoint(), CertificateExpiry: loaded.CertificateExpiry}, err
}

// SecretNames returns the Secrets that the controller reads for a Connection.
func SecretNames(spec v1alpha1.ConnectionSpec) (names []string) {
	if ref := spec.MutualTLSSecretRef; ref != nil {
		names = append(names, ref.Name)
	}
	if ref := spec.APIKeySecretRef; ref != nil {
		names = append(names, ref.Name)
	}
	if spec.TLS != nil && spec.TLS.CACertSecretRef != nil {
		names = append(names, spec.TLS.CACertSecretRef.Name)
	}
	return names
}
