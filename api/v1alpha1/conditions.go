package v1alpha1

// ConditionType is the type of a condition. docs/status.md explains each, and each Reason.
type ConditionType string

// The conditions.
const (
	// ConditionReady says whether what was applied is live and working.
	ConditionReady ConditionType = "Ready"
	// ConditionProgressing says whether a rollout moves, or waits for what comes by itself.
	ConditionProgressing ConditionType = "Progressing"
	// ConditionAvailable says whether the traffic is being served, by whichever version.
	ConditionAvailable ConditionType = "Available"
	// ConditionDegraded says whether something is wrong beside the traffic.
	ConditionDegraded ConditionType = "Degraded"
	// ConditionConnectionHealthy says whether the controller can talk to Temporal.
	ConditionConnectionHealthy ConditionType = "ConnectionHealthy"
	// ConditionDependenciesReady says whether what the workers need is ready.
	ConditionDependenciesReady ConditionType = "DependenciesReady"
	// ConditionRolloutComplete says whether the target version is current.
	ConditionRolloutComplete ConditionType = "RolloutComplete"
	// ConditionCopiesApplied says whether a WorkerResourceTemplate has all its copies.
	ConditionCopiesApplied ConditionType = "CopiesApplied"
	// ConditionReconciling is present while Ready is not True and Stalled is absent.
	ConditionReconciling ConditionType = "Reconciling"
	// ConditionStalled is present while a person must act.
	ConditionStalled ConditionType = "Stalled"
)

// Reason is the reason of a condition, a problem or an event.
type Reason string

// Where a rollout stands.
const (
	ReasonRolloutComplete        Reason = "RolloutComplete"
	ReasonWaitingForPollers      Reason = "WaitingForPollers"
	ReasonWaitingForDependencies Reason = "WaitingForDependencies"
	ReasonWaitingForPromotion    Reason = "WaitingForPromotion"
	ReasonTaskQueueConflict      Reason = "TaskQueueConflict"
	ReasonTaskQueueMismatch      Reason = "TaskQueueMismatch"
	ReasonRamping                Reason = "Ramping"
	ReasonPaused                 Reason = "Paused"
	ReasonDeleting               Reason = "Deleting"
	ReasonPlanGenerationFailed   Reason = "PlanGenerationFailed"
	ReasonPlanExecutionFailed    Reason = "PlanExecutionFailed"
)

// Whether traffic is served.
const (
	ReasonActivePollers       Reason = "ActivePollers"
	ReasonScaledToZero        Reason = "ScaledToZero"
	ReasonPodsStarting        Reason = "PodsStarting"
	ReasonNoActivePollers     Reason = "NoActivePollers"
	ReasonPollerStatusUnknown Reason = "PollerStatusUnknown"
)

// Whether Temporal can be reached.
const (
	ReasonConnectionHealthy            Reason = "ConnectionHealthy"
	ReasonConnectionNotFound           Reason = "ConnectionNotFound"
	ReasonClusterConnectionUnsupported Reason = "ClusterConnectionUnsupported"
	ReasonAuthSecretInvalid            Reason = "AuthSecretInvalid"
	ReasonTemporalClientCreationFailed Reason = "TemporalClientCreationFailed"
	ReasonTemporalStateFetchFailed     Reason = "TemporalStateFetchFailed"
	ReasonTemporalNamespaceNotFound    Reason = "TemporalNamespaceNotFound"
)

// How the dependencies stand, where one of them gives no reason of its own.
const (
	ReasonDependenciesReady       Reason = "DependenciesReady"
	ReasonReferenceError          Reason = "ReferenceError"
	ReasonDependencyCycle         Reason = "DependencyCycle"
	ReasonDependencyForbidden     Reason = "DependencyForbidden"
	ReasonDependencyKindUnknown   Reason = "DependencyKindUnknown"
	ReasonDependencyDoesNotExist  Reason = "DependencyDoesNotExist"
	ReasonDependencyGetFailed     Reason = "DependencyGetFailed"
	ReasonGenerationNotEqual      Reason = "GenerationNotEqual"
	ReasonDependencyNotConfigured Reason = "DependencyNotConfigured"
	ReasonDependencyNotReady      Reason = "DependencyNotReady"
)

