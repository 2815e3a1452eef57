package traffic

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
)

const maxExamples = 3

// Judge returns the target's record with the verdict that it should have now. The snapshot must have a target and a
// known routing.
func Judge(s *state.Snapshot) state.TrafficRecord {
	target := s.TargetVersion()
	record := target.Record.TrafficRecord
	switch {
	case s.WithdrawalOverruled():
		record.Verdict = nil
	case target.Withdrawn():
	case target.UnsavedVerdict != nil:
		record.Verdict = target.UnsavedVerdict
	case len(s.Windows()) > 0:
		verdict := cmp.Or(judgeMeasurements(s), judgeWorkers(s))
		if onlyReports(s) {
			record.ReportedVerdict = verdict
		} else {
			record.Verdict = verdict
		}
	}
	return record
}

func onlyReports(s *state.Snapshot) bool { return s.Verifying() && whyNoRollback(s) != "" }

// judgeMeasurements returns nil unless a signal shows that the target is bad. It judges earlier steps too, because a
// workflow can fail after the step in which it started.
func judgeMeasurements(s *state.Snapshot) *state.Verdict {
	policy := s.AnalysisPolicy()
	for _, window := range slices.Backward(s.Windows()) {
		for _, signal := range s.Signals() {
			reading := s.Measurements[signal][window.Share]
			if !reading.Present() {
				continue
			}
			if finding := policy.Judge(reading.Value); finding != analysis.Nothing {
				return newVerdict(s, window.Share, describeFinding(s, finding, reading.Value), reading.Value.Failures)
			}
		}
	}
	return nil
}

// judgeWorkers returns nil unless the target's workers are down. If the version that it is compared with is down too,
// the release is not the cause.
func judgeWorkers(s *state.Snapshot) *state.Verdict {
	target, current := s.TargetVersion(), s.Version(s.Baseline())
	why := s.WhyDown(target)
	if why == "" || recoveringFromOutage(s) || current != nil && !isHealthier(s, current, target) {
		return nil
	}
	return newVerdict(s, s.AnalysedShare(), why, nil)
}

// recoveringFromOutage allows one version to come back later than the other. By default this lasts longer than the five
// minutes that a kubelet may wait before it restarts a crashed container.
func recoveringFromOutage(s *state.Snapshot) bool {
	last := state.Later(s.LastOutage, s.TargetVersion().Record.LastOutage.Time)
	return s.Now.Sub(last) < 4*s.Settings.PollerFreshness
}

// isHealthier reports whether the current version clearly does better than a target that is down. Its fraction of
// crashing pods must be at most half as large, and it must have polled very recently.
//
// Two versions that lose their network together are not found dead at the same moment. That is why an ordinary recent
// poll is not enough. If the current version's workers are idle, this delays a verdict by less than a minute.
func isHealthier(s *state.Snapshot, current, target *state.Version) bool {
	justPolled := func(q state.Queue) bool {
		age := s.StartedAt.Sub(s.Queues[q].Value.LastPoll[current.Build])
		return s.Liveness(current, q) == state.PollersBusy || s.Polls(current, q) && age < s.Settings.PollerFreshness/4
	}
	return 2*current.CrashingFraction() <= max(target.CrashingFraction(), state.CrashingLimit) &&
		slices.ContainsFunc(current.Queues(), justPolled)
}

func newVerdict(s *state.Snapshot, share state.Percent, why string, failures []analysis.Failure) *state.Verdict {
	status := s.AnalysisStatus(share)
	status.Cause = analysis.Commonest(failures, s.Spec.Health.OmitErrorMessages)
	if status.Cause != nil {
		status.BadWorkflows = []string{status.Cause.WorkflowID}
	}
	for _, failure := range failures {
		if id := failure.WorkflowID; len(status.BadWorkflows) < maxExamples && !slices.Contains(status.BadWorkflows, id) {
			status.BadWorkflows = append(status.BadWorkflows, id)
		}
	}
	outcome := "was withdrawn"
	if onlyReports(s) {
		outcome = "has failed its analysis, and stays current because " + whyNoRollback(s)
	}
	message := fmt.Sprintf("Version %s %s. %s%s", s.Target, outcome, why, analysis.DescribeFailure(status.Cause))
	return &state.Verdict{Message: message, Counts: status}
}

func describeFinding(s *state.Snapshot, finding analysis.Finding, m analysis.Measurement) string {
	target, current, about, ceiling := m.Counts.Target, m.Counts.Current, "", ""
	if m.Estimated {
		about = "about "
	}
	if finding == analysis.AboveCeiling {
		ceiling = fmt.Sprintf(" That is above the ceiling of %.4g%%.", 100*s.Spec.Analysis.Ceiling)
	}
	when := fmt.Sprintf("At %g%%", m.Share)
	if s.Verifying() {
		when = "After its promotion"
	}
	if finding == analysis.FailedCheck {
		return fmt.Sprintf("%s, the check %s", when, describeFailedCheck(*m.Check))
	}
	return fmt.Sprintf("%s, %s%d of its %d %s, against %d of %d on %s.%s",
		when, about, target.Bad, target.Started, m.BadMeans,
		current.Bad, current.Started, state.DescribeBuild(s.Baseline()), ceiling)
}
