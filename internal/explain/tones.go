package explain

import (
	"cmp"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// SignalTone is the tone of a signal's result.
func SignalTone(result v1alpha1.SignalResult) Tone {
	return cmp.Or(map[v1alpha1.SignalResult]Tone{
		v1alpha1.SignalPass: Good, v1alpha1.SignalFail: Bad, v1alpha1.SignalUnreachable: Warning,
	}[result], Idle)
}

// PollingTone is the tone of a task queue's state.
func PollingTone(polling v1alpha1.Polling) Tone {
	return map[v1alpha1.Polling]Tone{
		v1alpha1.PollingActive: Good, v1alpha1.PollingBusy: Good, v1alpha1.PollingUnknown: Idle, v1alpha1.PollingNone: Bad,
	}[polling]
}

// MoveTone is the tone of a move's phase.
func MoveTone(phase v1alpha1.MovePhase) Tone {
	return cmp.Or(map[v1alpha1.MovePhase]Tone{
		v1alpha1.MoveCompleted: Good, v1alpha1.MoveStopped: Warning, v1alpha1.MoveFailed: Bad,
	}[phase], Moving)
}

// OutcomeTone is the tone of a rollout's outcome.
func OutcomeTone(outcome v1alpha1.RolloutOutcome) Tone {
	return map[v1alpha1.RolloutOutcome]Tone{
		v1alpha1.RolloutCompleted: Good, v1alpha1.RolloutInProgress: Moving, v1alpha1.RolloutSuperseded: Idle,
		v1alpha1.RolloutAborted: Warning, v1alpha1.RolloutRolledBack: Warning,
		v1alpha1.RolloutFailed: Bad, v1alpha1.RolloutWithdrawn: Bad,
	}[outcome]
}

// DescribeOutcome says in a few words how a rollout has ended.
func DescribeOutcome(record v1alpha1.RolloutRecord) string {
	outcome := string(record.Outcome)
	if record.Reason != "" {
		outcome += " (" + string(record.Reason) + ")"
	}
	if record.Rollback {
		outcome += ", a rollback"
	}
	return outcome
}
