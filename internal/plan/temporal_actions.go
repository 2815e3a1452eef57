package plan

import (
	"fmt"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// StartGate starts the gate workflow on one task queue.
type StartGate struct {
	Subject
	// Step is zero for spec.rollout.gate.
	Step         state.Percent
	Queue        string
	WorkflowType string
	Timeout      time.Duration
	Input        state.GateInput
	// Retry counts how often a person has restarted the rollout.
	Retry int
}

func (StartGate) Stage() Stage                   { return StageAddCapacity }
func (StartGate) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonTestWorkflowStartFailed }
func (a StartGate) String() string {
	if a.Step != 0 {
		return fmt.Sprintf("start the %g%% gate of %s on %q", a.Step, a.Build, a.Queue)
	}
	return fmt.Sprintf("start the gate of %s on %q", a.Build, a.Queue)
}

// EndGate terminates a gate workflow whose result is no longer needed.
type EndGate struct {
	Subject
	Run state.Execution
}

func (EndGate) Stage() Stage                   { return StageRemoveCapacity }
func (EndGate) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonVersionDeleteFailed }
func (a EndGate) String() string               { return fmt.Sprintf("end the gate of %s", a.Build) }

// ClaimManager makes our identity the only one that may change the routing.
type ClaimManager struct{ Subject }

func (ClaimManager) Stage() Stage                   { return StageRoute }
func (ClaimManager) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonManagerIdentityClaimFailed }
func (ClaimManager) String() string                 { return "claim the manager identity" }

// ClearRamp gives all new workflows back to the current version.
type ClearRamp struct{ Subject }

func (ClearRamp) Stage() Stage                   { return StageRoute }
func (ClearRamp) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonVersionPromotionFailed }
func (ClearRamp) String() string                 { return "clear the ramp" }

// UnsetCurrent sends all new workflows to unversioned workers.
type UnsetCurrent struct{ Subject }

func (UnsetCurrent) Stage() Stage                   { return StageRoute }
func (UnsetCurrent) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonVersionPromotionFailed }
func (UnsetCurrent) String() string                 { return "route new workflows to unversioned workers" }

// SetMetadata writes the controller's name into a version's metadata.
type SetMetadata struct{ Subject }

func (SetMetadata) Stage() Stage                   { return StageRemoveCapacity }
func (SetMetadata) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonMetadataUpdateFailed }
func (a SetMetadata) String() string               { return fmt.Sprintf("write the metadata of %s", a.Build) }

// DeleteVersion deletes a version in Temporal.
type DeleteVersion struct{ Subject }

func (DeleteVersion) Stage() Stage                   { return StageRemoveCapacity }
func (DeleteVersion) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonVersionDeleteFailed }
func (a DeleteVersion) String() string               { return fmt.Sprintf("delete version %s in Temporal", a.Build) }

// DeleteWorkerDeployment deletes the worker deployment in Temporal, once it has no versions.
type DeleteWorkerDeployment struct{ Subject }

func (DeleteWorkerDeployment) Stage() Stage { return StageRemoveCapacity }
func (DeleteWorkerDeployment) FailureReason() v1alpha1.Reason {
	return v1alpha1.ReasonVersionDeleteFailed
}
func (DeleteWorkerDeployment) String() string { return "delete the worker deployment in Temporal" }

// SetRoute gives a version a larger share of new workflows. It sets the ramp, or at 100% the current version. No other
// action gives a version traffic.
type SetRoute struct {
	state.Route
	// MissingQueues are the current version's queues that this version does not poll.
	MissingQueues []state.Queue
}

func (a SetRoute) Version() state.BuildID       { return a.Build }
func (SetRoute) Stage() Stage                   { return StageRoute }
func (SetRoute) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonVersionPromotionFailed }
func (a SetRoute) String() string {
	if len(a.MissingQueues) == 0 {
		return a.Route.String()
	}
	return fmt.Sprintf("%s, which does not poll %s", a.Route, state.ListQueues(a.MissingQueues))
}

// Claim returns a ClaimManager, unless the manager identity is already ours or belongs to somebody else.
func Claim(s *state.Snapshot) Result {
	if s.Routing.Value.Manager == s.Settings.Identity || s.ManagedElsewhere() {
		return Result{}
	}
	return Do(ClaimManager{Subject{s.Target}})
}

// AsManager returns an action that Temporal allows only the manager, if there is a manager. If the manager is an older
// form of our identity, a ClaimManager comes first.
func AsManager(s *state.Snapshot, action Action) Result {
	if s.Routing.Value.Manager == "" {
		return Do(action)
	}
	return Merge(Claim(s), Do(action))
}
