// Command temporal runs a single-process Temporal server on an in-memory SQLite database.
//
// It takes the arguments of the Temporal CLI's "server start-dev" that the local cluster uses,
// so that either program can fill the role.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/schema/sqlite"
	"go.temporal.io/server/temporal"
)

const (
	loopback    = "127.0.0.1"
	clusterName = "active"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "temporal:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 || !slices.Equal(args[:2], []string{"server", "start-dev"}) {
		return errors.New(`the only command is "server start-dev"`)
	}
	flags := flag.NewFlagSet("server start-dev", flag.ExitOnError)
	port := flags.Int("port", 7233, "port of the frontend, on loopback")
	httpPort := flags.Int("http-port", 0, "port of the frontend's HTTP API, which takes Nexus requests")
	level := flags.String("log-level", "error", "least level to log")
	flags.Bool("headless", true, "ignored: there is no web interface")
	settings := &dynamicconfig.YamlLoader{}
	flags.Func("dynamic-config-value", "a setting as KEY=JSON; may be repeated", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		settings.LoadValue(dynamicconfig.MakeKey(key), []byte(`[{"value": `+value+`}]`))
		return settings.Err()
	})
	if err := flags.Parse(args[2:]); err != nil {
		return err
	}

	database := &config.SQL{
		PluginName:        sqliteplugin.PluginName,
		DatabaseName:      "temporal",
		ConnectAttributes: map[string]string{"mode": "memory", "cache": "shared"},
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, "default", false, nil)
	if err != nil {
		return err
	}
	if err := sqlite.CreateNamespaces(database, namespace); err != nil {
		return fmt.Errorf("create the default namespace: %w", err)
	}
	server, err := temporal.NewServer(
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithConfig(singleProcess(*port, *httpPort, database)),
		temporal.WithDynamicConfigClient(fixedSettings(settings.Map)),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: *level}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper {
			return authorization.NewNoopClaimMapper()
		}),
		temporal.InterruptOn(temporal.InterruptCh()),
	)
	if err != nil {
		return err
	}
	return server.Start()
}

// fixedSettings is dynamic configuration that never changes.
type fixedSettings dynamicconfig.ConfigValueMap

func (s fixedSettings) GetValue(key dynamicconfig.Key) []dynamicconfig.ConstrainedValue {
	return s[key]
}

func singleProcess(frontendPort, httpPort int, database *config.SQL) *config.Config {
	frontend := net.JoinHostPort(loopback, strconv.Itoa(frontendPort))
	service := func(port, httpPort int) config.Service {
		return config.Service{RPC: config.RPC{
			GRPCPort: port, HTTPPort: httpPort, MembershipPort: freeport.MustGetFreePort(), BindOnLocalHost: true,
		}}
	}
	return &config.Config{
		Global: config.Global{
			Membership: config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: loopback},
		},
		Persistence: config.Persistence{
			NumHistoryShards: 1,
			DefaultStore:     "sqlite",
			VisibilityStore:  "sqlite",
			DataStores:       map[string]config.DataStore{"sqlite": {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: frontend},
		Services: map[string]config.Service{
			"frontend": service(frontendPort, httpPort),
			"history":  service(freeport.MustGetFreePort(), 0),
			"matching": service(freeport.MustGetFreePort(), 0),
			"worker":   service(freeport.MustGetFreePort(), 0),
		},
	}
}
