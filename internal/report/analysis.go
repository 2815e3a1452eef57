package report

import (
	"cmp"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// addAnalysis keeps the stored counts while a measurement fails, or waits for tokens.
func (r *reporter) addAnalysis(target *v1alpha1.TargetVersion) {
	s, v := r.Snapshot, r.Snapshot.Version(r.Snapshot.Target)
	switch verdict, measurement := cmp.Or(v.Record.Verdict, v.UnsavedVerdict), s.StepMeasurement(analysis.Workflows); {
	case verdict != nil:
		target.Analysis = verdict.Counts.DeepCopy()
	case len(s.Windows()) == 0:
		target.Analysis = nil
	case s.MeasurementError() == nil && (measurement.Present() || s.MeasurementDeferredUntil.IsZero()):
		target.Analysis = new(s.AnalysisStatus(s.TargetShare()))
	}
	if !v.Withdrawn() {
		target.PinnedWorkflows = nil
	} else if v.PinnedCount.Known() {
		target.PinnedWorkflows = new(v.PinnedCount.Value)
	}
}
