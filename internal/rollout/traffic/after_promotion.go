package traffic

import (
	"fmt"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// Replaces returns the next value of that field in the target's record. Call it after Judge, so that the last
// measurement is judged before the analysis ends. The snapshot must have a target and a known routing.
func Replaces(s *state.Snapshot) state.BuildID {
	target := s.TargetVersion()
	switch promotion := s.Promotion(); {
	case s.Verifying():
		if len(checkVerified(s).Holds) == 0 {
			return ""
		}
	case s.RollingOut() && target.Withdrawn():
		return "" // If a person makes it current in spite of that, it must not be rolled back again.
	case !s.DescribesTarget(), target.Withdrawn():
	case s.Spec.AfterPromotion() == 0, !s.RollingOut(), s.RollingBack(), promotion != nil && promotion.Full:
		return ""
	default:
		return s.Routing.Value.Current
	}
	return target.Record.Replaces
}

// checkVerified holds a current target until its time after the promotion has passed, and has been measured.
func checkVerified(s *state.Snapshot) plan.Result {
	_, end := s.AnalysedStep()
	if !s.Now.Before(end) {
		return plan.Merge(checkAnalysis(s), checkChecks(s))
	}
	length := state.FormatDuration(s.Spec.AfterPromotion())
	hold := plan.Hold(v1alpha1.HoldVerifying, "Version %s is current. The analysis compares it with %s for %s.",
		s.Target, s.Baseline(), length)
	if s.TargetVersion().Record.ReportedVerdict != nil {
		hold = plan.Hold(v1alpha1.HoldVerifying,
			"Version %s is current, and has failed its analysis. It is Ready %s after its promotion.", s.Target, length)
	}
	return plan.Merge(hold, plan.RequeueIfFuture(s, end))
}

// whyNoRollback completes the sentence "It stays current, because ...". It is empty if a verdict causes a rollback.
func whyNoRollback(s *state.Snapshot) string {
	switch previous := s.Version(s.Baseline()); {
	case s.Spec.Analysis.ReportOnly:
		return "analysis.onFailureAfterPromotion is Report"
	case previous == nil || len(previous.Groups) == 0:
		return fmt.Sprintf("%s has no Deployment to go back to", s.Baseline())
	case previous.Withdrawn():
		return fmt.Sprintf("%s was withdrawn or aborted too", s.Baseline())
	}
	return ""
}

// ReportedFailure returns the problem of a current target that has failed its analysis, if there is one.
func ReportedFailure(s *state.Snapshot) plan.Result {
	target := s.TargetVersion()
	if target == nil || target.Withdrawn() || target.Record.ReportedVerdict == nil {
		return plan.Result{}
	}
	return plan.Problem(v1alpha1.ReasonAnalysisFailed, s.Target, "%s Roll back, or accept the version with: %s",
		target.Record.ReportedVerdict.Message, s.RollcallCommand(v1alpha1.VerbPromote))
}

// AcceptVersion returns the record without the analysis after the promotion, and without its verdict.
func AcceptVersion(record state.TrafficRecord) state.TrafficRecord {
	record.Replaces, record.ReportedVerdict, record.OutageSeen = "", nil, false
	return record
}
