package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkerDeploymentStatus says whether work is being served, by which versions, and if not why.
type WorkerDeploymentStatus struct {
	// ObservedGeneration is the generation that this status describes; -1 before the first look.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and what it rests on. Read Ready first.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Problems lists every cause of Degraded, where the condition has room for one reason only.
	// +listType=atomic
	// +optional
	Problems []Problem `json:"problems,omitempty"`

	// TargetVersion is the version that the spec describes.
	// +optional
	TargetVersion *TargetVersion `json:"targetVersion,omitempty"`

	// CurrentVersion is the version on which Temporal starts new workflows, but for a ramp's share.
	// +optional
	CurrentVersion *Version `json:"currentVersion,omitempty"`

	// DeprecatedVersions are all other versions that Temporal or Kubernetes knows, by build ID.
	// +listType=atomic
	// +optional
	DeprecatedVersions []DeprecatedVersion `json:"deprecatedVersions,omitempty"`

	// VersionCount is the number of versions in this status.
	// +optional
	VersionCount int32 `json:"versionCount,omitempty"`

	// ManagerIdentity is the only identity that Temporal lets change the routing; empty for anyone.
	// +optional
	ManagerIdentity string `json:"managerIdentity,omitempty"`

	// LastModifierIdentity is the identity that last changed the deployment in Temporal.
	// +optional
	LastModifierIdentity string `json:"lastModifierIdentity,omitempty"`

	// VersionConflictToken is Temporal's token for the routing that this status shows.
	// +optional
	VersionConflictToken []byte `json:"versionConflictToken,omitempty"`

	// ObservedConnectionRef is the connectionRef that the target version was last given.
	// +optional
	ObservedConnectionRef *ConnectionReference `json:"observedConnectionRef,omitempty"`

	// Answers has one for each steering annotation that the controller has taken up, by verb.
	// +listType=atomic
	// +optional
	Answers []Answer `json:"answers,omitempty"`

	// History holds the last 10 rollouts, newest first.
	// +listType=atomic
	// +optional
	History []RolloutRecord `json:"history,omitempty"`
}

// Problem is one thing that is wrong beside the traffic.
type Problem struct {
	// Reason is the kind of problem.
	Reason Reason `json:"reason"`

	// BuildID is the version that it concerns, if it concerns one.
	// +optional
	BuildID string `json:"buildID,omitempty"`

	// Message says what was seen, and the way out.
	Message string `json:"message"`
}

// VersionStatus is a version's place in Temporal's routing.
type VersionStatus string

// The statuses of a version.
const (
	VersionNotRegistered VersionStatus = "NotRegistered"
	VersionCreated       VersionStatus = "Created"
	VersionInactive      VersionStatus = "Inactive"
	VersionRamping       VersionStatus = "Ramping"
	VersionCurrent       VersionStatus = "Current"
	VersionDraining      VersionStatus = "Draining"
	VersionDrained       VersionStatus = "Drained"
)

// Version is one build of the workers.
type Version struct {
	// BuildID names the version, in Temporal and in the label temporal.io/build-id.
	// +optional
	BuildID string `json:"buildID,omitempty"`

	// Status is what Temporal last called the version: NotRegistered, Created, Inactive, Ramping,
	// Current, Draining or Drained. It is absent until Temporal has been read.
	// +optional
	Status VersionStatus `json:"status,omitempty"`

	// Image is the image of the first container in the version's Deployment.
	// +optional
	Image string `json:"image,omitempty"`

	// Pods counts the version's pods.
	// +optional
	Pods *PodCounts `json:"pods,omitempty"`

	// HealthySince is when the version's Deployment became available.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`

	// Deployment is the Deployment that runs the version.
	// +optional
	Deployment *corev1.ObjectReference `json:"deployment,omitempty"`

	// RevisionHash identifies the copy of the version's Deployments that the controller stored in a
	// ControllerRevision. A deleted Deployment is restored from no other.
	// +optional
	RevisionHash string `json:"revisionHash,omitempty"`

	// WorkerGroups are the version's groups, by name, if it has any. The fields above then count
	// all their pods, and name the first one's Deployment.
	// +listType=atomic
	// +optional
	WorkerGroups []WorkerGroupStatus `json:"workerGroups,omitempty"`

	// TaskQueues are the queues that the version's workers have polled, by name. Polling is not
	// checked for a version that has no work, so it is Unknown until its pods have stopped.
	// +listType=atomic
	// +optional
	TaskQueues []TaskQueue `json:"taskQueues,omitempty"`
}

// WorkerGroupStatus is one group of one version.
type WorkerGroupStatus struct {
	// Name is the group's name.
	Name string `json:"name"`

	// Deployment is the Deployment that runs the group.
	// +optional
	Deployment *corev1.ObjectReference `json:"deployment,omitempty"`

	// HealthySince is when that became available.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`

	// Pods counts the group's pods.
	Pods PodCounts `json:"pods"`
}

// PodCounts says how many pods a version has.
type PodCounts struct {
	// Ready is the number of pods that have been ready for minReadySeconds.
	Ready int32 `json:"ready"`

	// Wanted is the number of pods asked for.
	Wanted int32 `json:"wanted"`
}

// Polling says whether a version's workers take one type of task from a queue.
type Polling string

