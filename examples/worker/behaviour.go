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

// fault is a bug that this worker simulates. The environment variable WORKER_FLAW selects it.
type fault string

const (
	faultCrashes        fault = "crashes"
	faultSilent         fault = "silent"
	faultUnversioned    fault = "unversioned"
	faultGateFails      fault = "gatefails"
	faultGatePanics     fault = "gatepanics"
	faultOrdersFail     fault = "ordersfail"
	faultOrdersPanic    fault = "orderspanic"
	faultActivitiesFail fault = "activitiesfail"
	faultPackingFails   fault = "packingfails"
	faultNexusFails     fault = "nexusfails"
	faultReplayBreaks   fault = "replaybreaks"
	faultHandoverBreaks fault = "handoverbreaks"
	faultSlow           fault = "slow"
	faultChecksStock    fault = "checksstock"
	faultNoWorkflows    fault = "noworkflows"
	faultActivitiesOnly fault = "activitiesonly"
	faultWorkflowsOnly  fault = "workflowsonly"
)

// behaviour holds the settings that the demo and the tests vary. A real worker needs none of them.
type behaviour struct {
	fault  fault
	queues []string
	// packingError makes every attempt of the activity Pack fail with this text, in addition to any fault.
	packingError string
	// identity is the SDK's default identity as it would be in a real pod. Pods of the local cluster share one host
	// name, so the identity is built from the variable HOSTNAME.
	identity string
	// startDelay is the wait before the first poll, and queueDelay is the wait between starting two queues.
	startDelay, queueDelay time.Duration
	heartbeatInterval      time.Duration
	stopTimeout            time.Duration
	activitySlots          int
	// activitiesPerSecond is the rate limit of each task queue.
	activitiesPerSecond float64
	nexus               bool
}

func behaviourFromEnvironment() behaviour {
	// A variable that is unset or invalid gives zero, which is the default for every setting.
	duration := func(name string) time.Duration { d, _ := time.ParseDuration(os.Getenv(name)); return d }
	slots, _ := strconv.Atoi(os.Getenv("ACTIVITY_SLOTS"))
	rate, _ := strconv.ParseFloat(os.Getenv("ACTIVITIES_PER_SECOND"), 64)
	return behaviour{
		activitiesPerSecond: rate,
		fault:               fault(os.Getenv("WORKER_FLAW")),
		queues:              strings.FieldsFunc(os.Getenv("TASK_QUEUES"), func(r rune) bool { return r == ',' }),
		packingError:        os.Getenv("PACKING_ERROR"),
		identity:            fmt.Sprintf("%d@%s@", os.Getpid(), os.Getenv("HOSTNAME")),
		startDelay:          duration("START_DELAY"),
		queueDelay:          duration("QUEUE_DELAY"),
		heartbeatInterval:   duration("HEARTBEAT_INTERVAL"),
		stopTimeout:         duration("STOP_TIMEOUT"),
		activitySlots:       slots,
		nexus:               os.Getenv("SERVE_NEXUS") != "",
	}
}

func (b behaviour) beforeConnecting() {
	if b.fault == faultCrashes {
		fmt.Fprintln(os.Stderr, "worker: the price list cannot be read")
		os.Exit(3)
	}
	if b.fault == faultSilent {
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
	options.MaxConcurrentActivityExecutionSize, options.WorkerStopTimeout = b.activitySlots, b.stopTimeout
	options.TaskQueueActivitiesPerSecond = b.activitiesPerSecond
	options.MaxConcurrentActivityTaskPollers, options.MaxConcurrentNexusTaskPollers = 1, 1
	options.DisableWorkflowWorker = b.fault == faultActivitiesOnly
	options.LocalActivityWorkerOnly = b.fault == faultWorkflowsOnly
	if b.fault == faultUnversioned {
		options.DeploymentOptions = worker.DeploymentOptions{}
	}
	return options
}

func (b behaviour) register(w worker.Worker) error {
	w.RegisterActivityWithOptions(b.pack, activity.RegisterOptions{Name: "Pack"})
	w.RegisterActivity(CheckStock)
	if b.fault != faultActivitiesOnly && b.fault != faultNoWorkflows {
		w.RegisterWorkflowWithOptions(b.order, workflow.RegisterOptions{Name: "Order"})
		w.RegisterWorkflowWithOptions(b.smokeTest, workflow.RegisterOptions{Name: "SmokeTest"})
		w.RegisterWorkflowWithOptions(b.subscription, workflow.RegisterOptions{
			Name: "Subscription", VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade,
		})
	}
	if !b.nexus {
		return nil
	}
	service := nexus.NewService("orders")
	pack := func(ctx context.Context, parcel Parcel, _ nexus.StartOperationOptions) (string, error) {
		if b.fault == faultNexusFails {
			return "", nexus.NewHandlerErrorf(nexus.HandlerErrorTypeInternal, "the label printer is offline")
		}
		return Pack(ctx, parcel)
	}
	err := service.Register(nexus.NewSyncOperation("pack", pack))
	w.RegisterNexusService(service)
	return err
}
