package v1alpha1

// ConditionType is the type of a condition. docs/status.md explains every type and every Reason.
type ConditionType string

// The conditions.
const (
	// ConditionReady says whether the applied spec is live and working.
	ConditionReady ConditionType = "Ready"
	// ConditionProgressing says whether a rollout is advancing, or waits for something that needs no user action.
	ConditionProgressing ConditionType = "Progressing"
	// ConditionAvailable says whether traffic is being served, by any version.
	ConditionAvailable ConditionType = "Available"
	// ConditionDegraded says whether there is a problem other than unserved traffic. status.problems lists each
	// one.
	ConditionDegraded ConditionType = "Degraded"
	// ConditionConnectionHealthy says whether the controller can talk to Temporal.
	ConditionConnectionHealthy ConditionType = "ConnectionHealthy"
	// ConditionDependenciesReady says whether the objects that the workers depend on are ready.
	ConditionDependenciesReady ConditionType = "DependenciesReady"
	// ConditionRolloutComplete says whether the target version is current.
	ConditionRolloutComplete ConditionType = "RolloutComplete"
	// ConditionCopiesApplied says whether all resources rendered from a WorkerResourceTemplate are applied.
	ConditionCopiesApplied ConditionType = "CopiesApplied"
	// ConditionReconciling is present while Ready is not True and Stalled is absent.
	ConditionReconciling ConditionType = "Reconciling"
	// ConditionStalled is present while a person must act.
	ConditionStalled ConditionType = "Stalled"
)

// Reason is the reason of a condition, a problem or an event.
type Reason string

// Reasons that describe the progress of a rollout.
const (
	ReasonRolloutComplete         Reason = "RolloutComplete"
	ReasonWaitingForPollers       Reason = "WaitingForPollers"
	ReasonWaitingForDependencies  Reason = "WaitingForDependencies"
	ReasonWaitingForConfiguration Reason = "WaitingForConfiguration"
	ReasonWaitingForPromotion     Reason = "WaitingForPromotion"
	ReasonWaitingForApproval      Reason = "WaitingForApproval"
	ReasonWaitingForCheck         Reason = "WaitingForCheck"
	ReasonTaskQueueConflict       Reason = "TaskQueueConflict"
	ReasonTaskQueueMismatch       Reason = "TaskQueueMismatch"
	ReasonRamping                 Reason = "Ramping"
	ReasonVerifying               Reason = "Verifying"
	ReasonPaused                  Reason = "Paused"
	ReasonDeleting                Reason = "Deleting"
	ReasonPlanGenerationFailed    Reason = "PlanGenerationFailed"
	ReasonPlanExecutionFailed     Reason = "PlanExecutionFailed"
)

// Reasons that say whether traffic is served.
const (
	ReasonActivePollers       Reason = "ActivePollers"
	ReasonScaledToZero        Reason = "ScaledToZero"
	ReasonPodsStarting        Reason = "PodsStarting"
	ReasonNoActivePollers     Reason = "NoActivePollers"
	ReasonPollerStatusUnknown Reason = "PollerStatusUnknown"
)

// Reasons that say whether Temporal can be reached.
const (
	ReasonConnectionHealthy            Reason = "ConnectionHealthy"
	ReasonConnectionNotFound           Reason = "ConnectionNotFound"
	ReasonClusterConnectionUnsupported Reason = "ClusterConnectionUnsupported"
	ReasonAuthSecretInvalid            Reason = "AuthSecretInvalid"
	ReasonCredentialNotAllowed         Reason = "CredentialNotAllowed"
	ReasonTemporalClientCreationFailed Reason = "TemporalClientCreationFailed"
	ReasonTemporalStateFetchFailed     Reason = "TemporalStateFetchFailed"
	ReasonTemporalNamespaceNotFound    Reason = "TemporalNamespaceNotFound"
)

// Reasons that describe dependencies. They are used when a dependency reports no reason of its own.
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

