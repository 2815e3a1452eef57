package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"time"
)

// identity is a certificate and its key, in PEM.
type identity struct {
	certificate, key string
	parsed           *x509.Certificate
	signer           *ecdsa.PrivateKey
}

// issue creates a certificate, or a root certificate if issuer is nil. The test fails if the private key
// appears in a status, an event or the log.
func (w *world) issue(issuer *identity, template x509.Certificate) *identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(w)
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-48*time.Hour), true
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(1, 0, 0)
	}
	if issuer == nil {
		issuer = &identity{parsed: &template, signer: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.parsed, key.Public(), issuer.signer))(w)
	keyDER := must(x509.MarshalPKCS8PrivateKey(key))(w)
	issued := &identity{
		certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		parsed:      must(x509.ParseCertificate(der))(w), signer: key,
	}
	w.promises.forbidInOutput(strings.Split(issued.key, "\n")[1:3]...)
	return issued
}

func (w *world) authority(issuer *identity, name string) *identity {
	return w.issue(issuer, x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

func (w *world) clientIdentity(issuer *identity, name string, expiry time.Time) *identity {
	return w.issue(issuer, x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: expiry})
}

// serverTLS returns a configuration with a certificate for name, or for 127.0.0.1 if name is empty.
func (w *world) serverTLS(issuer *identity, name string) *tls.Config {
	template := x509.Certificate{DNSNames: []string{name}}
	if name == "" {
		template = x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	}
	server := w.issue(issuer, template)
	certificate := must(tls.X509KeyPair([]byte(server.certificate), []byte(server.key)))(w)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}

func (i *identity) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(i.parsed)
	return pool
}
