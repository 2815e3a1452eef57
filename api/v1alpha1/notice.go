package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Notice is something that has happened to a WorkerDeployment, and that Notifiers send.
type Notice struct {
	// Event says what has happened.
	Event NoticeEvent `json:"event"`

	// Time is when the controller saw it.
	Time metav1.MicroTime `json:"time"`

	// Reason is the reason of the condition or the problem that it is about.
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// BuildID is the version that it is about.
	// +optional
	BuildID string `json:"buildID,omitempty"`

	// Message gives the cause, with any error.
	Message string `json:"message"`

	// Command is what a person should run next.
	// +optional
	Command string `json:"command,omitempty"`
}

// NoticeEvent is a kind of Notice. docs/notifications.md explains each.
//
// +kubebuilder:validation:Enum=Started;NeedsApproval;Completed;Withdrawn;Stalled;Unavailable;WorkflowsStuck;Recovered
type NoticeEvent string

// The events.
const (
	NoticeStarted        NoticeEvent = "Started"
	NoticeNeedsApproval  NoticeEvent = "NeedsApproval"
	NoticeCompleted      NoticeEvent = "Completed"
	NoticeWithdrawn      NoticeEvent = "Withdrawn"
	NoticeStalled        NoticeEvent = "Stalled"
	NoticeUnavailable    NoticeEvent = "Unavailable"
	NoticeWorkflowsStuck NoticeEvent = "WorkflowsStuck"
	NoticeRecovered      NoticeEvent = "Recovered"
)
