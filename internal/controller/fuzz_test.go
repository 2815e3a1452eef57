package controller

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

func FuzzSecret(f *testing.F) {
	f.Add([]byte("\uFEFF-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n"), []byte("-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----\n"))
	f.Add([]byte(`{"password": "hunter2", "ids": [1234, 1e400]}`), []byte("the-key\n"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		secret := &corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: first, caKey: first, corev1.TLSPrivateKeyKey: second}}
		var c credentials
		_, _ = c.takeCertificate(secret), c.takeRoots(secret) // Either may refuse it, and must return.
		if c.takeAPIKey(secret, corev1.TLSPrivateKeyKey) == nil && strings.ContainsAny(c.endpoint.APIKey, " \r\n\x00") {
			t.Errorf("the key %q cannot go into a header", c.endpoint.APIKey)
		}
		value := strings.TrimSpace(string(first))
		if len(value) >= 4 && withoutSecretInput(rollout.GateRun{Error: value}, rollout.GateInput{Data: first, Definition: "d"}) == value && value != "[redacted]" {
			t.Errorf("an error that quotes the input %q is passed on", value)
		}
	})
}