// Reasons that say why a person must act.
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

// Reasons of the Degraded condition and of status.problems.
const (
	ReasonAsExpected            Reason = "AsExpected"
	ReasonVersionWithoutWorkers Reason = "VersionWithoutWorkers"
	ReasonTaskQueueStranded     Reason = "TaskQueueStranded"
	ReasonTaskQueueLost         Reason = "TaskQueueLost"
	ReasonUnexpectedRamp        Reason = "UnexpectedRamp"
	ReasonCertificateExpiring   Reason = "CertificateExpiring"
	ReasonVersionLimitNear      Reason = "VersionLimitNear"
	ReasonConfigurationMissing  Reason = "ConfigurationMissing"
	ReasonRestartStopped        Reason = "RestartStopped"
	ReasonCheckFailed           Reason = "CheckFailed"
	ReasonUnmanagedWorkers      Reason = "UnmanagedWorkers"
	ReasonWorkflowsStuck        Reason = "WorkflowsStuck"
	ReasonActivitiesFailing     Reason = "ActivitiesFailing"
)

// Reasons that say which write failed.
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
	ReasonSnapshotUpdateFailed       Reason = "SnapshotUpdateFailed"
)

// Reasons that describe a WorkerResourceTemplate.
const (
	ReasonAllVersionsApplied       Reason = "AllVersionsApplied"
	ReasonApplyFailed              Reason = "ApplyFailed"
	ReasonWorkerDeploymentNotFound Reason = "WorkerDeploymentNotFound"
	ReasonWorkerGroupNotFound      Reason = "WorkerGroupNotFound"
)

// Reasons that describe a Notifier or a ClusterNotifier.
const (
	ReasonReadyToSend     Reason = "ReadyToSend"
	ReasonEndpointInvalid Reason = "EndpointInvalid"
	ReasonDeliveryFailed  Reason = "DeliveryFailed"
)

// Reasons of the limits of autoscaling.
const (
	ReasonSlotsUnknown         Reason = "SlotsUnknown"
	ReasonNoHeartbeats         Reason = "NoHeartbeats"
	ReasonLongTasks            Reason = "LongTasks"
	ReasonMorePodsWouldNotHelp Reason = "MorePodsWouldNotHelp"
	ReasonLoadUnknown          Reason = "LoadUnknown"
	ReasonChecksSlowedDown     Reason = "ChecksSlowedDown"
)

// Reasons of status.warnings.
const (
	ReasonMutableImageTag       Reason = "MutableImageTag"
	ReasonVariableOverridden    Reason = "VariableOverridden"
	ReasonFieldIgnored          Reason = "FieldIgnored"
	ReasonReplicasAndAutoscaler Reason = "ReplicasAndAutoscaler"
	ReasonUnknownToken          Reason = "UnknownToken"
	ReasonMinReplicasZero       Reason = "MinReplicasZero"
)

// Reasons that appear only in events.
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
	ReasonWakeRequested           Reason = "WakeRequested"
	ReasonCheckRequested          Reason = "CheckRequested"
	ReasonMoveRequested           Reason = "MoveRequested"
	ReasonMoveCompleted           Reason = "MoveCompleted"
	ReasonMoveStopped             Reason = "MoveStopped"
	ReasonMoveFailed              Reason = "MoveFailed"
	ReasonVersionAutoscaled       Reason = "VersionAutoscaled"
	ReasonVersionWoken            Reason = "VersionWoken"
	ReasonVersionRestarted        Reason = "VersionRestarted"
	ReasonRequestRefused          Reason = "RequestRefused"
	ReasonVersionDrained          Reason = "VersionDrained"
	ReasonVersionScaledDown       Reason = "VersionScaledDown"
	ReasonTemporalStateLeftBehind Reason = "TemporalStateLeftBehind"
	ReasonVersionDeleted          Reason = "VersionDeleted"
	ReasonIncumbentRunning        Reason = "IncumbentRunning"
)
