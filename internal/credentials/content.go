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

// content is the keys of a Secret, or the files of a FileCredential.
type content struct {
	values map[string][]byte
	// owner and entry are the words for it in a message, such as `Secret "tls"` and "key".
	owner, entry string
	// secret is empty for files.
	secret string
}

func contentOf(secret *corev1.Secret) content {
	return content{values: secret.Data, owner: fmt.Sprintf("Secret %q", secret.Name), entry: "key", secret: secret.Name}
}

// addTLSSecret takes the keys that a Secret of the type kubernetes.io/tls has.
func (c *Credentials) addTLSSecret(from content) *state.Error {
	if err := c.addCertificate(from, corev1.TLSCertKey, corev1.TLSPrivateKeyKey); err != nil || from.text(caKey) == "" {
		return err
	}
	return c.addRoots(from, caKey)
}

func (c *Credentials) addCertificate(from content, certificateName, keyName string) *state.Error {
	for _, name := range []string{certificateName, keyName} {
		if value := from.text(name); value == "" {
			return from.missing(name)
		} else if !strings.Contains(value, "-----BEGIN ") {
			return from.invalid("%s is not PEM; it may be base64-encoded twice", name)
		}
	}
	certificate, key := from.text(certificateName), from.text(keyName)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	switch {
	case err != nil && strings.Contains(err.Error(), "does not match"):
		return from.invalid("%s is not the key of the first certificate in %s", keyName, certificateName)
	case err != nil:
		return from.invalid("%s and %s are not a certificate and its unencrypted key", certificateName, keyName)
	}
	expiry := pair.Leaf.NotAfter
	c.Endpoint.Certificate, c.Endpoint.Key, c.CertificateExpiry = certificate, key, expiry
	if time.Now().After(expiry) {
		return from.invalid("the certificate in %s expired at %s; renew it",
			certificateName, expiry.UTC().Format(time.RFC3339))
	}
	return nil
}

func (c *Credentials) addRoots(from content, name string) *state.Error {
	c.Endpoint.Roots = from.text(name)
	if c.Endpoint.Roots == "" {
		return from.missing(name)
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(c.Endpoint.Roots)) {
		return from.invalid("%s holds no PEM certificate", name)
	}
	return nil
}

func (c *Credentials) addAPIKey(from content, name string) *state.Error {
	key := from.text(name)
	switch {
	case key == "":
		return from.missing(name)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return from.invalid(
			"%s %q holds more than an API key: it has spaces, several lines or characters that are not ASCII",
			from.entry, name)
	case key != string(from.values[name]):
		c.Warning = fmt.Sprintf(
			"%s %q of %s has a newline or other white space around the API key; write it with printf, not echo",
			from.entry, name, from.owner)
	}
	c.Endpoint.APIKey = key
	return nil
}

// text removes the byte order mark and the white space that editors and shells add.
func (c content) text(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(string(c.values[name]), "\uFEFF"))
}

func (c content) missing(name string) *state.Error {
	return c.invalid("%s %q is missing or empty", c.entry, name)
}

func (c content) invalid(format string, args ...any) *state.Error {
	message := fmt.Sprintf("%s cannot be used: %s", c.owner, fmt.Sprintf(format, args...))
	return &state.Error{Kind: state.ErrorSecretInvalid, Message: message, Secret: c.secret}
}
