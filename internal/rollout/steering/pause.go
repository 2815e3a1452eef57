package steering

import "github.com/rollcall/rollcall/internal/state"

func pause(s *state.Snapshot, _ Request) (Decision, error) {
	record := targetRecord(s)
	switch err := requireRollout(s); {
	case err != nil:
		return Decision{}, err
	case record.Steering.Paused:
		return refuse("the rollout of %s is paused already", s.Target)
	case s.RollingBack():
		return refuse(`going back to %s is a rollback, which cannot be paused; "rollcall abort" cancels it`, s.Target)
	}
	record.Steering = state.Steering{Paused: true}
	return accept(record, "The rollout of %s is paused at %g%%.", s.Target, s.TargetShare())
}

func resume(s *state.Snapshot, _ Request) (Decision, error) {
	record := targetRecord(s)
	switch err := requireRollout(s); {
	case err != nil:
		return Decision{}, err
	case !record.Steering.Paused:
		return refuse("the rollout of %s is not paused", s.Target)
	}
	record.Steering.Paused = false
	return accept(record, "The rollout of %s continues from %g%%.", s.Target, s.TargetShare())
}