// Why a person must act.
const (
	ReasonInvalidSpec              Reason = "InvalidSpec"
	ReasonGateWorkflowFailed       Reason = "GateWorkflowFailed"
	ReasonAnalysisFailed           Reason = "AnalysisFailed"
	ReasonAborted                  Reason = "Aborted"
	ReasonProgressDeadlineExceeded Reason = "ProgressDeadlineExceeded"
	ReasonManagedElsewhere         Reason = "ManagedElsewhere"
	ReasonVersionLimitReached      Reason = "VersionLimitReached"
	ReasonRecordUnreadable         Reason = "RecordUnreadable"
)

// What is wrong beside the traffic.
const (
	ReasonAsExpected            Reason = "AsExpected"
	ReasonVersionWithoutWorkers Reason = "VersionWithoutWorkers"
	ReasonTaskQueueStranded     Reason = "TaskQueueStranded"
	ReasonTaskQueueLost         Reason = "TaskQueueLost"
	ReasonUnexpectedRamp        Reason = "UnexpectedRamp"
	ReasonCertificateExpiring   Reason = "CertificateExpiring"
	ReasonVersionLimitNear      Reason = "VersionLimitNear"
	ReasonConfigurationMissing  Reason = "ConfigurationMissing"
	ReasonUnmanagedWorkers      Reason = "UnmanagedWorkers"
)

// Which write failed.
const (
	ReasonDeploymentCreateFailed     Reason = "DeploymentCreateFailed"
	ReasonDeploymentUpdateFailed     Reason = "DeploymentUpdateFailed"
	ReasonDeploymentScaleFailed      Reason = "DeploymentScaleFailed"
	ReasonDeploymentDeleteFailed     Reason = "DeploymentDeleteFailed"
	ReasonTestWorkflowStartFailed    Reason = "TestWorkflowStartFailed"
	ReasonVersionPromotionFailed     Reason = "VersionPromotionFailed"
	ReasonMetadataUpdateFailed       Reason = "MetadataUpdateFailed"
	ReasonManagerIdentityClaimFailed Reason = "ManagerIdentityClaimFailed"
	ReasonVersionDeleteFailed        Reason = "VersionDeleteFailed"
	ReasonFinalizerUpdateFailed      Reason = "FinalizerUpdateFailed"
	ReasonRevisionUpdateFailed       Reason = "RevisionUpdateFailed"
)

// How a WorkerResourceTemplate stands.
const (
	ReasonAllVersionsApplied       Reason = "AllVersionsApplied"
	ReasonApplyFailed              Reason = "ApplyFailed"
	ReasonWorkerDeploymentNotFound Reason = "WorkerDeploymentNotFound"
)

// What happened. These are reasons of events only.
const (
	ReasonVersionCreated          Reason = "VersionCreated"
	ReasonGateWorkflowStarted     Reason = "GateWorkflowStarted"
	ReasonGateWorkflowPassed      Reason = "GateWorkflowPassed"
	ReasonRampChanged             Reason = "RampChanged"
	ReasonResumed                 Reason = "Resumed"
	ReasonPromoted                Reason = "Promoted"
	ReasonRetried                 Reason = "Retried"
	ReasonAbortRequested          Reason = "AbortRequested"
	ReasonRollbackRequested       Reason = "RollbackRequested"
	ReasonRequestRefused          Reason = "RequestRefused"
	ReasonVersionDrained          Reason = "VersionDrained"
	ReasonVersionScaledDown       Reason = "VersionScaledDown"
	ReasonTemporalStateLeftBehind Reason = "TemporalStateLeftBehind"
	ReasonVersionDeleted          Reason = "VersionDeleted"
	ReasonIncumbentRunning        Reason = "IncumbentRunning"
)
