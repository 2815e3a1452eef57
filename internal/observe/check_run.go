package observe

import (
	"context"
	"sync/atomic"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/signals"
)

// Checks runs the entries of analysis.checks.
type Checks interface {
	Signal(analysis.Check) signals.Definition
	// Try runs each check once against one version.
	Try(context.Context, []analysis.Check, analysis.Subject) []v1alpha1.SignalStatus
}

// checkRun is a request of "rollcall check" that runs in the background. result is set at its end.
type checkRun struct {
	result atomic.Pointer[v1alpha1.CheckRun]
}

// readCheckRun runs one request at a time. A restart of the controller only runs it again.
func (r *reader) readCheckRun(ctx context.Context) {
	s, run := r.Snapshot, r.Cache.checkRun
	request, due := steering.AcceptedCheck(s)
	var result *v1alpha1.CheckRun
	if run != nil {
		result = run.result.Load()
	}
	switch {
	case run != nil && result == nil:
		s.CheckRunning = due
	case !due:
		r.Cache.checkRun = nil
	case result != nil && result.Request == request.Written():
		s.CheckRun = result
	default:
		run = &checkRun{}
		r.Cache.checkRun, s.CheckRunning = run, true
		runner, checks, version := r.Checks, s.AnalysisPolicy().Checks, s.CheckSubject(request.Build)
		go func() {
			results := runner.Try(context.WithoutCancel(ctx), checks, version)
			run.result.Store(&v1alpha1.CheckRun{Request: request.Written(), Results: results})
		}()
	}
}
