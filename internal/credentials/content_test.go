package credentials

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func certificate(t *testing.T, expiry time.Time) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: expiry}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestCertificate(t *testing.T) {
	cert, key := certificate(t, time.Now().Add(time.Hour))
	expired, otherKey := certificate(t, time.Now().Add(-time.Hour))
	for name, c := range map[string]struct{ cert, key, ca, refusal string }{
		"a good pair":      {cert: cert, key: key, ca: cert},
		"saved on Windows": {cert: "\uFEFF" + strings.ReplaceAll(cert, "\n", "\r\n"), key: key},
		"no key":           {cert: cert, refusal: `"tls.key" is missing`},
		"encoded twice":    {cert: "LS0tLS1CRUdJTg==", key: key, refusal: "base64-encoded twice"},
		"another key":      {cert: cert, key: otherKey, refusal: "is not the key"},
		"expired":          {cert: expired, key: otherKey, refusal: "expired at"},
		"a CA without PEM": {cert: cert, key: key, ca: "no", refusal: "no PEM certificate"},
	} {
		err := new(Credentials).addTLSSecret(contentOf(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "tls"},
			Data:       map[string][]byte{"tls.crt": []byte(c.cert), "tls.key": []byte(c.key), caKey: []byte(c.ca)},
		}))
		if (err == nil) != (c.refusal == "") ||
			err != nil && (!strings.Contains(err.Message, c.refusal) || err.Secret != "tls") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPIKey(t *testing.T) {
	for value, want := range map[string]struct{ accepted, warns bool }{
		"the-key": {true, false}, "the-key\n": {true, true}, "Bearer the-key": {}, " ": {},
	} {
		var c Credentials
		err := c.addAPIKey(contentOf(&corev1.Secret{Data: map[string][]byte{"key": []byte(value)}}), "key")
		if (c.Endpoint.APIKey == "the-key") != want.accepted || (err == nil) != want.accepted ||
			(c.Warning != "") != want.warns {
			t.Errorf("%q: got %v, and the warning %q", value, err, c.Warning)
		}
		if shown := fmt.Sprint(err, c.Warning, c.Endpoint); strings.Contains(shown, "the-key") {
			t.Errorf("%q: the key is in %q", value, shown)
		}
	}
}

func FuzzSecret(f *testing.F) {
	f.Add([]byte("\uFEFF-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n"),
		[]byte("-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----\n"))
	f.Add([]byte("{}"), []byte("the-key\n"))
	f.Fuzz(func(t *testing.T, cert, key []byte) {
		secret := content{values: map[string][]byte{"tls.crt": cert, caKey: cert, "tls.key": key}}
		var c Credentials
		_, _ = c.addTLSSecret(secret), c.addRoots(secret, caKey) // Both may refuse the Secret, but they must return.
		if c.addAPIKey(secret, "tls.key") == nil && strings.ContainsAny(c.Endpoint.APIKey, " \r\n\x00") {
			t.Errorf("the key %q cannot go into a header", c.Endpoint.APIKey)
		}
	})
}
