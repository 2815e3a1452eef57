package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OpenWorkflows summarizes open workflows that are pinned to one version.
type OpenWorkflows struct {
	// Open is their number.
	Open int64 `json:"open"`

	// Stuck is how many have a workflow task or an activity that keeps failing. Above 20 open workflows, it is an
	// estimate.
	// +optional
	Stuck int64 `json:"stuck,omitempty"`

	// Types are the three most common workflow types.
	// +listType=atomic
	// +optional
	Types []string `json:"types,omitempty"`

	// OldestStartedAt is when the oldest started.
	// +optional
	OldestStartedAt *metav1.Time `json:"oldestStartedAt,omitempty"`

	// CountedAt is when they were counted.
	CountedAt metav1.Time `json:"countedAt"`
}

// MovePhase is how far a move has come.
type MovePhase string

// The phases of a move. The last three are final.
const (
	MoveCounting  MovePhase = "Counting"
	MoveChecking  MovePhase = "Checking"
	MoveMoving    MovePhase = "Moving"
	MoveRestoring MovePhase = "Restoring"
	MoveCompleted MovePhase = "Completed"
	MoveStopped   MovePhase = "Stopped"
	MoveFailed    MovePhase = "Failed"
)

// MoveStatus is the progress or the result of a request to move workflows.
type MoveStatus struct {
	// Request is the value of the annotation rollcall.dev/move that started the move.
	Request string `json:"request"`

	// From is the build ID that the workflows leave.
	From string `json:"from"`

	// To is the build ID that they move to.
	To string `json:"to"`

	// DryRun is true if the request only counts.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// Phase is Counting, Checking, Moving or Restoring while the move runs, and then Completed, Stopped or Failed.
	Phase MovePhase `json:"phase"`

	// Message says what the move is doing, or how it ended.
	Message string `json:"message"`

	// Total is how many workflows matched the request at its start.
	// +optional
	Total int64 `json:"total,omitempty"`

	// Examples are the IDs of up to 10 of them.
	// +listType=atomic
	// +optional
	Examples []string `json:"examples,omitempty"`

	// Moved is how many workflows were moved or reset, without those that were put back.
	// +optional
	Moved int64 `json:"moved,omitempty"`

	// Restored is how many were put back.
	// +optional
	Restored int64 `json:"restored,omitempty"`

	// WorkflowID is a workflow that made the move fail.
	// +optional
	WorkflowID string `json:"workflowID,omitempty"`

	// StartedAt is when the request was accepted.
	StartedAt metav1.Time `json:"startedAt"`

	// EndedAt is absent while the move runs.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
}
