package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/state"
)

const caKey = "ca.crt"

func (c *Credentials) addCertificate(secret *corev1.Secret) *state.Error {
	for _, name := range []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
		if value := valueOf(secret, name); value == "" {
			return missingKey(secret, name)
		} else if !strings.Contains(value, "-----BEGIN ") {
			return invalid(secret, "%s is not PEM; it may be base64-encoded twice", name)
		}
	}
	certificate, key := valueOf(secret, corev1.TLSCertKey), valueOf(secret, corev1.TLSPrivateKeyKey)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	switch {
	case err != nil && strings.Contains(err.Error(), "does not match"):
		return invalid(secret, "tls.key is not the key of the first certificate in tls.crt")
	case err != nil:
		return invalid(secret, "tls.crt and tls.key are not a certificate and its unencrypted key")
	}
	expiry := pair.Leaf.NotAfter
	c.Endpoint.Certificate, c.Endpoint.Key, c.CertificateExpiry = certificate, key, expiry
	if time.Now().After(expiry) {
		return invalid(secret, "the certificate in tls.crt expired at %s; renew it", expiry.UTC().Format(time.RFC3339))
	}
	if valueOf(secret, caKey) == "" {
		return nil
	}
	return c.addRoots(secret)
}

func (c *Credentials) addRoots(secret *corev1.Secret) *state.Error {
	c.Endpoint.Roots = valueOf(secret, caKey)
	if c.Endpoint.Roots == "" {
		return missingKey(secret, caKey)
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(c.Endpoint.Roots)) {
		return invalid(secret, "%s holds no PEM certificate", caKey)
	}
	return nil
}

func (c *Credentials) addAPIKey(secret *corev1.Secret, name string) *state.Error {
	key := valueOf(secret, name)
	switch {
	case key == "":
		return missingKey(secret, name)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return invalid(secret,
			"key %q holds more than an API key: it has spaces, several lines or characters that are not ASCII", name)
	case key != string(secret.Data[name]):
		c.Warning = fmt.Sprintf(
			"key %q of Secret %q has a newline or other white space around the API key; write it with printf, not echo",
			name, secret.Name)
	}
	c.Endpoint.APIKey = key
	return nil
}

// valueOf removes the byte order mark and the white space that editors and shells add.
func valueOf(secret *corev1.Secret, key string) string {
	return strings.TrimSpace(strings.TrimPrefix(string(secret.Data[key]), "\uFEFF"))
}

func missingKey(secret *corev1.Secret, key string) *state.Error {
	return invalid(secret, "key %q is missing or empty", key)
}

func invalid(secret *corev1.Secret, format string, args ...any) *state.Error {
	message := fmt.Sprintf("Secret %q cannot be used: %s", secret.Name, fmt.Sprintf(format, args...))
	return &state.Error{Kind: state.ErrorSecretInvalid, Message: message, Secret: secret.Name}
}
