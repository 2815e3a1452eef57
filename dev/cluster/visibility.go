package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/dev/process"
)

// VisibilityStore is the entry for a visibility store in a Temporal server's configuration.
type VisibilityStore string

// SQLite keeps the data in the server's memory.
const SQLite VisibilityStore = `{sql: {pluginName: sqlite, databaseName: default, connectAddr: localhost,
    connectProtocol: tcp, connectAttributes: {mode: memory, cache: private}, maxConns: 1, maxIdleConns: 1}}`

// Database is a running server. It makes a new, empty store with Temporal's schema for each name.
type Database func(ctx context.Context, name string) (VisibilityStore, error)

// StartPostgreSQL starts a server that ends with the cluster.
func (c *Cluster) StartPostgreSQL(ctx context.Context, peers Peers) (Database, error) {
	dir, port, err := c.databaseHome()
	if err != nil {
		return nil, err
	}
	initdb := filepath.Join(filepath.Dir(peers.Postgres), "initdb")
	err = runOnce(ctx, asUser(initdb, "--pgdata="+dir, "--username=temporal", "--auth=trust", "--encoding=UTF8",
		"--no-sync"))
	if err != nil {
		return nil, err
	}
	command := asUser(peers.Postgres, "-D", dir, "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
	server, err := c.Run("postgres", nil, command[0], command[1:]...)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, name string) (VisibilityStore, error) {
		tool := []string{peers.SQLTool, "--plugin=postgres12", "--port=" + port, "--user=temporal", "--database=" + name}
		return VisibilityStore(fmt.Sprintf(`{sql: {pluginName: postgres12, databaseName: %s, user: temporal,
    connectAddr: "127.0.0.1:%s", connectProtocol: tcp, maxConns: 5}}`, name, port)), runSteps(ctx, server, tool,
				[]string{"create"}, []string{"setup-schema", "--version=0.0"},
				[]string{"update-schema", "--schema-name=postgresql/v12/visibility"})
	}, nil
}

// StartOpenSearch starts a server that ends with the cluster. It runs in a home directory of its own, with no plugins.
func (c *Cluster) StartOpenSearch(_ context.Context, peers Peers) (Database, error) {
	dir, port, err := c.databaseHome()
	transport, transportErr := FreePort()
	if err := errors.Join(err, transportErr); err != nil {
		return nil, err
	}
	for name, text := range map[string]string{
		"jvm.options":       "-Xmx512m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n",
		"log4j2.properties": "appender.0.type=Console\nappender.0.name=out\nrootLogger.appenderRef.0.ref=out\n",
		"opensearch.yml": fmt.Sprintf(`{discovery.type: single-node, network.host: 127.0.0.1, http.port: %s,
transport.port: %s, path.data: %[3]s/data, path.logs: %[3]s/logs,
cluster.routing.allocation.disk.threshold_enabled: false}`, port, transport, dir),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	installed := filepath.Dir(filepath.Dir(peers.OpenSearch))
	for _, name := range []string{"bin", "lib", "modules"} {
		if err := os.Symlink(filepath.Join(installed, name), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	command := asUser(peers.OpenSearch)
	server, err := c.Run("opensearch", []string{
		"PATH=" + os.Getenv("PATH"), "OPENSEARCH_JAVA_HOME=" + peers.JavaHome, "OPENSEARCH_PATH_CONF=" + dir,
		"OPENSEARCH_HOME=" + dir, "OPENSEARCH_TMPDIR=" + dir,
	}, command[0], command[1:]...)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, name string) (VisibilityStore, error) {
		index := "temporal_visibility_v1_" + name // The schema applies to the indexes with this prefix.
		return VisibilityStore(fmt.Sprintf(`{elasticsearch: {version: v7, url: {scheme: http, host: "127.0.0.1:%s"},
    indices: {visibility: %s}}}`, port, index)), runSteps(ctx, server,
				[]string{peers.ElasticsearchTool, "--endpoint=http://127.0.0.1:" + port},
				[]string{"setup-schema"}, []string{"create-index", "--index=" + index})
	}, nil
}

// nobody is the user that runs a database if we are root, because both databases refuse to run as root.
const nobody = 65534

func asUser(command ...string) []string {
	if os.Geteuid() != 0 {
		return command
	}
	setpriv, _ := exec.LookPath("setpriv") // FindPeers has checked that it exists.
	id := strconv.Itoa(nobody)
	return append([]string{setpriv, "--reuid=" + id, "--regid=" + id, "--clear-groups", "--pdeathsig=keep"}, command...)
}

// databaseHome returns a free port, and a directory that asUser may write and that is removed with the cluster.
func (c *Cluster) databaseHome() (dir, port string, err error) {
	if dir, err = os.MkdirTemp("", "rollcall-database-"); err != nil {
		return "", "", err
	}
	c.onStop(func() { _ = os.RemoveAll(dir) }) // It is only temporary files.
	if port, err = FreePort(); err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	return dir, port, err
}

// runSteps runs a tool once for each list of arguments. It repeats a step that fails while the server is starting.
func runSteps(ctx context.Context, server *process.Process, tool []string, steps ...[]string) error {
	for _, args := range steps {
		err := await(ctx, server, func(ctx context.Context) error { return runOnce(ctx, slices.Concat(tool, args)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func runOnce(ctx context.Context, command []string) error {
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", command, err, output)
	}
	return nil
}
