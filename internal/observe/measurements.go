package observe

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Provider is the source of one signal of the analysis.
type Provider interface {
	// Measure does not need to set the Window of its result, or Counts.Share.
	Measure(context.Context, analysis.Query) (analysis.Measurement, *state.Error)
}

// Signals has a function for each signal, which returns its provider for one worker deployment.
type Signals map[analysis.Signal]func(temporal.Deployment) Provider

type measurements = map[state.Percent]state.Reading[analysis.Measurement]

// readMeasurements asks each signal for the measurements that are due, and takes the others from the cache.
func (r *reader) readMeasurements(ctx context.Context) {
	s := r.Snapshot
	windows := s.Windows()
	if len(windows) == 0 {
		return
	}
	s.Measurements = map[analysis.Signal]measurements{}
	for signal := range r.Signals {
		s.Measurements[signal] = r.cachedMeasurements(signal, windows)
	}
	for _, signal := range s.Signals() {
		stepDue := !time.Now().Before(s.NextMeasurementAt(signal))
		// With many ramps at once, only a few are measured at a time. So each finishes, and no request waits behind them.
		if stepDue && !r.deployment().HasVisibilityTokens() {
			s.MeasurementDeferredUntil = time.Now().Add(RetryDelay(r.Object.UID, temporal.Idle))
			return
		}
		r.measure(ctx, signal, windows, stepDue)
	}
}

// cachedMeasurements leaves out those of an earlier ramp, or of an earlier spec.
func (r *reader) cachedMeasurements(signal analysis.Signal, windows []analysis.Window) measurements {
	previous, cached := &r.Cache.previous, measurements{}
	for _, window := range windows {
		last := previous.Measurements[signal][window.Share]
		if last.Value.Since.Equal(&window.Since) && previous.Spec.Generation == r.Spec.Generation {
			cached[window.Share] = last
		}
	}
	return cached
}

func (r *reader) measure(ctx context.Context, signal analysis.Signal, windows []analysis.Window, stepDue bool) {
	s := r.Snapshot
	readings, past := s.Measurements[signal], make([]analysis.Past, len(windows))
	for i, window := range windows {
		past[i] = analysis.Past{Window: window, At: readings[window.Share].At, Open: readings[window.Share].Value.Open}
	}
	queues := slices.DeleteFunc(s.TargetVersion().WorkflowQueues(), func(name string) bool {
		return !state.Searchable(name)
	})
	for _, window := range analysis.WindowsToMeasure(past, stepDue) {
		query := analysis.Query{
			Window: window, Target: s.Target, Current: s.Routing.Value.Current, Queues: queues, Policy: s.AnalysisPolicy(),
		}
		readings[window.Share] = measureWindow(ctx, r.Signals[signal](r.deployment()), query)
	}
}

// measureWindow sets the fields that follow from the query, so that no provider can get them wrong.
func measureWindow(ctx context.Context, provider Provider, query analysis.Query) state.Reading[analysis.Measurement] {
	began := time.Now()
	measurement, err := provider.Measure(ctx, query)
	if err != nil {
		return state.Failed[analysis.Measurement](err)
	}
	measurement.Window, measurement.Counts.Share = query.Window, query.Share.Fraction()
	return state.Found(measurement, began)
}

// providers are the providers of the windows that are being analysed.
type providers map[analysis.Signal]Provider
