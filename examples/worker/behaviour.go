package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nexus-rpc/sdk-go/nexus"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// flaw is how a release of this worker is broken. An image has it built in, as WORKER_FLAW.
type flaw string

const (
	flawCrashes        flaw = "crashes"
	flawSilent         flaw = "silent"
	flawGateFails      flaw = "gatefails"
	flawGatePanics     flaw = "gatepanics"
	flawOrdersFail     flaw = "ordersfail"
	flawOrdersPanic    flaw = "orderspanic"
	flawActivitiesFail flaw = "activitiesfail"
	flawNoWorkflows    flaw = "noworkflows"
	flawActivitiesOnly flaw = "activitiesonly"
	flawWorkflowsOnly  flaw = "workflowsonly"
)

// behaviour is what the demo and the tests vary. A real worker needs none of it.
type behaviour struct {
	flaw   flaw
	queues []string
	// identity is what the SDK's default would be in a real pod, whose host name is its own.
	identity string
	// startDelay comes before the first poll, and queueDelay between one queue and the next.
	startDelay, queueDelay time.Duration
	heartbeatInterval      time.Duration
	activitySlots          int
	nexus                  bool
}

func behaviourFromEnvironment() behaviour {
	// What is unset or unreadable stays zero, which is the default of each.
	duration := func(name string) time.Duration { d, _ := time.ParseDuration(os.Getenv(name)); return d }
	slots, _ := strconv.Atoi(os.Getenv("ACTIVITY_SLOTS"))
	return behaviour{
		flaw:              flaw(os.Getenv("WORKER_FLAW")),
		queues:            strings.FieldsFunc(os.Getenv("TASK_QUEUES"), func(r rune) bool { return r == ',' }),
		identity:          fmt.Sprintf("%d@%s@", os.Getpid(), os.Getenv("HOSTNAME")),
		startDelay:        duration("START_DELAY"),
		queueDelay:        duration("QUEUE_DELAY"),
		heartbeatInterval: duration("HEARTBEAT_INTERVAL"),
		activitySlots:     slots,
		nexus:             os.Getenv("SERVE_NEXUS") != "",
	}
}

func (b behaviour) beforeConnecting() {
	if b.flaw == flawCrashes {
		fmt.Fprintln(os.Stderr, "worker: the price list cannot be read")
		os.Exit(3)
	}
	if b.flaw == flawSilent {
		<-worker.InterruptCh()
		os.Exit(0)
	}
	time.Sleep(b.startDelay)
}

func (b behaviour) beforeQueue(index int) {
	if index > 0 {
		time.Sleep(b.queueDelay)
	}
}

func (b behaviour) tune(options worker.Options) worker.Options {
	options.MaxConcurrentActivityExecutionSize = b.activitySlots
	options.MaxConcurrentActivityTaskPollers, options.MaxConcurrentNexusTaskPollers = 1, 1
	options.DisableWorkflowWorker = b.flaw == flawActivitiesOnly
	options.LocalActivityWorkerOnly = b.flaw == flawWorkflowsOnly
	return options
}

func (b behaviour) register(w worker.Worker) error {
	w.RegisterActivityWithOptions(b.pack, activity.RegisterOptions{Name: "Pack"})
	if b.flaw != flawActivitiesOnly && b.flaw != flawNoWorkflows {
		w.RegisterWorkflowWithOptions(b.order, workflow.RegisterOptions{Name: "Order"})
		w.RegisterWorkflowWithOptions(b.smokeTest, workflow.RegisterOptions{Name: "SmokeTest"})
	}
	if !b.nexus {
		return nil
	}
	service := nexus.NewService("orders")
	err := service.Register(nexus.NewSyncOperation("pack", func(ctx context.Context, seconds int, _ nexus.StartOperationOptions) (string, error) {
		return Pack(ctx, seconds)
	}))
	w.RegisterNexusService(service)
	return err
}
