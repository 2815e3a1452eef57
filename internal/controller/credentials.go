package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

const caKey = "ca.crt"

// credentials is what a Connection's Secrets hold.
type credentials struct {
	endpoint          temporal.Endpoint
	certificateExpiry time.Time
	// flaw is something that we forgive, and that workers may not.
	flaw string
}

// secrets reads those of one namespace. No fault of it quotes what a Secret holds.
type secrets struct {
	reader    client.Reader
	namespace string
}

func (s secrets) credentials(ctx context.Context, spec v1alpha1.ConnectionSpec) (c credentials, fault *rollout.Error) {
	verify := ptr.Deref(spec.TLS, v1alpha1.ConnectionTLS{})
	c.endpoint = temporal.Endpoint{HostPort: spec.HostPort, ServerName: verify.ServerName}
	load := func(name string, take func(*corev1.Secret) *rollout.Error) {
		if fault != nil {
			return
		}
		var secret corev1.Secret
		switch err := s.reader.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, &secret); {
		case apierrors.IsNotFound(err):
			fault = faultf(rollout.ErrorSecretMissing, "Secret %q does not exist; create it, or correct the Connection", name)
		case err != nil:
			fault = kubernetesFault(err)
		default:
			fault = take(&secret)
		}
	}
	if ref := spec.MutualTLSSecretRef; ref != nil {
		load(ref.Name, c.takeCertificate)
	}
	if ref := spec.APIKeySecretRef; ref != nil {
		load(ref.Name, func(secret *corev1.Secret) *rollout.Error { return c.takeAPIKey(secret, ref.Key) })
	}
	if ref := verify.CACertSecretRef; ref != nil {
		load(ref.Name, c.takeRoots)
	}
	return c, fault
}

func (c *credentials) takeCertificate(secret *corev1.Secret) *rollout.Error {
	certificate, key := valueOf(secret, corev1.TLSCertKey), valueOf(secret, corev1.TLSPrivateKeyKey)
	for _, name := range []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
		if value := valueOf(secret, name); value == "" {
			return lacks(secret, name)
		} else if !strings.Contains(value, "-----BEGIN ") {
			return invalid(secret, "%s is not PEM; it may be base64-encoded twice", name)
		}
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	switch {
	case err != nil && strings.Contains(err.Error(), "does not match"):
		return invalid(secret, "tls.key is not the key of the first certificate in tls.crt")
	case err != nil:
		return invalid(secret, "tls.crt and tls.key are not a certificate and its unencrypted key")
	}
	c.endpoint.Certificate, c.endpoint.Key, c.certificateExpiry = certificate, key, pair.Leaf.NotAfter
	if time.Now().After(pair.Leaf.NotAfter) {
		return invalid(secret, "the certificate in tls.crt expired at %s; renew it", pair.Leaf.NotAfter.UTC().Format(time.RFC3339))
	}
	if valueOf(secret, caKey) == "" {
		return nil
	}
	return c.takeRoots(secret)
}

func (c *credentials) takeRoots(secret *corev1.Secret) *rollout.Error {
	if c.endpoint.Roots = valueOf(secret, caKey); c.endpoint.Roots == "" {
		return lacks(secret, caKey)
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(c.endpoint.Roots)) {
		return invalid(secret, "%s holds no PEM certificate", caKey)
	}
	return nil
}

func (c *credentials) takeAPIKey(secret *corev1.Secret, name string) *rollout.Error {
	key := valueOf(secret, name)
	switch {
	case key == "":
		return lacks(secret, name)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return invalid(secret, "key %q holds more than an API key: it has spaces, several lines or other than ASCII", name)
	case key != string(secret.Data[name]):
		c.flaw = fmt.Sprintf("key %q of Secret %q has a newline or other white space around the API key; write it with printf, not echo", name, secret.Name)
	}
	c.endpoint.APIKey = key
	return nil
}

// valueOf leaves out what editors and shells add.
func valueOf(secret *corev1.Secret, key string) string {
	return string(bytes.TrimSpace(bytes.TrimPrefix(secret.Data[key], byteOrderMark)))
}

func lacks(secret *corev1.Secret, key string) *rollout.Error {
	return invalid(secret, "key %q is missing or empty", key)
}

func invalid(secret *corev1.Secret, format string, args ...any) *rollout.Error {
	return faultf(rollout.ErrorSecretInvalid, "Secret %q cannot be used: %s", secret.Name, fmt.Sprintf(format, args...))
}
