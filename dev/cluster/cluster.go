// Package cluster runs a real Kubernetes control plane and a real Temporal server on loopback, with
// no Docker, for the demo and the end-to-end tests.
package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/dev/node"
	"github.com/rollcall/rollcall/dev/process"
)

// Cluster is Kubernetes with Rollcall's CRDs and roles installed, a node, and Temporal.
type Cluster struct {
	Programs Programs
	// Dir holds the logs and all state, and is removed by Stop.
	Dir string
	// Config, Client and Kubeconfig are an administrator's.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// AuditLog has a line of JSON for each write that a ServiceAccount asks of the API server,
	// but for those of Leases.
	AuditLog string
	// Temporal is the server's address.
	Temporal string
	// TemporalProcess is nil if the server is somebody else's.
	APIServer, TemporalProcess *process.Process

	mu    sync.Mutex
	stops []func()
}

// Options leave parts out.
type Options struct {
	// Bare leaves the CRDs and roles for the caller to install.
	Bare bool
	// Temporal, if set, is the address of a server to use instead of starting one.
	Temporal string
	// TemporalSettings, unless nil, take the place of FastTemporal.
	TemporalSettings []string
	// NoPods leaves out the node and kube-controller-manager, so that a Deployment stays a mere object.
	NoPods bool
}

// Start returns once everything answers.
func Start(ctx context.Context, programs Programs, options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "rollcall-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Programs: programs, Dir: dir, Temporal: options.Temporal,
		Kubeconfig: filepath.Join(dir, "kubeconfig"), AuditLog: filepath.Join(dir, "audit.log"),
	}
	servers, starting := errgroup.WithContext(ctx)
	if options.TemporalSettings == nil {
		options.TemporalSettings = FastTemporal
	}
	servers.Go(func() error { return c.startKubernetes(starting, options) })
	if c.Temporal == "" {
		servers.Go(func() error {
			server, err := c.StartTemporal(starting, options.TemporalSettings)
			c.Temporal, c.TemporalProcess = server.Address, server.Process
			return err
		})
	}
	if err = servers.Wait(); err == nil && !options.NoPods {
		err = c.startNode(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) startNode(ctx context.Context) error {
	stop, err := node.Start(ctx, c.Config, node.Options{
		Dir: filepath.Join(c.Dir, "pods"), Worker: c.Programs.Worker, Controller: c.Programs.Rollcall, FreePort: FreePort,
		WriteKubeconfig: func(ctx context.Context, path, namespace, account string) error {
			config, err := c.As(ctx, namespace, account)
			if err != nil {
				return err
			}
			return WriteKubeconfig(path, config)
		},
	})
	if err == nil {
		c.onStop(stop)
	}
	return err
}

// Stop ends every process, the newest first, and removes all state.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stop := range slices.Backward(c.stops) {
		stop()
	}
	c.stops = nil
	_ = os.RemoveAll(c.Dir) // It is only temporary files.
}

func (c *Cluster) onStop(stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, stop)
}

// thrift has a busy server spend memory instead of the processor time that everything else needs.
const thrift = "GOGC=300"

// Run starts a program that ends with the cluster, and logs to NAME.log in its directory.
func (c *Cluster) Run(name string, env []string, program string, args ...string) (*process.Process, error) {
	p, err := process.Start(filepath.Join(c.Dir, name+".log"), env, program, args...)
	if err == nil {
		c.onStop(func() { p.Stop(0) })
	}
	return p, err
}

// await tries until a program answers, and gives up as soon as it has ended.
func await(ctx context.Context, p *process.Process, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.Done():
			return fmt.Errorf("%s ended with code %d:\n%s", filepath.Base(p.Log), p.ExitCode(), p.Tail())
		case <-ctx.Done():
			return fmt.Errorf("%s: %w; last: %w", filepath.Base(p.Log), ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// FreePort returns a port on loopback that nobody listens on.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}
