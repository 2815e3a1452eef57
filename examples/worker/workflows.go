package main

import (
	"context"
	"errors"
	"os"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// OrderRequest is the argument of Order.
type OrderRequest struct {
	// AwaitApproval keeps the order open until it gets the signal "approve".
	AwaitApproval bool `json:"awaitApproval,omitempty"`
	// PackingSeconds is how long the activity runs and occupies a worker slot.
	PackingSeconds int `json:"packingSeconds,omitempty"`
	// PackingQueue is where the activity runs, if not on the workflow's own queue.
	PackingQueue string `json:"packingQueue,omitempty"`
	// Declined fails the order on any version, as an outage of the payment service would.
	Declined bool `json:"declined,omitempty"`
}

// order wraps Order with the simulated bugs that the gate does not detect.
func (b behaviour) order(ctx workflow.Context, request OrderRequest) (build string, err error) {
	switch {
	case b.fault == faultOrdersPanic:
		panic("the tax table is nil")
	case b.fault == faultOrdersFail && !request.AwaitApproval:
		return "", temporal.NewNonRetryableApplicationError("the tax table has no such country", "OrderFailed", nil)
	case request.Declined:
		return "", temporal.NewNonRetryableApplicationError("the payment service is down", "OrderFailed", nil)
	}
	return Order(ctx, request)
}

// Order is pinned to the version on which it starts. It returns the build ID that packed it.
func Order(ctx workflow.Context, request OrderRequest) (build string, err error) {
	if request.AwaitApproval {
		workflow.GetSignalChannel(ctx, "approve").Receive(ctx, nil)
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: request.PackingQueue, StartToCloseTimeout: 10 * time.Minute,
	})
	err = workflow.ExecuteActivity(ctx, Pack, request.PackingSeconds).Get(ctx, &build)
	return build, err
}

// pack wraps Pack with a simulated bug.
func (b behaviour) pack(ctx context.Context, seconds int) (string, error) {
	if b.fault == faultActivitiesFail {
		return "", errors.New("the warehouse does not answer")
	}
	return Pack(ctx, seconds)
}

// Pack waits for the given number of seconds, and returns the build ID of its worker.
func Pack(ctx context.Context, seconds int) (string, error) {
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
		return os.Getenv("TEMPORAL_WORKER_BUILD_ID"), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// SmokeTestRequest is the argument of SmokeTest.
type SmokeTestRequest struct {
	OrderRequest
	// Fail makes the test fail with this text.
	Fail string `json:"fail,omitempty"`
}

// smokeTest is the gate workflow. It runs one order on the new version.
func (b behaviour) smokeTest(ctx workflow.Context, request SmokeTestRequest) error {
	switch b.fault {
	case faultGatePanics:
		panic("the price list is nil")
	case faultGateFails:
		request.Fail = "the test order came to the wrong total"
	default:
	}
	if request.Fail != "" {
		return temporal.NewNonRetryableApplicationError(request.Fail, "SmokeTestFailed", nil)
	}
	_, err := Order(ctx, request.OrderRequest)
	return err
}
