package outbound

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
)

// Endpoint is an address and the credentials for it.
type Endpoint struct {
	// Tenant is the namespace that chose the address. It is empty if the administrator did.
	Tenant string
	// Caller is the namespace, or the cluster-wide object, that the requests are made for.
	Caller string

	url    *url.URL
	token  string
	signer *standardwebhooks.Webhook
	roots  *x509.CertPool
}

// String leaves out the address, which may be a secret.
func (e Endpoint) String() string { return "an endpoint for " + e.Caller }

// URL must not be shown.
func (e Endpoint) URL() string { return e.url.String() }

// Signs reports whether the endpoint has a signing key.
func (e Endpoint) Signs() bool { return e.signer != nil }

// Source says where an object's endpoint comes from.
type Source struct {
	// Namespace is the object's own. It is empty for a cluster-wide object.
	Namespace string
	// URL is used unless the Secret has one. Secret may be nil.
	URL    string
	Secret *rollcallv1alpha1.SecretReference
}

// Endpoints reads endpoints.
type Endpoints struct {
	Kubernetes client.Reader
	// OwnNamespace has the Secrets of cluster-wide objects.
	OwnNamespace string
}

const errBadURL = Error("its url must start with https:// or http://, and have a host and no spaces")

// Read reads the Secret from the API server. Its errors are safe to show.
func (all Endpoints) Read(ctx context.Context, from Source) (Endpoint, error) {
	var secret corev1.Secret
	if from.Secret != nil {
		key := client.ObjectKey{Namespace: cmp.Or(from.Namespace, all.OwnNamespace), Name: from.Secret.Name}
		if err := all.Kubernetes.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			return Endpoint{}, kube.Classify(err)
		}
		// One answer for both cases, so that it does not show which Secrets exist.
		if secret.Labels[rollcallv1alpha1.LabelEndpoint] != "true" {
			return Endpoint{}, fmt.Errorf("the Secret %q in the namespace %s does not exist, or lacks the label %s=true",
				key.Name, key.Namespace, rollcallv1alpha1.LabelEndpoint)
		}
	}
	return NewEndpoint(from, secret.Data)
}

// NewEndpoint takes the keys of the source's Secret.
func NewEndpoint(from Source, data map[string][]byte) (e Endpoint, err error) {
	// Editors and shells add a byte order mark or white space.
	text := func(key string) string { return strings.TrimSpace(strings.TrimPrefix(string(data[key]), "\uFEFF")) }
	e = Endpoint{Tenant: from.Namespace, Caller: from.Namespace, token: text("token")}
	address := cmp.Or(text("url"), from.URL)
	if address == "" {
		return e, Error("its Secret has no key url")
	}
	e.url, err = url.Parse(address)
	if err != nil || e.url.Scheme != "https" && e.url.Scheme != "http" || e.url.Hostname() == "" ||
		strings.Contains(address, " ") {
		return e, errBadURL
	}
	if strings.ContainsFunc(e.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return e, Error("the key token of its Secret must hold only the token, without Bearer")
	}
	if key := text("signingKey"); strings.HasPrefix(key, "whsec_") {
		e.signer, err = standardwebhooks.NewWebhook(key)
	} else if key != "" {
		e.signer, err = standardwebhooks.NewWebhookRaw([]byte(key))
	}
	if err != nil {
		return e, Error("the key signingKey of its Secret starts with whsec_, but the rest is not base64")
	}
	if ca := text("ca.crt"); ca != "" {
		if e.roots = x509.NewCertPool(); !e.roots.AppendCertsFromPEM([]byte(ca)) {
			return e, Error("the key ca.crt of its Secret holds no PEM certificate")
		}
	}
	return e, nil
}
