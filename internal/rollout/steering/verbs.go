// Package steering answers the requests that people make with annotations, such as pause and promote. It owns
// state.SteeringRecord, and it is pure.
package steering

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Verb describes one kind of request. The command, the parsing and the event of a verb all come from this.
type Verb struct {
	Name v1alpha1.Verb
	// Short and Long are the help of the command.
	Short, Long string
	// Reason is the reason of the event for an accepted request.
	Reason v1alpha1.Reason
	// AnyVersion is set if a request names the version that it is about. Otherwise it must name the target.
	AnyVersion bool
	// These say which optional words a request may have.
	TakesFull, TakesStep, TakesTo, TakesFor, TakesMoveOptions bool
	// AllowedWhileInvalid is set for the verbs that only take traffic away from the target, or keep it as it is.
	AllowedWhileInvalid bool
	// apply returns the effect of a request, or the reason to refuse it. The error completes "Cannot <verb>: ...".
	apply func(*state.Snapshot, Request) (Decision, error)
}

// Verbs lists every verb. Requests with the same time are applied in this order. The cautious verbs come last, so that
// their effect is the one that stays.
var Verbs = []Verb{
	{
		Name: v1alpha1.VerbCheck, Reason: v1alpha1.ReasonCheckRequested, apply: check, AnyVersion: true,
		Short: "Try the analysis' checks against the current version",
		Long:  "The controller runs each check once, and changes nothing. It exits with 1 unless\nall checks pass.",
	},
	{
		Name: v1alpha1.VerbWake, Reason: v1alpha1.ReasonWakeRequested, apply: wake, AnyVersion: true, TakesFor: true,
		Short: "Start a stopped version for a while, so that it answers queries",
		Long:  "A query to a finished workflow needs a worker of the version that ran it.",
	},
	{
		Name: v1alpha1.VerbMove, Reason: v1alpha1.ReasonMoveRequested, apply: move,
		AnyVersion: true, TakesTo: true, TakesMoveOptions: true,
		Short: "Move a version's open workflows to another version",
		Long: "A few workflows of each type move first. If they get stuck, they are put back, and\n" +
			"the move fails. The controller does the work, so it goes on if this command ends.",
	},
	{
		Name: v1alpha1.VerbRetry, Reason: v1alpha1.ReasonRetried, apply: retry,
		Short: "Start a stalled rollout again",
		Long:  "The gate and the analysis run again.",
	},
	{
		Name: v1alpha1.VerbResume, Reason: v1alpha1.ReasonResumed, apply: resume,
		Short: "Continue a paused rollout",
		Long:  "A step whose time ran out during the pause ends at once.",
	},
	{
		Name: v1alpha1.VerbPromote, Reason: v1alpha1.ReasonPromoted, apply: promote, TakesFull: true, TakesStep: true,
		Short: "End or approve the current step, or make a Manual rollout live",
		Long: "It also ends a pause. The rollout still waits for workers, the gate and dependencies.\n" +
			"For a version that is current, it ends the analysis after the promotion.",
	},
	{
		Name: v1alpha1.VerbPause, Reason: v1alpha1.ReasonPaused, apply: pause, AllowedWhileInvalid: true,
		Short: "Keep a rollout at its current share of traffic",
		Long:  "The analysis continues, and may still withdraw the version.",
	},
	{
		Name: v1alpha1.VerbAbort, Reason: v1alpha1.ReasonAbortRequested, apply: abort, AllowedWhileInvalid: true,
		Short: "Take all traffic off a version that is rolling out",
		Long:  "That build gets no traffic until somebody retries, even if it is applied again.",
	},
	{
		Name: v1alpha1.VerbRollback, Reason: v1alpha1.ReasonRollbackRequested, apply: rollBack,
		AllowedWhileInvalid: true, TakesTo: true,
		Short: "Serve an older version, without changing the spec",
		Long: "That version gets its pods back first. The object stays Stalled until the spec\n" +
			"changes, or somebody retries.",
	},
}

// VerbNamed returns the zero Verb for a name that this release does not know.
func VerbNamed(name v1alpha1.Verb) Verb {
	if i := slices.IndexFunc(Verbs, func(verb Verb) bool { return verb.Name == name }); i >= 0 {
		return Verbs[i]
	}
	return Verb{}
}
