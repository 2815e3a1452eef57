// Command localcluster runs Rollcall on the local cluster.
//
//	localcluster demo    shows a rollout and a broken release, and ends
//	localcluster up      leaves everything running until Ctrl-C
//	localcluster build   only finds or builds the programs
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/dev/cluster"
)

const controllerNamespace = "rollcall-system"

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, strings.Join(os.Args[1:], " "))
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "localcluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, command string) error {
	scene, known := map[string]func(context.Context, *cluster.Cluster) error{"demo": demo, "up": stayUp, "build": nil}[command]
	if !known {
		return errors.New("usage: localcluster demo|up|build")
	}
	programs, err := cluster.FindPrograms(ctx, os.Stderr)
	if err != nil || scene == nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager, Temporal and Rollcall...")
	c, err := cluster.Start(ctx, programs)
	if err != nil {
		return err
	}
	defer c.Stop()
	config, err := c.ControllerAccount(ctx, controllerNamespace)
	if err != nil {
		return err
	}
	if _, err := c.StartController(cluster.Controller{Namespace: controllerNamespace, Config: config}); err != nil {
		return err
	}
	if err := applyConnection(ctx, c); err != nil {
		return err
	}
	return scene(ctx, c)
}

// applyConnection applies the example, pointed at this cluster's Temporal.
func applyConnection(ctx context.Context, c *cluster.Cluster) error {
	example, err := os.ReadFile(filepath.Join(c.Programs.Root, "examples", "manifests", "connection.yaml"))
	if err != nil {
		return err
	}
	_, err = c.Kubectl(ctx, strings.ReplaceAll(string(example), "temporal-frontend.temporal:7233", c.Temporal), "apply", "-f", "-")
	return err
}

func stayUp(ctx context.Context, c *cluster.Cluster) error {
	fmt.Printf(`
The cluster is up, with the Connection "temporal" in the namespace "default".

  kubectl    %[1]s
  Temporal   %[2]s
  logs       %[3]s

In another terminal:

  export KUBECONFIG=%[4]s TEMPORAL_ADDRESS=%[2]s
  export PATH=%[5]s:$PATH
  kubectl apply -f examples/manifests/orders.yaml
  kubectl get workerdeployments --watch

Ctrl-C stops everything.
`, c.Programs.Kubectl, c.Temporal, c.Dir, c.Kubeconfig, filepath.Dir(c.Programs.Kubectl))
	<-ctx.Done()
	return nil
}
