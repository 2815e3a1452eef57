package outbound

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// network stands in for DNS and for the dialer. Every connection goes to the test's own server, or fails.
type network struct {
	names  map[string][]string
	server *httptest.Server
	dialed []string
}

func (n *network) client(t *testing.T, allowed ...string) *Client {
	parsed, err := ParseAllowed(allowed)
	if err != nil {
		t.Fatal(err)
	}
	return &Client{Allowed: parsed, Resolve: n.resolve, Dial: n.dial}
}

func (n *network) resolve(_ context.Context, _, host string) (addresses []netip.Addr, _ error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	for _, address := range n.names[host] {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	return addresses, nil
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if n.dialed = append(n.dialed, address); n.server == nil {
		return nil, errors.New("no route to " + address)
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
}

func endpoint(t *testing.T, tenant string, keysAndValues ...string) Endpoint {
	data := map[string][]byte{}
	for i := 0; i < len(keysAndValues); i += 2 {
		data[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	e, err := NewEndpoint(Source{Namespace: tenant}, data)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestATenantReachesOnlyPublicHTTPSAndWhatIsAllowed(t *testing.T) {
	const public = "93.184.215.14"
	names := map[string][]string{
		"public.test": {public}, "private.test": {"10.0.0.1"}, "mixed.test": {"127.0.0.1", public},
		"listed.test":           {"10.9.0.1"},
		"prometheus.monitoring": {"10.0.0.2"},
	}
	for url, want := range map[string]string{
		"https://public.test/a": public + ":443", "https://public.test:8443": public + ":8443",
		"https://mixed.test": public + ":443", "http://listed.test": "10.9.0.1:80",
		"http://Prometheus.monitoring:9090": "Prometheus.monitoring:9090",

		"http://public.test": "", "https://private.test": "", "https://unknown.test": "",
		"http://prometheus.monitoring:9091": "", "https://public.test@private.test": "",
		"https://127.0.0.1": "", "https://0.0.0.0": "", "https://169.254.169.254": "", "https://100.64.0.1": "",
		"https://172.16.0.1": "", "https://192.168.0.1": "", "https://224.0.0.1": "", "https://[::1]": "",
		"https://[::]": "", "https://[fd00::1]": "", "https://[fe80::1%25eth0]": "", "https://[::ffff:10.0.0.1]": "",
		"https://[64:ff9b::a00:1]": "", "https://[2002:a00:1::]": "",
	} {
		n := &network{names: names}
		c, to := n.client(t, "10.9.0.0/16", "prometheus.monitoring:9090"), endpoint(t, "shop", "url", url)
		_, err := c.Post(t.Context(), to, Message{})
		if got := strings.Join(n.dialed, " "); got != want || errors.Is(err, errNotAllowed) != (want == "") {
			t.Errorf("%s: dialed %q, want %q; the error is: %v", url, got, want, err)
		}
		if err := c.Check(t.Context(), to); (err != nil) != (want == "") {
			t.Errorf("%s: Check gives %v", url, err)
		}
	}
}

func TestANameThatChangesItsAddressIsCheckedAgainWhenDialling(t *testing.T) {
	n := &network{names: map[string][]string{"a.test": {"93.184.215.14"}}}
	c, to := n.client(t), endpoint(t, "shop", "url", "https://a.test")
	if err := c.Check(t.Context(), to); err != nil {
		t.Fatal(err)
	}
	n.names["a.test"] = []string{"10.0.0.1"}
	if _, err := c.Post(t.Context(), to, Message{}); !errors.Is(err, errNotAllowed) || len(n.dialed) > 0 {
		t.Errorf("dialed %v: %v", n.dialed, err)
	}
}

func TestRepliesAreLimitedAndNeverQuoted(t *testing.T) {
	for path, want := range map[string]string{
		"redirect": "HTTP 307 Temporary Redirect, and redirects are not followed", "error": "HTTP 500",
		"large": "larger than 1 MiB", "garbage": "does not speak", "untrusted": "add ca.crt",
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path {
			case "redirect":
				http.Redirect(w, r, "https://example.com/hidden", http.StatusTemporaryRedirect)
			case "error":
				http.Error(w, "hidden", http.StatusInternalServerError)
			case "large":
				_, _ = w.Write(make([]byte, maxReplySize+1))
			default:
				conn, _, _ := http.NewResponseController(w).Hijack()
				fmt.Fprint(conn, "hidden\r\n\r\n")
				conn.Close()
			}
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		if path == "untrusted" {
			ca = ""
		}
		n := &network{server: server, names: map[string][]string{"example.com": {"93.184.215.14"}}}
		_, err := n.client(t).Post(t.Context(), endpoint(t, "shop", "url", "https://example.com/hidden", "ca.crt", ca),
			Message{})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hidden") ||
			strings.Contains(text, "example.com") || len(n.dialed) != 1 {
			t.Errorf("%s: after %d connections: %s", path, len(n.dialed), text)
		}
	}
}

func TestAClusterWideEndpointGetsASignedMessageOverPlainHTTP(t *testing.T) {
	const key = "whsec_c2lnbmluZy1rZXk="
	verifier, _ := standardwebhooks.NewWebhook(key)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, verifier.Verify(body, r.Header), r.Header["Webhook-Id"], r.Header["Authorization"])
	}))
	defer server.Close()
	to := endpoint(t, "", "url", "\uFEFF"+server.URL+"\r\n", "signingKey", key+"\n", "token", " abc\n")
	reply, err := (&network{server: server}).client(t).Post(t.Context(), to, Message{ID: "7", Body: []byte("{}")})
	if want := "<nil> [7] [Bearer abc]"; string(reply) != want || err != nil {
		t.Errorf("got %q and %v, want %q", reply, err, want)
	}
}

func TestServersThatHangUseOnlyTheirOwnTenantsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := (&network{}).client(t, "a.test:80")
		c.Dial = func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe() // Nobody reads the other end.
			return conn, nil
		}
		results := make(chan error, 2*maxRequestsPerTenant)
		post := func(tenant string) {
			_, err := c.Post(t.Context(), endpoint(t, tenant, "url", "http://a.test"), Message{})
			results <- fmt.Errorf("%s: %w", tenant, err)
		}
		for range maxRequestsPerTenant + 1 {
			go post("shop")
		}
		synctest.Wait()
		go post("bank")
		counts := map[string]int{}
		for range maxRequestsPerTenant + 2 {
			counts[(<-results).Error()]++
		}
		if counts["shop: it does not answer in time"] != maxRequestsPerTenant ||
			counts["bank: it does not answer in time"] != 1 {
			t.Error(counts)
		}
	})
}

func TestMistakesAreNamedAndNotQuoted(t *testing.T) {
	for want, data := range map[string]map[string][]byte{
		"no key url":     {"URL": []byte("https://hidden.test")},
		"must start":     {"url": []byte("hidden.test/path")},
		"no spaces":      {"url": []byte("https://hidden.test/a b")},
		"without Bearer": {"url": []byte("https://a.test"), "token": []byte("Bearer hidden")},
		"not base64":     {"url": []byte("https://a.test"), "signingKey": []byte("whsec_hidden!")},
		"no PEM":         {"url": []byte("https://a.test"), "ca.crt": []byte("hidden")},
	} {
		_, err := NewEndpoint(Source{}, data)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hidden") {
			t.Errorf("got %q, want %q", text, want)
		}
	}
	for _, entry := range []string{"10.0.0.1", "prometheus", "http://prometheus:9090", "*.svc:80", "a:80/path", ":80"} {
		if _, err := ParseAllowed([]string{entry}); err == nil {
			t.Errorf("%s is accepted as an allowed address", entry)
		}
	}
}
