package intercept

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Request is one request to the API server.
type Request struct {
	*http.Request
	// Resource is as in an RBAC rule, such as workerdeployments/status.
	Resource, Namespace, Name string
	Body                      []byte
}

// IsWrite reports whether the request may change something.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/subjectaccessreviews")
}

// KubernetesInterceptor answers a request, by forwarding it or not. It sees no watches.
type KubernetesInterceptor func(Request, func() *httptest.ResponseRecorder) *httptest.ResponseRecorder

// Kubernetes is an HTTPS proxy on loopback.
type Kubernetes struct {
	chain[KubernetesInterceptor]
	// Config connects through the proxy, with the credentials that it was made from.
	Config *rest.Config
	// WatchDelay holds back everything that a watch delivers, which makes a client's cache lag.
	WatchDelay atomic.Int64
	// OnWatch, if set, is told of each watch that begins.
	OnWatch atomic.Pointer[func(path, labelSelector string)]

	watches sync.Map
	server  *httptest.Server
	reverse *httputil.ReverseProxy
}

// NewKubernetes starts a proxy for an API server.
func NewKubernetes(config *rest.Config) (*Kubernetes, error) {
	backend, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Kubernetes{Config: rest.CopyConfig(config), reverse: &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(backend); r.Out.Header.Del("Accept-Encoding") },
	}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.handle))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	p.Config.Host, p.Config.CAData = p.server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

// Close ends all requests.
func (p *Kubernetes) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Drop cuts every connection, as a load balancer might.
func (p *Kubernetes) Drop() { p.server.CloseClientConnections() }

// Watching counts the open watches of a namespaced resource.
func (p *Kubernetes) Watching(resource string) (count int) {
	for _, watched := range p.watches.Range {
		if watched == resource {
			count++
		}
	}
	return count
}

func (p *Kubernetes) handle(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("watch") == "true" {
		if tell := p.OnWatch.Load(); tell != nil {
			(*tell)(r.URL.Path, r.URL.Query().Get("labelSelector"))
		}
		p.watches.Store(r, parse(r).Resource)
		defer p.watches.Delete(r)
		p.reverse.ServeHTTP(&delayed{w, r, p}, r)
		return
	}
	request := parse(r)
	forward := func() *httptest.ResponseRecorder {
		recorder := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(request.Body))
		p.reverse.ServeHTTP(recorder, r)
		return recorder
	}
	for _, interceptor := range slices.Backward(p.snapshot()) {
		inner := forward
		forward = func() *httptest.ResponseRecorder { return (*interceptor)(request, inner) }
	}
	response := forward()
	w.Header()["Content-Type"] = response.Header()["Content-Type"]
	w.WriteHeader(response.Code)
	_, _ = w.Write(response.Body.Bytes()) // The client may have been killed.
}

func parse(r *http.Request) Request {
	request := Request{Request: r}
	request.Body, _ = io.ReadAll(r.Body) // A body that was cut short is refused by the server.
	if _, rest, ok := strings.Cut(r.URL.Path, "/namespaces/"); ok {
		parts := append(strings.Split(rest, "/"), "", "", "")
		request.Namespace, request.Resource, request.Name = parts[0], strings.TrimSuffix(parts[1]+"/"+parts[3], "/"), parts[2]
	}
	return request
}

// Refusal is a response that the API server never gave.
func Refusal(code int, message string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	http.Error(recorder, message, code)
	return recorder
}

// delayed writes late for as long as the proxy says so.
type delayed struct {
	http.ResponseWriter
	request *http.Request
	proxy   *Kubernetes
}

func (d *delayed) Write(data []byte) (int, error) {
	for began := time.Now(); time.Since(began) < time.Duration(d.proxy.WatchDelay.Load()); {
		select {
		case <-d.request.Context().Done():
			return 0, d.request.Context().Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return d.ResponseWriter.Write(data)
}

func (d *delayed) Unwrap() http.ResponseWriter { return d.ResponseWriter }
