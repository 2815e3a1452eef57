package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	orderQueue  = "orders"
	pinnedOrder = "order-awaiting-approval"
)

// orders is the application: it starts workflows, and counts where they ran.
type orders struct {
	temporal client.Client

	mu     sync.Mutex
	packed map[string]int
	lost   int
	failed error
}

func newOrders(address string) (*orders, error) {
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := client.Dial(client.Options{HostPort: address, Logger: logger})
	return &orders{temporal: temporal, packed: map[string]int{}}, err
}

func (o *orders) close() { o.temporal.Close() }

// placeContinuously places five orders a second until the context ends.
func (o *orders) placeContinuously(ctx context.Context) {
	go wait.UntilWithContext(ctx, func(ctx context.Context) { go o.place(ctx) }, 200*time.Millisecond)
}

func (o *orders) place(ctx context.Context) {
	var build string
	options := client.StartWorkflowOptions{TaskQueue: orderQueue, WorkflowExecutionTimeout: 5 * time.Minute}
	run, err := o.temporal.ExecuteWorkflow(ctx, options, "Order")
	if err == nil {
		err = run.Get(ctx, &build)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.packed[build]++
	} else if ctx.Err() == nil {
		o.lost++
		o.failed = fmt.Errorf("an order was lost: %w", err)
	}
}

// summarize says on which versions the orders ran since the last call, and resets the counts.
func (o *orders) summarize() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var counts []string
	for _, build := range slices.Sorted(maps.Keys(o.packed)) {
		counts = append(counts, fmt.Sprintf("%d ran on %s", o.packed[build], build))
	}
	if o.lost > 0 {
		counts = append(counts, fmt.Sprintf("%d failed", o.lost))
	}
	o.packed, o.lost = map[string]int{}, 0
	return strings.Join(counts, ", ") + "."
}

func (o *orders) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failed
}

func (o *orders) openPinned(ctx context.Context) error {
	options := client.StartWorkflowOptions{ID: pinnedOrder, TaskQueue: orderQueue}
	_, err := o.temporal.ExecuteWorkflow(ctx, options, "Order", map[string]bool{"awaitApproval": true})
	return err
}

func (o *orders) approvePinned(ctx context.Context) (build string, err error) {
	if err := o.temporal.SignalWorkflow(ctx, pinnedOrder, "", "approve", nil); err != nil {
		return "", err
	}
	err = o.temporal.GetWorkflow(ctx, pinnedOrder, "").Get(ctx, &build)
	return build, err
}
