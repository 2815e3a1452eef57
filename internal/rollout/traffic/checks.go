package traffic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// lastChecks returns the last result of each check in the running step.
func lastChecks(s *state.Snapshot) (all []analysis.CheckMeasurement) {
	for _, signal := range s.Signals() {
		if check := s.StepMeasurement(signal).Value.Check; check != nil && len(s.Windows()) > 0 {
			all = append(all, *check)
		}
	}
	return all
}

// checkChecks lets a step end only if each check has a result, and none is failing or unreachable.
func checkChecks(s *state.Snapshot) (result plan.Result) {
	onlyReports := func(m analysis.CheckMeasurement) bool { return m.Check.OnFailure == v1alpha1.CheckReport }
	for _, m := range slices.DeleteFunc(lastChecks(s), onlyReports) {
		hold := func(format string, args ...any) plan.Result {
			return plan.Hold(v1alpha1.HoldCheck, "The check "+format, args...)
		}
		const goOn = "To go on without it, run: %s"
		switch promote := s.RollcallCommand(v1alpha1.VerbPromote); {
		case m.Result == v1alpha1.SignalUnreachable:
			result.Add(hold("%q cannot be run. %s", m.Check.Name, m.Message).WithAdvice(goOn, promote))
		case m.Failed():
			result.Add(hold("%s", describeFailedCheck(m)).WithAdvice(goOn, promote))
		case m.BadWindows > 0:
			result.Add(hold("%q has had %d of %d bad windows. %s", m.Check.Name, m.BadWindows, m.Check.BadWindows, m.Message))
		case m.Waits, m.Result == v1alpha1.SignalNoData && s.Spec.Analysis.HoldOnNoData:
			result.Add(hold("%q has no result yet. %s", m.Check.Name, m.Message))
		}
	}
	return result
}

// failedChecks reports the checks that have failed, and do not withdraw the target.
func failedChecks(s *state.Snapshot) plan.Result {
	var sentences []string
	for _, m := range lastChecks(s) {
		if m.Failed() && m.Check.OnFailure != v1alpha1.CheckWithdraw {
			sentences = append(sentences, "The check "+describeFailedCheck(m))
		}
	}
	if len(sentences) == 0 {
		return plan.Result{}
	}
	return plan.Problem(v1alpha1.ReasonCheckFailed, s.Target, "%s", strings.Join(sentences, " "))
}

// describeFailedCheck completes the sentence "The check ...".
func describeFailedCheck(m analysis.CheckMeasurement) string {
	return fmt.Sprintf("%q has failed in %s. %s", m.Check.Name, state.Count(int(m.Check.BadWindows), "window"), m.Message)
}
