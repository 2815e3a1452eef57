// Package signals has what the signals of the analysis share: the interface of a provider, and the reads from Temporal
// that providers are built from. Each subpackage is one provider.
package signals

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Provider measures one signal in one window. It may remember what it has seen, and must also work after it has lost
// that memory. Its methods are never called concurrently.
type Provider interface {
	// Measure does not need to set the Window of its result, or Counts.Share. If a read fails, the result is dropped.
	Measure(context.Context, *Reader) analysis.Measurement
}

// Definition says when a signal is measured, and by what.
type Definition struct {
	// New returns the provider for one window.
	New func() Provider
	// Applies reports whether the signal can say anything about this target. Nil means always.
	Applies func(analysis.Query) bool
	// Interval is the least time between two measurements. With zero, the signal is measured as often as any.
	Interval time.Duration
}

// Measure runs a provider, and does what is the same for all signals. After an error, the result must not be used.
func Measure(
	ctx context.Context, provider Provider, deployment temporal.Deployment, query analysis.Query,
) (analysis.Measurement, *state.Error) {
	r := &Reader{Deployment: deployment, Query: query}
	m := r.complete(provider.Measure(ctx, r))
	if query.Promoted && m.Check == nil && r.Fails(m) && (query.OutageSeen || r.previousFailsAlike(ctx, m)) {
		m.Excused, m.Outage = true, true
		m.Note = "Workflows of " + string(query.Current) + " have failed in the same way, so this looks like an outage."
	}
	if r.noProblemsAttribute && m.Note == "" {
		m.Note = "The server does not report stuck workflows, so this signal may miss some. That needs Temporal 1.30."
	}
	return m, r.err
}

func (r *Reader) complete(m analysis.Measurement) analysis.Measurement {
	m.Window = r.Window
	if m.Counts.Share == 0 {
		m.Counts.Share = r.Share.Fraction()
	}
	return m
}

// Fails reports whether a measurement would fail the analysis. Only then is it worth looking for examples.
func (r *Reader) Fails(m analysis.Measurement) bool {
	return r.err == nil && r.Policy.Judge(r.complete(m)) != analysis.Nothing
}
