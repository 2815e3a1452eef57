package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkerDeploymentStatus says which versions serve work, or why work is not served.
type WorkerDeploymentStatus struct {
	// ObservedGeneration is the generation that this status describes; -1 before the first reconcile.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and the conditions it is derived from. Read Ready first.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Holds lists everything that the rollout waits for, the most important first.
	// +listType=atomic
	// +optional
	Holds []Hold `json:"holds,omitempty"`

	// Problems lists every cause of Degraded. The condition itself shows only one reason.
	// +listType=atomic
	// +optional
	Problems []Problem `json:"problems,omitempty"`

	// Warnings are likely mistakes in the spec. They change no condition.
	// +listType=atomic
	// +optional
	Warnings []Warning `json:"warnings,omitempty"`

	// TargetVersion is the version that the spec describes.
	// +optional
	TargetVersion *TargetVersion `json:"targetVersion,omitempty"`

	// CurrentVersion is the version on which Temporal starts new workflows, except for the ramp percentage.
	// +optional
	CurrentVersion *Version `json:"currentVersion,omitempty"`

	// DeprecatedVersions are all other versions in Temporal or Kubernetes, sorted by build ID.
	// +listType=atomic
	// +optional
	DeprecatedVersions []DeprecatedVersion `json:"deprecatedVersions,omitempty"`

	// VersionCount is the number of versions in this status.
	// +optional
	VersionCount int32 `json:"versionCount,omitempty"`

	// ManagerIdentity is the only identity that may change the routing in Temporal. If empty, anyone may.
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

	// Answers has the result of each steering annotation that the controller has processed, sorted by verb.
	// +listType=atomic
	// +optional
	Answers []Answer `json:"answers,omitempty"`

	// Move is the last request to move workflows to another version.
	// +optional
	Move *MoveStatus `json:"move,omitempty"`

	// CheckRun is the result of the last "rollcall check".
	// +optional
	CheckRun *CheckRun `json:"checkRun,omitempty"`

	// Notices are the last 20 events for Notifiers, oldest first. They are recorded only while a Notifier exists in this
	// namespace, or any ClusterNotifier does.
	// +listType=atomic
	// +optional
	Notices []Notice `json:"notices,omitempty"`

	// History holds the last 10 rollouts, newest first.
	// +listType=atomic
	// +optional
	History []RolloutRecord `json:"history,omitempty"`
}

// Problem is one cause of the Degraded condition.
type Problem struct {
	// Reason is the kind of problem.
	Reason Reason `json:"reason"`

	// BuildID is the affected version, if there is one.
	// +optional
	BuildID string `json:"buildID,omitempty"`

	// Message describes the problem and how to fix it.
	Message string `json:"message"`

	// Count is the number of stuck workflows, or of failed attempts of activities. It is updated only when it has
	// changed a lot.
	// +optional
	Count int64 `json:"count,omitempty"`

	// WorkflowID is a workflow that has the problem.
	// +optional
	WorkflowID string `json:"workflowID,omitempty"`
}

// Warning is a part of a spec that is accepted, but probably does not do what its author meant.
type Warning struct {
	// Reason is the kind of mistake.
	Reason Reason `json:"reason"`

	// Field is the path of the field, such as spec.replicas.
	Field string `json:"field"`

	// Message describes the mistake and how to fix it.
	Message string `json:"message"`
}

