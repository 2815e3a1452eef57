package main

import (
	"context"
	"errors"
	"os"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

// Parcel is the argument of Pack.
type Parcel struct {
	// PackingSeconds is how long the activity runs and occupies a worker slot.
	PackingSeconds int `json:"packingSeconds,omitempty"`
	// Poisoned fails the activity once a second on any version, as bad input would.
	Poisoned bool `json:"poisoned,omitempty"`
	// DatabaseDown fails every attempt on any version, as an outage would.
	DatabaseDown bool `json:"databaseDown,omitempty"`
}

// pack wraps Pack with the simulated bugs.
func (b behaviour) pack(ctx context.Context, parcel Parcel) (string, error) {
	inGate := activity.GetInfo(ctx).WorkflowType.Name == "SmokeTest"
	switch {
	case b.packingError != "":
		return "", errors.New(b.packingError)
	case b.fault == faultActivitiesFail, b.fault == faultPackingFails && !inGate:
		return "", errors.New("the warehouse does not answer")
	case b.fault == faultSlow:
		parcel.PackingSeconds *= 8
	}
	return Pack(ctx, parcel)
}

// Pack returns the build ID of its worker.
func Pack(ctx context.Context, parcel Parcel) (string, error) {
	switch {
	case parcel.Poisoned:
		return "", retryInOneSecond("the address cannot be parsed")
	case parcel.DatabaseDown:
		return "", errors.New("the database refuses connections")
	}
	select {
	case <-time.After(time.Duration(parcel.PackingSeconds) * time.Second):
		return os.Getenv("TEMPORAL_WORKER_BUILD_ID"), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// CheckStock polls by failing: it fails once a second until the given attempt.
func CheckStock(ctx context.Context, attempts int32) error {
	if activity.GetInfo(ctx).Attempt < attempts {
		return retryInOneSecond("the item is not in stock yet")
	}
	return nil
}

func retryInOneSecond(message string) error {
	return temporal.NewApplicationErrorWithOptions(message, "",
		temporal.ApplicationErrorOptions{NextRetryDelay: time.Second})
}
