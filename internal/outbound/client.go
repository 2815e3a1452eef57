// Package outbound is the one HTTP client for addresses that users give us. It follows no redirect, and limits time and
// size. No error of this package has a URL or any text of a reply.
package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	timeout      = 10 * time.Second
	maxReplySize = 1 << 20
	// maxRequestsPerTenant keeps one namespace with servers that hang from using up the controller's connections.
	maxRequestsPerTenant = 32
)

// Error completes the sentence "The server cannot be used: ...". It is safe to show.
type Error string

func (e Error) Error() string { return string(e) }

// StatusError is a reply with a status other than 2xx.
type StatusError int

func (e StatusError) Error() string {
	text := fmt.Sprintf("it answers with HTTP %d %s", int(e), http.StatusText(int(e)))
	if e/100 == 3 {
		text += ", and redirects are not followed"
	}
	return strings.TrimSpace(text)
}

// Client is safe for concurrent use.
type Client struct {
	Allowed Allowed
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)

	mu sync.Mutex
	// running counts the requests of each Endpoint.Caller.
	running map[string]int
}

// NewClient returns a client for the real network.
func NewClient(allowed Allowed) *Client {
	return &Client{Allowed: allowed, Resolve: net.DefaultResolver.LookupNetIP, Dial: (&net.Dialer{}).DialContext}
}

// Message is a request's body. ID stays the same when the message is sent again.
type Message struct {
	ID, ContentType string
	Body            []byte
}

// Post sends a message, and returns the reply. If the endpoint has a signing key, it signs the message as the Standard
// Webhooks specification says.
func (c *Client) Post(ctx context.Context, to Endpoint, message Message) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL(), bytes.NewReader(message.Body))
	if err != nil {
		return nil, errBadURL
	}
	request.Header.Set("Content-Type", message.ContentType)
	if to.signer != nil {
		now := time.Now()
		signature, _ := to.signer.Sign(message.ID, now, message.Body) // Computing an HMAC cannot fail.
		request.Header.Set("Webhook-Id", message.ID)
		request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
		request.Header.Set("Webhook-Signature", signature)
	}
	reply, err := c.RoundTripper(to).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

// RoundTripper sends requests to an endpoint. It returns only complete replies with a status of 2xx. Its errors are an
// Error or a StatusError.
func (c *Client) RoundTripper(to Endpoint) http.RoundTripper { return roundTripper{c, to} }

type roundTripper struct {
	*Client
	to Endpoint
}

func (t roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	defer t.count(t.to.Caller, -1)
	if t.count(t.to.Caller, 1) > maxRequestsPerTenant {
		return nil, Error("too many requests of this namespace are waiting for an answer")
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeout)
	defer cancel()
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "rollcall")
	if user := t.to.url.User; t.to.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.to.token)
	} else if password, _ := user.Password(); user != nil {
		request.SetBasicAuth(user.Username(), password)
	}
	reply, err := t.transport(request.URL.Scheme == "https").RoundTrip(request)
	if err != nil {
		return nil, describe(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return nil, StatusError(reply.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxReplySize))
	if err != nil {
		return nil, describe(err)
	}
	return &http.Response{StatusCode: reply.StatusCode, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// transport is for one request. So a tenant never gets a connection that was opened for somebody else.
func (t roundTripper) transport(usesTLS bool) *http.Transport {
	transport := &http.Transport{
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: timeout,
		TLSClientConfig: &tls.Config{RootCAs: t.to.roots, MinVersion: tls.VersionTLS12},
		DialContext:     t.Dial, Proxy: http.ProxyFromEnvironment,
	}
	if t.to.Tenant != "" {
		// A proxy would resolve the name itself, where the guard cannot see it.
		transport.Proxy, transport.DialContext = nil, func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			return t.dialForTenant(ctx, hostPort, usesTLS)
		}
	}
	return transport
}

func (c *Client) count(caller string, delta int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = map[string]int{}
	}
	if c.running[caller] += delta; c.running[caller] == 0 {
		delete(c.running, caller)
	}
	return c.running[caller]
}

// describe never quotes err, which may have the address or bytes from the server.
func describe(err error) Error {
	if ours, ok := errors.AsType[Error](err); ok {
		return ours
	}
	_, noName := errors.AsType[*net.DNSError](err)
	_, notTrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case noName:
		return "its name cannot be resolved"
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		return "it does not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "it refuses the connection"
	case notTrusted:
		return "its certificate is not valid for it, or not trusted; for a private CA, add ca.crt to the Secret"
	case tooLarge:
		return "its reply is larger than 1 MiB"
	}
	return "the connection fails, or the server does not speak the URL's protocol"
}