// The states of polling.
const (
	PollingActive  Polling = "Polling"
	PollingBusy    Polling = "Busy"
	PollingNone    Polling = "NoPollers"
	PollingUnknown Polling = "Unknown"
)

// TaskQueue is a queue of one version. Each type of task that the version has polled is Polling,
// Busy (alive, with no free slot), NoPollers or Unknown.
type TaskQueue struct {
	// Name is the queue's name.
	Name string `json:"name"`

	// Workflow is the state of polling for workflow tasks.
	// +optional
	Workflow Polling `json:"workflow,omitempty"`

	// Activity is the state of polling for activity tasks.
	// +optional
	Activity Polling `json:"activity,omitempty"`

	// Nexus is the state of polling for Nexus tasks.
	// +optional
	Nexus Polling `json:"nexus,omitempty"`
}

// TargetVersion is the version that the spec describes.
type TargetVersion struct {
	Version `json:",inline"`

	// RampPercentage is the share of new workflows that start on this version while it ramps.
	// +optional
	RampPercentage *float32 `json:"rampPercentage,omitempty"`

	// RampingSince is when the ramp began.
	// +optional
	RampingSince *metav1.Time `json:"rampingSince,omitempty"`

	// RampLastModifiedAt is when the present step began.
	// +optional
	RampLastModifiedAt *metav1.Time `json:"rampLastModifiedAt,omitempty"`

	// TestWorkflows are the runs of the gate, by task queue.
	// +listType=atomic
	// +optional
	TestWorkflows []TestWorkflow `json:"testWorkflows,omitempty"`

	// Analysis has the running counts during a ramp, and those of the verdict after a failure.
	// +optional
	Analysis *AnalysisStatus `json:"analysis,omitempty"`

	// PinnedWorkflows counts the open workflows that are pinned to this version, once it has been
	// withdrawn or aborted. They keep their workers.
	// +optional
	PinnedWorkflows *int64 `json:"pinnedWorkflows,omitempty"`
}

// WorkflowStatus says how a workflow stands.
type WorkflowStatus string

// The statuses of a workflow.
const (
	WorkflowRunning    WorkflowStatus = "Running"
	WorkflowCompleted  WorkflowStatus = "Completed"
	WorkflowFailed     WorkflowStatus = "Failed"
	WorkflowCanceled   WorkflowStatus = "Canceled"
	WorkflowTerminated WorkflowStatus = "Terminated"
	WorkflowTimedOut   WorkflowStatus = "TimedOut"
)

// TestWorkflow is one run of the gate.
type TestWorkflow struct {
	// WorkflowID is the workflow's ID in Temporal.
	WorkflowID string `json:"workflowID"`

	// RunID is the run's ID in Temporal.
	RunID string `json:"runID"`

	// TaskQueue is the queue that the run tests.
	TaskQueue string `json:"taskQueue"`

	// Status is Running, Completed, Failed, Canceled, Terminated or TimedOut.
	Status WorkflowStatus `json:"status"`
}

// DeprecatedVersion is a version that is neither the target nor current.
type DeprecatedVersion struct {
	Version `json:",inline"`

	// KeptBy says what the version is kept for.
	// +optional
	KeptBy string `json:"keptBy,omitempty"`

	// DrainedSince is when Temporal found that no open workflow is pinned to the version.
	// +optional
	DrainedSince *metav1.Time `json:"drainedSince,omitempty"`

	// EligibleForDeletion is true once the version has neither work nor pods.
	// +optional
	EligibleForDeletion bool `json:"eligibleForDeletion,omitempty"`
}

// RolloutOutcome says how a rollout ended.
type RolloutOutcome string

// The outcomes of a rollout.
const (
	RolloutInProgress RolloutOutcome = "InProgress"
	RolloutCompleted  RolloutOutcome = "Completed"
	RolloutSuperseded RolloutOutcome = "Superseded"
	RolloutFailed     RolloutOutcome = "Failed"
	RolloutWithdrawn  RolloutOutcome = "Withdrawn"
	RolloutAborted    RolloutOutcome = "Aborted"
	RolloutRolledBack RolloutOutcome = "RolledBack"
)

// RolloutRecord is one rollout, past or present.
type RolloutRecord struct {
	// BuildID is the version that was rolled out.
	BuildID string `json:"buildID"`

	// Image is the image of its first container.
	// +optional
	Image string `json:"image,omitempty"`

	// Rollback is true if the rollout went back to an older version, skipping the gate and steps.
	// +optional
	Rollback bool `json:"rollback,omitempty"`

	// StartedAt is when the version became the target.
	StartedAt metav1.Time `json:"startedAt"`

	// EndedAt is when it became current, or stopped being the target.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`

	// Outcome is InProgress, Completed, Superseded (the spec moved on), Failed (the spec moved on
	// while the rollout was Stalled), Withdrawn (by the analysis), Aborted (by a person) or RolledBack
	// (it was completed, and then traffic went back to an older version).
	Outcome RolloutOutcome `json:"outcome"`

	// Reason is why a Failed rollout was Stalled.
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// Steering is what people asked for and got, oldest first: the last 10.
	// +listType=atomic
	// +optional
	Steering []Answer `json:"steering,omitempty"`
}
