package outbound

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"code.dny.dev/ssrf"
)

// Allowed are the addresses that tenants may reach although they are private, or use plain HTTP.
type Allowed struct {
	networks []netip.Prefix
	// hostPorts are compared with the URL, before its name is resolved.
	hostPorts []string
}

// ParseAllowed takes networks such as 10.1.0.0/16, and addresses such as prometheus.monitoring:9090.
func ParseAllowed(entries []string) (allowed Allowed, err error) {
	for _, entry := range entries {
		network, networkErr := netip.ParsePrefix(entry)
		parsed, addressErr := url.Parse("//" + entry)
		switch {
		case networkErr == nil:
			allowed.networks = append(allowed.networks, network)
		case addressErr == nil && parsed.Host == entry && parsed.Hostname() != "" && parsed.Port() != "" &&
			!strings.Contains(entry, "*"):
			allowed.hostPorts = append(allowed.hostPorts, strings.ToLower(entry))
		default:
			return allowed, fmt.Errorf(
				"%q is neither a network such as 10.1.0.0/16, nor HOST:PORT such as prometheus.monitoring:9090", entry)
		}
	}
	return allowed, nil
}

var publicAddresses = ssrf.New()

// errNotAllowed is also the answer for a name that does not exist. Otherwise a tenant could find out which names the
// controller can resolve.
const errNotAllowed = Error("its address is not a public HTTPS address. For a private address or plain HTTP, ask the " +
	"controller's administrator to allow it")

// permitted returns the IP addresses of a host and port that a tenant may connect to.
func (c *Client) permitted(ctx context.Context, hostPort string, usesTLS bool) ([]string, error) {
	if slices.Contains(c.Allowed.hostPorts, strings.ToLower(hostPort)) {
		return []string{hostPort}, nil
	}
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, errNotAllowed
	}
	addresses, _ := c.Resolve(ctx, "ip", host) // There are none after an error.
	var permitted []string
	for _, address := range addresses {
		address = address.Unmap()
		listed := slices.ContainsFunc(c.Allowed.networks,
			func(network netip.Prefix) bool { return network.Contains(address) })
		if listed || usesTLS && publicAddresses.SafeAddr(address) == nil {
			permitted = append(permitted, net.JoinHostPort(address.String(), port))
		}
	}
	if len(permitted) == 0 {
		return nil, errNotAllowed
	}
	return permitted, nil
}

// dialForTenant connects to the very address that it has checked, so a name cannot change its address in between.
func (c *Client) dialForTenant(ctx context.Context, hostPort string, usesTLS bool) (conn net.Conn, err error) {
	addresses, err := c.permitted(ctx, hostPort, usesTLS)
	for _, address := range addresses[:min(len(addresses), maxAddresses)] {
		attempt, cancel := context.WithTimeout(ctx, timeout/maxAddresses)
		conn, err = c.Dial(attempt, "tcp", address)
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// maxAddresses is how many addresses of one name are tried.
const maxAddresses = 3

// Check returns the error that a request would get from the guard. It does not connect.
func (c *Client) Check(ctx context.Context, to Endpoint) error {
	if to.Tenant == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	port := cmp.Or(to.url.Port(), map[string]string{"http": "80", "https": "443"}[to.url.Scheme])
	_, err := c.permitted(ctx, net.JoinHostPort(to.url.Hostname(), port), to.url.Scheme == "https")
	return err
}
