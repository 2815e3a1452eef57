package steering

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/state"
)

// Decision is the effect of one request on one version.
type Decision struct {
	// Build is the version whose record changes. That is the target, unless the verb is about another version.
	Build state.BuildID
	// Record is that version's new record. It includes the answer.
	Record state.SteeringRecord
	// RestartsDeadline starts the progress deadline again. RestartsRollout also discards gate runs and the verdict.
	RestartsDeadline, RestartsRollout bool
	// AcceptsVersion ends the analysis after the promotion, and discards a verdict that was only reported.
	AcceptsVersion bool
	// StartsMove, if set, asks to move workflows to this version.
	StartsMove *state.MoveRequest

	message string
}

// Decide answers the oldest request that has no answer. It returns false if there is none. The snapshot must have a
// target and a known routing.
func Decide(s *state.Snapshot) (Decision, bool) {
	answers := Answers(s)
	for _, request := range ParseRequests(s.Spec.Annotations) {
		if request.AnsweredIn(answers) != nil {
			continue
		}
		d, refusal := apply(s, request)
		if refusal != nil {
			d = Decision{Record: targetRecord(s)}
		}
		d.Build = cmp.Or(d.Build, s.Target)
		d.Record.Answers = append(stillRequested(s, d.Record.Answers), newAnswer(s, request, d.message, refusal))
		return d, true
	}
	return Decision{}, false
}

func apply(s *state.Snapshot, r Request) (Decision, error) {
	verb := VerbNamed(r.Verb)
	switch {
	case r.invalid != nil:
		return refuse("the annotation %s must be a build ID, such as %q, but %w", r.Verb.Annotation(), s.Target, r.invalid)
	case r.Build != s.Target && !verb.AnyVersion:
		return refuse("the request is for %q, and the target is %s", r.Build, s.Target)
	case s.Spec.Invalid != nil && !verb.AllowedWhileInvalid:
		return refuse("the spec is invalid; correct it first")
	}
	return verb.apply(s, r)
}

func targetRecord(s *state.Snapshot) state.SteeringRecord {
	return s.TargetVersion().Record.SteeringRecord
}

func accept(record state.SteeringRecord, format string, args ...any) (Decision, error) {
	return Decision{Record: record, message: fmt.Sprintf(format, args...)}, nil
}

func refuse(format string, args ...any) (Decision, error) {
	return Decision{}, fmt.Errorf(format, args...)
}

// requireRollout returns an error if there is no rollout to steer.
func requireRollout(s *state.Snapshot) error {
	switch {
	case s.TargetVersion().Withdrawn():
		return fmt.Errorf(`version %s has been taken out of service; "rollcall retry" starts its rollout again`, s.Target)
	case !s.RollingOut():
		return fmt.Errorf(
			`version %s is current, so there is no rollout; "rollcall rollback" goes back to the one before`, s.Target)
	}
	return nil
}

// requireOurRouting returns an error if Temporal lets only another identity change the routing.
func requireOurRouting(s *state.Snapshot) error {
	if !s.ManagedElsewhere() {
		return nil
	}
	return fmt.Errorf("the routing is managed by %.200q; hand it back with: %s",
		s.Routing.Value.Manager, s.TemporalCommand("manager-identity unset"))
}

// gateFailed is about spec.rollout.gate. If the gate of a step fails, the target is withdrawn instead.
func gateFailed(s *state.Snapshot) bool {
	gate := s.Spec.Gate
	return slices.Contains(s.PendingGates(), gate) &&
		slices.ContainsFunc(gate.OpenQueues(s.TargetVersion()), func(queue string) bool {
			run, found := s.GateRun(gate.Step, queue)
			return found && !run.Running() && !run.Passed()
		})
}
