// Package checks runs the entries of analysis.checks, each as a signal. A check is asked in the background, so a slow
// provider never delays a reconcile.
package checks

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/outbound"
	"github.com/rollcall/rollcall/internal/signals"
)

// retryInterval is the longest time until a provider that was unreachable is asked again.
const retryInterval = 10 * time.Second

// Runner asks the providers. It is safe for concurrent use.
type Runner struct {
	Endpoints outbound.Endpoints
	HTTP      *outbound.Client
}

// question is one window of one check.
type question struct {
	analysis.Check
	target, current analysis.Subject
	// at is the end of the window. currentAt is earlier if the current version has been replaced, and gets no new work.
	at, currentAt time.Time
	share         analysis.Percent
	dryRun        bool
}

// Signal returns the signal for a check.
func (r *Runner) Signal(check analysis.Check) signals.Definition {
	return signals.Definition{New: func() signals.Provider {
		return &provider{ask: r.ask, check: check, last: analysis.CheckResult{
			Result: v1alpha1.SignalNoData, Waits: true, Message: "Its first window has not been measured.",
		}}
	}}
}

// provider is one check during one step.
type provider struct {
	ask   func(context.Context, question) analysis.CheckResult
	check analysis.Check

	mu      sync.Mutex
	last    analysis.CheckResult
	running bool
	nextAt  time.Time
}

// Measure returns the last result at once, and starts to ask for the next one if that is due. Windows do not overlap,
// and the first one lies wholly within the step.
func (p *provider) Measure(ctx context.Context, r *signals.Reader) analysis.Measurement {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if !p.running && !r.Ended() && !now.Before(p.nextAt) && now.Sub(r.Since.Time) >= p.check.Window {
		q := question{
			Check: p.check, target: r.Subjects.Target, current: r.Subjects.Current, at: now, currentAt: now, share: r.Share,
		}
		if r.Promoted {
			q.currentAt = r.RoutedSince
		}
		p.running = true
		go func() { p.record(q, p.ask(context.WithoutCancel(ctx), q)) }()
	}
	if r.Ended() {
		return analysis.Measurement{} // A check does not look back at an earlier step.
	}
	return analysis.Measurement{Check: &analysis.CheckMeasurement{Check: p.check, CheckResult: p.last}}
}

func (p *provider) record(q question, result analysis.CheckResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last, p.running, p.nextAt = result.After(p.last), false, q.at.Add(q.Window)
	if result.Result == v1alpha1.SignalUnreachable {
		p.nextAt = q.at.Add(min(q.Window, retryInterval))
	}
}

// Try runs each check once, with one version in both roles. It returns when all have answered.
func (r *Runner) Try(ctx context.Context, checks []analysis.Check, version analysis.Subject) []v1alpha1.SignalStatus {
	results, now := make([]v1alpha1.SignalStatus, len(checks)), time.Now()
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			result := r.ask(ctx, question{
				Check: check, target: version, current: version, at: now, currentAt: now, share: 100, dryRun: true,
			})
			results[i] = analysis.CheckMeasurement{Check: check, CheckResult: result}.Status()
		})
	}
	running.Wait()
	return results
}
