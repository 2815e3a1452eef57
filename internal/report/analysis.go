package report

import (
	"cmp"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// addAnalysis keeps the stored counts while a measurement fails, or waits for tokens.
func (r *reporter) addAnalysis(target *v1alpha1.TargetVersion) {
	s, v := r.Snapshot, r.Snapshot.Version(r.Snapshot.Target)
	verdict := cmp.Or(v.Record.Verdict, v.UnsavedVerdict, v.Record.ReportedVerdict)
	switch measurement := s.StepMeasurement(analysis.Workflows); {
	case verdict != nil && verdict.GateID != "":
		target.Analysis = nil // The verdict of a gate has no counts.
	case verdict != nil:
		target.Analysis = verdict.Counts.DeepCopy()
	case len(s.Windows()) == 0:
		target.Analysis = nil
	case s.MeasurementError() == nil && (measurement.Present() || s.MeasurementDeferredUntil.IsZero()):
		target.Analysis = new(s.AnalysisStatus(s.AnalysedShare()))
	}
	if !v.Withdrawn() {
		target.PinnedWorkflows = nil
	} else if v.PinnedCount.Known() {
		target.PinnedWorkflows = new(v.PinnedCount.Value)
	}
}
