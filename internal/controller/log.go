package controller

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/internal/rollout"
)

// debug is the verbosity that --zap-log-level=debug turns on.
const debug = 1

// logWrite gives each write one line. A failure is no error of the controller's: the status reports it.
func logWrite(ctx context.Context, action string, fault *rollout.Error, keysAndValues ...any) {
	logger := log.FromContext(ctx).WithValues("action", action)
	if fault == nil {
		logger.Info("Write succeeded", keysAndValues...)
	} else {
		logger.Info("Write failed", append(keysAndValues, "error", fault.Message)...)
	}
}

func logAction(ctx context.Context, o rollout.Outcome) {
	logWrite(ctx, o.Action.String(), o.Err, "buildID", o.Action.Version())
}

// logDecision says what a direct pass saw, and what it waits for.
func logDecision(ctx context.Context, s *rollout.Snapshot, plan rollout.Plan) {
	logger := log.FromContext(ctx).V(debug)
	if !logger.Enabled() {
		return
	}
	var holds []string
	for _, hold := range plan.Holds {
		holds = append(holds, hold.Message)
	}
	routing := s.Routing.Value
	logger.Info("Decided", "target", s.Target, "current", routing.Current, "ramping", routing.Ramping, "rampPercentage", routing.Share,
		"holds", holds, "failedReads", fmt.Sprint(s.ReadErrors()), "took", time.Since(s.StartedAt).String(), "nextReconcile", plan.RequeueAt)
}
