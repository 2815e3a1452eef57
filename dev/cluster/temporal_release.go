package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"
)

// serverConfig runs all services in one process, with their own data in memory.
const serverConfig = `log: {stdout: true, level: error}
global: {membership: {maxJoinDuration: 30s, broadcastAddress: 127.0.0.1}}
dcRedirectionPolicy: {policy: noop}
dynamicConfigClient: {filepath: %q, pollInterval: 1h}
persistence:
  numHistoryShards: 1
  defaultStore: default
  visibilityStore: visibility
  datastores: {default: %s, visibility: %s}
clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: active
  currentClusterName: active
  clusterInformation:
    active: {enabled: true, initialFailoverVersion: 1, rpcName: frontend, rpcAddress: %q}
services:
%s`

// StartTemporalRelease starts one of Temporal's own server programs, with the settings FastTemporal. Its HTTP API is
// off.
func (c *Cluster) StartTemporalRelease(
	ctx context.Context, program string, visibility VisibilityStore,
) (server TemporalServer, err error) {
	var ports [8]string
	for i := range ports {
		if ports[i], err = FreePort(); err != nil {
			return server, err
		}
	}
	var services, settings strings.Builder
	for i, service := range []string{"frontend", "history", "matching", "worker"} {
		fmt.Fprintf(&services, "  %s: {rpc: {grpcPort: %s, membershipPort: %s, bindOnLocalHost: true}}\n",
			service, ports[2*i], ports[2*i+1])
	}
	for _, setting := range FastTemporal {
		key, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&settings, "%s: [{value: %s}]\n", key, value)
	}
	name := "temporal-" + ports[0]
	server.Address = "127.0.0.1:" + ports[0]
	settingsPath := filepath.Join(c.Dir, name+"-settings.yaml")
	config := fmt.Sprintf(serverConfig, settingsPath, SQLite, visibility, server.Address, &services)
	for path, text := range map[string]string{settingsPath: settings.String(),
		filepath.Join(c.Dir, name+".yaml"): config} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return server, err
		}
	}
	server.Process, err = c.Run(name, []string{"HOME=" + c.Dir, lessGC}, program,
		"--root="+c.Dir, "--config=.", "--env="+name, "--allow-no-auth", "start")
	if err != nil {
		return server, err
	}
	return server, server.await(ctx, func(ctx context.Context, service workflowservice.WorkflowServiceClient) {
		// This fails until the server is up, and again once the namespace exists.
		_, _ = service.RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
			Namespace: "default", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
		})
	})
}
