package steering

import (
	"slices"

	"github.com/rollcall/rollcall/internal/state"
)

// Record returns the steering record to store for a version. It drops the requests that have been carried out, and
// those that were about an earlier rollout.
func Record(s *state.Snapshot, v *state.Version) state.SteeringRecord {
	record, current := v.Record.SteeringRecord, s.Routing.Value.Current
	record.Answers = stillRequested(s, record.Answers)
	switch target := s.TargetVersion(); {
	case v == target && s.Routing.Known():
		record.Steering.Promotion, record.Approvals = s.Promotion(), s.RequiredApprovals()
		record.Steering.Paused = record.Steering.Paused && s.RollingOut()
		if record.Steering.RollbackTo == current {
			record.Steering.RollbackTo = ""
		}
		if !s.TrafficShouldMove() {
			record.TakesQueuesFrom = nil
		}
	case v != target && target != nil:
		// An abort stays with its build. A rollback stays until it is done, if the spec was reverted to its destination.
		// It also stays while the build is current. Otherwise that would look as if a person had overruled the withdrawal.
		kept := state.Steering{Aborted: record.Steering.Aborted}
		if record.Steering.RollbackTo == s.Target && current != s.Target {
			kept.RollbackTo = s.Target
		}
		if v.Build == current || !s.Routing.Known() {
			kept.RollbackTo = record.Steering.RollbackTo
		}
		record.Steering, record.TakesQueuesFrom = kept, nil
		if record.Approvals = notGiven(record.Approvals); v.Build == current {
			record.Approvals = nil
		}
	}
	return record
}

// notGiven returns the approvals for a rollout that starts again.
func notGiven(approvals []state.RequiredApproval) []state.RequiredApproval {
	approvals = slices.Clone(approvals)
	for i := range approvals {
		approvals[i].Approved = false
	}
	return approvals
}

// GoBackTo returns the record with a rollback that a verdict has caused.
func GoBackTo(record state.SteeringRecord, build state.BuildID) state.SteeringRecord {
	record.Steering = state.Steering{RollbackTo: build}
	return record
}

// Reset returns the record without its pause, promotion, abort and rollback.
func Reset(record state.SteeringRecord) state.SteeringRecord {
	record.Steering = state.Steering{}
	return record
}
