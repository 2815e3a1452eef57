package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
)

// Endpoint is a Temporal server and the credentials for it. Two Connections share a client only if their endpoints are
// equal, so nobody ever calls with another tenant's key.
type Endpoint struct {
	HostPort string
	// TLS is used if ServerName or any field below it is set.
	ServerName string
	// Roots, Certificate and Key are PEM. Roots from a Secret are trusted in addition to the system's roots.
	Roots, Certificate, Key string
	APIKey                  string
	// Files is set for a credential of the controller. The four fields above are then only set by Current.
	Files *FileCredential
}

// Current returns the endpoint with what its files hold now. If they cannot be used, it has what they last held.
func (e Endpoint) Current() Endpoint {
	if e.Files == nil {
		return e
	}
	loaded, _ := e.Files.load() // Resolver.Credentials reports the error.
	return loaded.Endpoint
}

// SameTLS reports whether a connection to one endpoint serves the other too.
func (e Endpoint) SameTLS(other Endpoint) bool {
	e.APIKey, other.APIKey = "", ""
	return e == other
}

// String leaves out the credentials, so that printing an Endpoint is safe.
func (e Endpoint) String() string { return e.HostPort }

var cloudName = regexp.MustCompile(`(?i)\.(tmprl\.cloud|api\.temporal\.io)\.?(:\d+)?$`)

// IsCloud reports whether the server is Temporal Cloud. Behind a private link, only ServerName shows that.
func (e Endpoint) IsCloud() bool {
	return cloudName.MatchString(e.HostPort) || cloudName.MatchString(e.ServerName)
}

// TLSConfig returns nil for an endpoint without TLS.
func (e Endpoint) TLSConfig() (*tls.Config, error) {
	if e == (Endpoint{HostPort: e.HostPort}) {
		return nil, nil
	}
	config := &tls.Config{ServerName: e.ServerName, MinVersion: tls.VersionTLS12}
	if e.Roots != "" {
		roots, err := x509.SystemCertPool()
		if err != nil || e.Files != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(e.Roots))
		config.RootCAs = roots
	}
	if e.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(e.Certificate), []byte(e.Key))
		if err != nil {
			return nil, fmt.Errorf("load the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
