package rollout

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Stage orders actions, so that traffic never goes where there is nobody to serve it.
type Stage int

// The stages. Actions of StageRoute depend on each other through Temporal's conflict token, and
// stop at the first failure; all others are independent.
const (
	StageAddCapacity Stage = iota
	StageRoute
	StageRemoveCapacity
)

// Action is one write to Kubernetes or Temporal.
type Action interface {
	// String completes the sentence "Cannot ...".
	fmt.Stringer
	// Version is the build that the action concerns.
	Version() BuildID
	Stage() Stage
	// FailureReason is what a failure of the action is reported as.
	FailureReason() v1alpha1.Reason
}

// Outcome is what became of an action. The fields that hold the reply are set on success only.
type Outcome struct {
	Action Action
	Err    *Error
	At     time.Time

	Deployment   *appsv1.Deployment
	Token        []byte
	RunID        string
	RevisionHash string
}

// Subject is the version that an action concerns; empty for the object as a whole.
type Subject struct{ Build BuildID }

// Of is the subject of an action on v.
func Of(v *Version) Subject { return Subject{v.Build} }

func (s Subject) Version() BuildID { return s.Build }

type (
	// CreateDeployment starts a group, or restores it.
	CreateDeployment struct {
		Subject
		Group      workload.GroupName
		Deployment *appsv1.Deployment
	}
	// UpdateDeployment adopts a Deployment or changes it in place, if it is still as in From.
	UpdateDeployment struct {
		Subject
		Group    workload.GroupName
		From, To *appsv1.Deployment
	}
	// ScaleDeployment sets the replicas of a Deployment, if nobody has changed it since it was read.
	ScaleDeployment struct {
		Subject
		Group      workload.GroupName
		Deployment *appsv1.Deployment
		Replicas   int32
	}
	// DeleteDeployment removes a Deployment.
	DeleteDeployment struct {
		Subject
		Group      workload.GroupName
		Deployment *appsv1.Deployment
	}

	// StartGate runs the gate on one task queue.
	StartGate struct {
		Subject
		Queue        string
		WorkflowType string
		Timeout      time.Duration
		Input        GateInput
		// Retry is how often a person has had the gate run again.
		Retry int
	}
	// EndGate terminates the gate of a version that is no longer the target.
	EndGate struct {
		Subject
		Run Execution
	}

	// ClaimManager makes us the only identity that may route.
	ClaimManager struct{ Subject }
	// ClearRamp gives all new workflows back to the current version.
	ClearRamp struct{ Subject }
	// Grow gives a version more of the new workflows. It is the only action that does.
	Grow struct {
		Route
		// MissingQueues are the current version's queues that this one does not poll.
		MissingQueues []Queue
	}
	// SetMetadata names the controller in a version's metadata.
	SetMetadata struct{ Subject }
	// DeleteVersion removes Temporal's record of a version.
	DeleteVersion struct{ Subject }

	// UnsetCurrent sends all new workflows to unversioned workers.
	UnsetCurrent struct{ Subject }
	// DeleteWorkerDeployment removes Temporal's record of the whole, which has no versions left.
	DeleteWorkerDeployment struct{ Subject }
	// AddFinalizer adds our finalizer to the object.
	AddFinalizer struct{ Subject }
	// RemoveFinalizer deletes all revisions, and then removes the finalizer.
	RemoveFinalizer struct {
		Subject
		// LeftBehind, if set, is what to tell the Namespace.
		LeftBehind string
	}

	// SaveRevision stores a version's revision.
	SaveRevision struct {
		Subject
		Record Record
		Groups []*Group
	}
	// CommitRecord does the same before the other actions, for a record that they rest on.
	CommitRecord struct{ SaveRevision }
	// DeleteRevision deletes a version's revision.
	DeleteRevision struct{ Subject }
)

func (a Grow) Version() BuildID { return a.Build }

func (CreateDeployment) Stage() Stage       { return StageAddCapacity }
func (UpdateDeployment) Stage() Stage       { return StageAddCapacity }
func (CommitRecord) Stage() Stage           { return StageAddCapacity }
func (StartGate) Stage() Stage              { return StageAddCapacity }
func (ClaimManager) Stage() Stage           { return StageRoute }
func (ClearRamp) Stage() Stage              { return StageRoute }
func (Grow) Stage() Stage                   { return StageRoute }
func (UnsetCurrent) Stage() Stage           { return StageRoute }
func (AddFinalizer) Stage() Stage           { return StageAddCapacity }
func (RemoveFinalizer) Stage() Stage        { return StageRemoveCapacity }
func (DeleteWorkerDeployment) Stage() Stage { return StageRemoveCapacity }
func (SetMetadata) Stage() Stage            { return StageRemoveCapacity }
func (EndGate) Stage() Stage                { return StageRemoveCapacity }
func (DeleteDeployment) Stage() Stage       { return StageRemoveCapacity }
func (DeleteVersion) Stage() Stage          { return StageRemoveCapacity }
func (SaveRevision) Stage() Stage           { return StageRemoveCapacity }
func (DeleteRevision) Stage() Stage         { return StageRemoveCapacity }

