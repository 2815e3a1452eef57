package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Verb is a manual action on a rollout or a version. docs/steering.md explains each verb and the value of its
// annotation.
type Verb string

// The verbs.
const (
	VerbPause    Verb = "pause"
	VerbResume   Verb = "resume"
	VerbPromote  Verb = "promote"
	VerbAbort    Verb = "abort"
	VerbRetry    Verb = "retry"
	VerbRollback Verb = "rollback"
	VerbMove     Verb = "move"
	VerbWake     Verb = "wake"
	VerbCheck    Verb = "check"
)

// Annotation returns the key of the annotation that requests the verb.
func (v Verb) Annotation() string { return "rollcall.dev/" + string(v) }

// Answer is the controller's response to one steering annotation.
type Answer struct {
	// Verb is the kind of request, such as pause or promote.
	Verb Verb `json:"verb"`

	// Value is the annotation's value. The same value is never acted on twice.
	Value string `json:"value"`

	// Accepted is false if the request was refused and changed nothing.
	Accepted bool `json:"accepted"`

	// Message says what was done, or why nothing was done.
	Message string `json:"message"`

	// By is the user that the request names.
	// +optional
	By string `json:"by,omitempty"`

	// Verified is true if the admission policy has checked that name.
	// +optional
	Verified bool `json:"verified,omitempty"`

	// Time is when the controller processed the request.
	Time metav1.Time `json:"time"`
}
