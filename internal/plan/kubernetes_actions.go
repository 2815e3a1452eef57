package plan

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// CreateDeployment creates the Deployment of a new group, or restores a deleted one.
type CreateDeployment struct {
	Subject
	Group      workload.GroupName
	Deployment *appsv1.Deployment
}

func (CreateDeployment) Stage() Stage                   { return StageAddCapacity }
func (CreateDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentCreateFailed }
func (a CreateDeployment) String() string               { return "create Deployment " + a.Deployment.Name }

// UpdateDeployment adopts a Deployment or changes it in place. It fails if the Deployment is no longer From.
type UpdateDeployment struct {
	Subject
	Group    workload.GroupName
	From, To *appsv1.Deployment
}

func (UpdateDeployment) Stage() Stage                   { return StageAddCapacity }
func (UpdateDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentUpdateFailed }
func (a UpdateDeployment) String() string               { return "update Deployment " + a.To.Name }

// ScaleDeployment sets the replicas. It fails if the Deployment has changed since it was read.
type ScaleDeployment struct {
	Subject
	Group      workload.GroupName
	Deployment *appsv1.Deployment
	Replicas   int32
	// StopFirst are the pods that the ReplicaSet should remove, if Replicas is lower than before.
	StopFirst []string
}

func (ScaleDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentScaleFailed }
func (a ScaleDeployment) String() string {
	return fmt.Sprintf("scale Deployment %s to %d", a.Deployment.Name, a.Replicas)
}

func (a ScaleDeployment) Stage() Stage {
	if a.Replicas > *a.Deployment.Spec.Replicas {
		return StageAddCapacity
	}
	return StageRemoveCapacity
}

// DeleteDeployment deletes a Deployment.
type DeleteDeployment struct {
	Subject
	Group      workload.GroupName
	Deployment *appsv1.Deployment
}

func (DeleteDeployment) Stage() Stage                   { return StageRemoveCapacity }
func (DeleteDeployment) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonDeploymentDeleteFailed }
func (a DeleteDeployment) String() string               { return "delete Deployment " + a.Deployment.Name }

// AddFinalizer adds our finalizer to the WorkerDeployment.
type AddFinalizer struct{ Subject }

func (AddFinalizer) Stage() Stage                   { return StageAddCapacity }
func (AddFinalizer) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonFinalizerUpdateFailed }
func (AddFinalizer) String() string                 { return "add the finalizer" }

// RemoveFinalizer deletes all revisions and the configuration snapshots that no orphaned Deployment reads, and then
// removes the finalizer.
type RemoveFinalizer struct {
	Subject
	// LeftBehind, if set, is the message of a Warning event on the Namespace.
	LeftBehind string
}

func (RemoveFinalizer) Stage() Stage                   { return StageRemoveCapacity }
func (RemoveFinalizer) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonFinalizerUpdateFailed }
func (RemoveFinalizer) String() string                 { return "remove the finalizer" }

// SaveRevision stores a version's record and Deployments in its ControllerRevision.
type SaveRevision struct {
	Subject
	Record state.Record
	Groups []*state.Group
}

func (SaveRevision) Stage() Stage                   { return StageRemoveCapacity }
func (SaveRevision) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonRevisionUpdateFailed }
func (a SaveRevision) String() string {
	return fmt.Sprintf("store the ControllerRevision of %s", a.Build)
}

// DeleteRevision deletes a version's ControllerRevision.
type DeleteRevision struct{ Subject }

func (DeleteRevision) Stage() Stage                   { return StageRemoveCapacity }
func (DeleteRevision) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonRevisionUpdateFailed }
func (a DeleteRevision) String() string {
	return fmt.Sprintf("delete the ControllerRevision of %s", a.Build)
}

// CommitRecord is a SaveRevision that runs before all other actions. It stores a new steering request or verdict.
type CommitRecord struct{ SaveRevision }

func (CommitRecord) Stage() Stage { return StageAddCapacity }

// SaveConfigSnapshot creates whichever of a configuration snapshot and its backup is missing or damaged. The content
// comes from the other one, or from the source.
type SaveConfigSnapshot struct {
	Subject
	Snapshot workload.ConfigSnapshot
}

func (SaveConfigSnapshot) Stage() Stage                   { return StageAddCapacity }
func (SaveConfigSnapshot) FailureReason() v1alpha1.Reason { return v1alpha1.ReasonSnapshotUpdateFailed }
func (a SaveConfigSnapshot) String() string {
	return fmt.Sprintf("store the snapshot %s of ConfigMap %s", a.Snapshot.Name, a.Snapshot.Source)
}

// DeleteConfigSnapshot deletes a configuration snapshot, and then its backup.
type DeleteConfigSnapshot struct {
	Subject
	Backup *appsv1.ControllerRevision
}

func (DeleteConfigSnapshot) Stage() Stage { return StageRemoveCapacity }
func (DeleteConfigSnapshot) FailureReason() v1alpha1.Reason {
	return v1alpha1.ReasonSnapshotUpdateFailed
}
func (a DeleteConfigSnapshot) String() string { return "delete the snapshot " + a.Backup.Name }
