// Command worker is a small Temporal worker that Rollcall can roll out.
//
// The function run shows everything that a worker needs for that. It connects with the settings from the
// environment, and enables versioning with the deployment name and build ID that Rollcall injects.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func main() {
	if err := run(behaviourFromEnvironment()); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

func run(b behaviour) error {
	b.beforeConnecting()

	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	// The SDK does not read this variable. Read the file for each call, because the kubelet renews the token.
	if path := os.Getenv("TEMPORAL_API_KEY_FILE"); path != "" {
		options.Credentials = client.NewAPIKeyDynamicCredentials(func(context.Context) (string, error) {
			token, err := os.ReadFile(path)
			return string(token), err
		})
	}
	options.Logger = log.NewStructuredLogger(slog.Default())
	options.Identity = b.identity
	options.WorkerHeartbeatInterval = b.heartbeatInterval
	temporal, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer temporal.Close()

	versioning := worker.DeploymentOptions{
		UseVersioning: true,
		Version: worker.WorkerDeploymentVersion{
			DeploymentName: os.Getenv("TEMPORAL_DEPLOYMENT_NAME"),
			BuildID:        os.Getenv("TEMPORAL_WORKER_BUILD_ID"),
		},
		DefaultVersioningBehavior: workflow.VersioningBehaviorPinned,
	}
	if versioning.Version.BuildID == "" {
		versioning = worker.DeploymentOptions{}
	}
	if len(b.queues) == 0 {
		return errors.New("set TASK_QUEUES to the queues to poll, separated by commas")
	}

	stop := worker.InterruptCh()
	for i, queue := range b.queues {
		b.beforeQueue(i)
		w := worker.New(temporal, queue, b.tune(worker.Options{DeploymentOptions: versioning}))
		if err := b.register(w); err != nil {
			return err
		}
		if err := w.Start(); err != nil {
			return err
		}
		defer w.Stop()
	}
	<-stop
	return nil
}
