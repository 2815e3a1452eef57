package steering

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/state"
)

func retry(s *state.Snapshot, _ Request) (Decision, error) {
	target, record := s.TargetVersion(), targetRecord(s)
	wait := target.Record.Wait
	overdue := wait.Generation == s.Spec.Generation && s.Now.Sub(wait.Since.Time) >= s.Spec.ProgressDeadline
	switch {
	case record.Unreadable != "" && !target.Withdrawn():
		record.Unreadable = ""
		return accept(record, "Version %s has a new record.", s.Target)
	case target.Withdrawn(), gateFailed(s):
	case !s.RollingOut():
		return refuse("version %s is current, so there is no rollout to retry", s.Target)
	case !overdue:
		return refuse("version %s has not failed, been aborted or passed its deadline", s.Target)
	case s.TargetShare() > 0:
		message := fmt.Sprintf("The deadline of %s starts again. Its ramp stays at %g%%.", s.Target, s.TargetShare())
		return Decision{Record: record, RestartsDeadline: true, message: message}, nil
	}
	return Decision{
		Record: state.SteeringRecord{
			Answers: record.Answers, Retries: record.Retries + 1, Approvals: notGiven(record.Approvals),
		},
		RestartsRollout: true,
		message:         fmt.Sprintf("The rollout of %s starts again.", s.Target),
	}, nil
}