// VersionStatus is a version's state in Temporal's routing.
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

	// Status is the version's last known status in Temporal: NotRegistered, Created, Inactive, Ramping, Current,
	// Draining or Drained. It is absent until Temporal has been read.
	// +optional
	Status VersionStatus `json:"status,omitempty"`

	// Image is the image of the first container in the version's Deployment.
	// +optional
	Image string `json:"image,omitempty"`

	// Pods counts the version's pods.
	// +optional
	Pods *PodCounts `json:"pods,omitempty"`

	// Autoscaling has an entry for each group that spec.autoscaling applies to.
	// +listType=atomic
	// +optional
	Autoscaling []AutoscalingStatus `json:"autoscaling,omitempty"`

	// ReservedReplicas are kept for the version's share of the traffic, whatever its rendered autoscalers measure.
	// +listType=atomic
	// +optional
	ReservedReplicas []ReservedReplicas `json:"reservedReplicas,omitempty"`

	// HealthySince is when the version's Deployment became available.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`

	// Configuration has a snapshot of each Versioned ConfigMap, sorted by source.
	// +listType=atomic
	// +optional
	Configuration []ConfigurationSnapshot `json:"configuration,omitempty"`

	// Restart is set until the version's pods have been restarted for a change of a ConfigMap or a Secret.
	// +optional
	Restart *RestartStatus `json:"restart,omitempty"`

	// RestartedAt is when the version's pods were last restarted, by a person or for such a change.
	// +optional
	RestartedAt *metav1.Time `json:"restartedAt,omitempty"`

	// OpenWorkflows is what keeps an old or withdrawn version. It is updated when a count has changed a lot.
	// +optional
	OpenWorkflows *OpenWorkflows `json:"openWorkflows,omitempty"`

	// Deployment is the Deployment that runs the version.
	// +optional
	Deployment *corev1.ObjectReference `json:"deployment,omitempty"`

	// RevisionHash is the hash of the version's Deployments as stored in a ControllerRevision. A deleted Deployment
	// is restored only from a revision with this hash.
	// +optional
	RevisionHash string `json:"revisionHash,omitempty"`

	// WorkerGroups are the version's groups, if any, sorted by name. With groups, pods counts all groups, and
	// deployment names the first group's Deployment.
	// +listType=atomic
	// +optional
	WorkerGroups []WorkerGroupStatus `json:"workerGroups,omitempty"`

	// TaskQueues are the queues that the version's workers have polled, sorted by name. For a version with no work,
	// polling is not checked, and is Unknown until the pods have stopped.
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

	// HealthySince is when the Deployment became available.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`

	// Pods counts the group's pods.
	Pods PodCounts `json:"pods"`
}

// PodCounts says how many pods a version has.
type PodCounts struct {
	// Ready is the number of pods that have been ready for minReadySeconds.
	Ready int32 `json:"ready"`

	// Wanted is the desired number of pods.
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

// TaskQueue is a task queue of one version. Each task type that the version has polled has a state: Polling,
// Busy (workers are running, but have no free slot), NoPollers or Unknown.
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

	// RampLastModifiedAt is when the current step began.
	// +optional
	RampLastModifiedAt *metav1.Time `json:"rampLastModifiedAt,omitempty"`

	// TestWorkflows are the runs of the gate workflow, sorted by task queue.
	// +listType=atomic
	// +optional
	TestWorkflows []TestWorkflow `json:"testWorkflows,omitempty"`

	// Analysis has the latest counts while an analysis runs. After a failure, it keeps the counts that caused the failure.
	// +optional
	Analysis *AnalysisStatus `json:"analysis,omitempty"`

	// PinnedWorkflows counts the open workflows pinned to this version, after the version was withdrawn or aborted.
	// Their workers keep running.
	// +optional
	PinnedWorkflows *int64 `json:"pinnedWorkflows,omitempty"`
}

// WorkflowStatus is the execution status of a workflow.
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

	// RampPercentage names the step whose gate this is. It is absent for spec.rollout.gate.
	// +optional
	RampPercentage int32 `json:"rampPercentage,omitempty"`

	// Status is Running, Completed, Failed, Canceled, Terminated or TimedOut.
	Status WorkflowStatus `json:"status"`
}

// DeprecatedVersion is a version that is neither the target nor current.
type DeprecatedVersion struct {
	Version `json:",inline"`

	// KeptBy says why the version is not removed yet.
	// +optional
	KeptBy string `json:"keptBy,omitempty"`

	// DrainedSince is when Temporal found that no open workflow is pinned to the version.
	// +optional
	DrainedSince *metav1.Time `json:"drainedSince,omitempty"`

	// AwakeUntil is set while a version without work has a pod only to answer queries.
	// +optional
	AwakeUntil *metav1.Time `json:"awakeUntil,omitempty"`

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

	// Outcome is InProgress, Completed, Superseded (the spec changed), Failed (the spec changed while the rollout
	// was Stalled), Withdrawn (by the analysis), Aborted (by a person) or RolledBack (the rollout completed, and
	// then traffic went back to an older version).
	Outcome RolloutOutcome `json:"outcome"`

	// Reason is why a Failed rollout was Stalled.
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// Steering holds the last 10 steering requests, moves and restarts, oldest first.
	// +listType=atomic
	// +optional
	Steering []Answer `json:"steering,omitempty"`
}
