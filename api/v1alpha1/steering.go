package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Verb is a way to steer a rollout. docs/steering.md explains each, and its annotation's value.
type Verb string

// The verbs.
const (
	VerbPause    Verb = "pause"
	VerbResume   Verb = "resume"
	VerbPromote  Verb = "promote"
	VerbAbort    Verb = "abort"
	VerbRetry    Verb = "retry"
	VerbRollback Verb = "rollback"
)

// Annotation is the key of the annotation that asks for the verb.
func (v Verb) Annotation() string { return "rollcall.dev/" + string(v) }

// Answer is what the controller made of one steering annotation.
type Answer struct {
	// Verb is pause, resume, promote, abort, retry or rollback.
	Verb Verb `json:"verb"`

	// Value is the annotation's. The same value is never acted on twice.
	Value string `json:"value"`

	// Accepted is false if the request made no sense, and changed nothing.
	Accepted bool `json:"accepted"`

	// Message says what happened, or why nothing did.
	Message string `json:"message"`

	// Time is when the controller took the request up.
	Time metav1.Time `json:"time"`
}
