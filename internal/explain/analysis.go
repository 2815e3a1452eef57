package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// AnalysisFailed reports whether the target's analysis has found it worse. The target may still be current, if the
// failure came after its promotion.
func (w Worker) AnalysisFailed() bool {
	target := w.Target()
	if target.Analysis == nil {
		return false
	}
	failed := func(signal v1alpha1.SignalStatus) bool {
		return signal.Result == v1alpha1.SignalFail && signal.Check == nil // One bad window is no verdict.
	}
	return slices.ContainsFunc(target.Analysis.Signals, failed) || target.Analysis.Cause != nil ||
		len(w.Holds(v1alpha1.HoldAnalysisFailed)) > 0 || target.RampPercentage == nil && target.BuildID != w.Current()
}

// PlaceOf names the activity or the workflow type that has an error.
func PlaceOf(failure v1alpha1.Failure) string {
	if failure.ActivityType != "" {
		return fmt.Sprintf("activity %q", failure.ActivityType)
	}
	return fmt.Sprintf("workflow type %q", failure.WorkflowType)
}

// ofStep returns words that name a gate's step, with a space before them. It is empty for the gate before all steps.
func ofStep(percentage int32) string {
	if percentage == 0 {
		return ""
	}
	return fmt.Sprintf(" of the %d%% step", percentage)
}

// AnalysisTitle says which analysis the target's status has. There must be one.
func (w Worker) AnalysisTitle() (Tone, string) {
	tone, title := Moving, "Analysis of this step"
	if w.AnalysisFailed() {
		tone, title = Bad, "Analysis that failed"
	} else if !w.RollingOut() {
		title = "Analysis after the promotion"
	}
	if w.Target().Analysis.Estimated {
		title += ", estimated from a sample"
	}
	return tone, title
}

// Baseline names the version that the target is compared with.
func (w Worker) Baseline() string {
	if !w.RollingOut() {
		return "the previous version"
	}
	return cmp.Or(w.Current(), "unversioned workers")
}