func (a ScaleDeployment) Stage() Stage {
	if a.Replicas > *a.Deployment.Spec.Replicas {
		return StageAddCapacity
	}
	return StageRemoveCapacity
}

func (CreateDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentCreateFailed }
func (UpdateDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentUpdateFailed }
func (ScaleDeployment) FailureReason() v1alpha1.Reason  { return v1alpha1.ReasonDeploymentScaleFailed }
func (DeleteDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentDeleteFailed }
func (StartGate) FailureReason() v1alpha1.Reason        { return v1alpha1.ReasonTestWorkflowStartFailed }
func (EndGate) FailureReason() v1alpha1.Reason          { return v1alpha1.ReasonVersionDeleteFailed }
func (ClaimManager) FailureReason() v1alpha1.Reason     { return v1alpha1.ReasonManagerIdentityClaimFailed }
func (ClearRamp) FailureReason() v1alpha1.Reason        { return v1alpha1.ReasonVersionPromotionFailed }
func (Grow) FailureReason() v1alpha1.Reason             { return v1alpha1.ReasonVersionPromotionFailed }
func (UnsetCurrent) FailureReason() v1alpha1.Reason     { return v1alpha1.ReasonVersionPromotionFailed }
func (AddFinalizer) FailureReason() v1alpha1.Reason     { return v1alpha1.ReasonFinalizerUpdateFailed }
func (RemoveFinalizer) FailureReason() v1alpha1.Reason  { return v1alpha1.ReasonFinalizerUpdateFailed }
func (DeleteWorkerDeployment) FailureReason() v1alpha1.Reason {
	return v1alpha1.ReasonVersionDeleteFailed
}
func (SetMetadata) FailureReason() v1alpha1.Reason    { return v1alpha1.ReasonMetadataUpdateFailed }
func (DeleteVersion) FailureReason() v1alpha1.Reason  { return v1alpha1.ReasonVersionDeleteFailed }
func (SaveRevision) FailureReason() v1alpha1.Reason   { return v1alpha1.ReasonRevisionUpdateFailed }
func (DeleteRevision) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonRevisionUpdateFailed }

func (a CreateDeployment) String() string { return "create Deployment " + a.Deployment.Name }
func (a UpdateDeployment) String() string { return "update Deployment " + a.To.Name }
func (a DeleteDeployment) String() string { return "delete Deployment " + a.Deployment.Name }
func (a StartGate) String() string {
	return fmt.Sprintf("start the gate of %s on %q", a.Build, a.Queue)
}
func (a EndGate) String() string              { return fmt.Sprintf("end the gate of %s", a.Build) }
func (ClaimManager) String() string           { return "claim the manager identity" }
func (ClearRamp) String() string              { return "clear the ramp" }
func (UnsetCurrent) String() string           { return "route new workflows to unversioned workers" }
func (AddFinalizer) String() string           { return "add the finalizer" }
func (RemoveFinalizer) String() string        { return "let the object go" }
func (DeleteWorkerDeployment) String() string { return "delete the worker deployment in Temporal" }
func (a SetMetadata) String() string          { return fmt.Sprintf("write the metadata of %s", a.Build) }
func (a DeleteVersion) String() string        { return fmt.Sprintf("delete Temporal's record of %s", a.Build) }
func (a SaveRevision) String() string {
	return fmt.Sprintf("store the ControllerRevision of %s", a.Build)
}
func (a DeleteRevision) String() string {
	return fmt.Sprintf("delete the ControllerRevision of %s", a.Build)
}

func (a ScaleDeployment) String() string {
	return fmt.Sprintf("scale Deployment %s to %d", a.Deployment.Name, a.Replicas)
}

func (a Grow) String() string {
	if len(a.MissingQueues) == 0 {
		return a.Route.String()
	}
	return fmt.Sprintf("%s, which does not poll %s", a.Route, ListQueues(a.MissingQueues))
}
