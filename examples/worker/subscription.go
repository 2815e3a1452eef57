package main

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// SubscriptionRequest is the argument of Subscription.
type SubscriptionRequest struct {
	// AwaitSignals renews on each signal "renew". Otherwise a timer renews every five seconds.
	AwaitSignals bool `json:"awaitSignals,omitempty"`
	// StartChildren starts a child workflow at each renewal, and ContinueAsNew starts a new run.
	StartChildren bool `json:"startChildren,omitempty"`
	ContinueAsNew bool `json:"continueAsNew,omitempty"`
	// Corrupt panics at the first renewal on any version, so the workflow is stuck from then on.
	Corrupt bool `json:"corrupt,omitempty"`
}

// subscription wraps Subscription with the simulated bugs. Neither affects a workflow that a client starts on this
// version, until that workflow starts a child or a new run.
func (b behaviour) subscription(ctx workflow.Context, request SubscriptionRequest) error {
	info := workflow.GetInfo(ctx)
	switch {
	case b.fault == faultReplayBreaks:
		if err := addUnguardedTimer(ctx); err != nil {
			return err
		}
	case b.fault == faultHandoverBreaks && (info.ParentWorkflowExecution != nil || info.ContinuedExecutionRunID != ""):
		panic("the state from the previous run has an unknown format")
	}
	return Subscription(ctx, request)
}

// Subscription packs a welcome parcel, and then renews for ever. As a child, it ends at once. It is an auto-upgrade
// workflow: each of its tasks goes to the version that the routing selects at that time.
func Subscription(ctx workflow.Context, request SubscriptionRequest) error {
	if workflow.GetInfo(ctx).ParentWorkflowExecution != nil {
		return nil
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	err := workflow.ExecuteActivity(ctx, Pack, Parcel{}).Get(ctx, nil)
	for err == nil {
		if request.AwaitSignals {
			workflow.GetSignalChannel(ctx, "renew").Receive(ctx, nil)
		} else if err := workflow.Sleep(ctx, 5*time.Second); err != nil {
			return err
		}
		switch {
		case request.Corrupt:
			panic("the subscription has no customer")
		case request.StartChildren:
			err = workflow.ExecuteChildWorkflow(ctx, "Subscription", SubscriptionRequest{}).Get(ctx, nil)
		case request.ContinueAsNew:
			err = workflow.NewContinueAsNewError(ctx, "Subscription", request)
		}
	}
	return err
}
