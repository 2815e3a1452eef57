package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Steering is what people have asked of the target. It ends when the spec moves on, but for an abort.
type Steering struct {
	Paused    bool       `json:"paused,omitempty"`
	Promotion *Promotion `json:"promotion,omitempty"`
	Aborted   bool       `json:"aborted,omitempty"`
	// RollbackTo is the version that is to serve instead, until it does.
	RollbackTo BuildID `json:"rollbackTo,omitempty"`
}

// Promotion ends the wait at one share of the traffic, or at all.
type Promotion struct {
	From Percent `json:"from"`
	Full bool    `json:"full,omitempty"`
}

// steer takes up each new request, into the target's record. While the routing is unknown it cannot
// tell what one means, and nothing that one would prevent can happen.
func (s *Snapshot) steer(target *Version) (changed bool) {
	answered := s.Answers()
	for _, request := range s.Spec.Requests {
		if request.AnsweredIn(answered) != nil {
			continue
		}
		message, err := s.obey(request, target)
		target.Record.Answers = append(s.Spec.StillAsked(target.Record.Answers), s.answer(request, message, err))
		changed = true
	}
	return changed
}

func (s *Snapshot) obey(r Request, target *Version) (message string, err error) {
	switch {
	case r.invalid != nil:
		return "", fmt.Errorf("the annotation %s must be a build ID, such as %q, but %w", r.Verb.Annotation(), s.Target, r.invalid)
	case r.Build != s.Target:
		return "", fmt.Errorf("the request is for %q, and the target is %s", r.Build, s.Target)
	case s.Spec.Invalid != nil && slices.Contains([]v1alpha1.Verb{v1alpha1.VerbResume, v1alpha1.VerbPromote, v1alpha1.VerbRetry}, r.Verb):
		return "", errors.New("the spec is invalid; correct it first")
	}
	switch r.Verb {
	case v1alpha1.VerbRetry:
		return s.retry(target)
	case v1alpha1.VerbRollback:
		return s.rollBack(target, r.To)
	case v1alpha1.VerbPause:
		return s.pause(target)
	case v1alpha1.VerbResume:
		return s.resume(target)
	case v1alpha1.VerbPromote:
		return s.promote(target, r.Full)
	case v1alpha1.VerbAbort:
		return s.abort(target)
	}
	return "", errors.New("this controller does not know that verb")
}

// requireRollout returns why there is no rollout to steer, or nil.
func (s *Snapshot) requireRollout(target *Version) error {
	switch {
	case target.Withdrawn():
		return fmt.Errorf(`version %s has been taken out of service; "rollcall retry" starts its rollout again`, s.Target)
	case !s.RollingOut():
		return fmt.Errorf(`version %s is current, so there is no rollout; "rollcall rollback" goes back to the one before`, s.Target)
	}
	return nil
}

func (s *Snapshot) requireOurRouting() error {
	if !s.ManagedElsewhere() {
		return nil
	}
	return fmt.Errorf("the routing is managed by %.200q; hand it back with: %s", s.Routing.Value.Manager, s.TemporalCommand("manager-identity unset"))
}

func (s *Snapshot) pause(target *Version) (string, error) {
	switch err := s.requireRollout(target); {
	case err != nil:
		return "", err
	case target.Record.Steering.Paused:
		return "", fmt.Errorf("the rollout of %s is paused already", s.Target)
	case s.RollingBack():
		return "", fmt.Errorf(`going back to %s is a rollback, which no pause holds; "rollcall abort" calls it off`, s.Target)
	}
	target.Record.Steering = Steering{Paused: true}
	return fmt.Sprintf("The rollout of %s is paused at %g%%.", s.Target, s.TargetShare()), nil
}

func (s *Snapshot) resume(target *Version) (string, error) {
	if err := s.requireRollout(target); err != nil {
		return "", err
	}
	if !target.Record.Steering.Paused {
		return "", fmt.Errorf("the rollout of %s is not paused", s.Target)
	}
	target.Record.Steering.Paused = false
	return fmt.Sprintf("The rollout of %s goes on from %g%%.", s.Target, s.TargetShare()), nil
}

func (s *Snapshot) abort(target *Version) (string, error) {
	if err := cmp.Or(s.requireRollout(target), s.requireOurRouting()); err != nil {
		return "", err
	}
	target.Record.Steering = Steering{Aborted: true}
	return fmt.Sprintf("Version %s is aborted, and new workflows go to %s.", s.Target, DescribeBuild(s.Routing.Value.Current)), nil
}

func (s *Snapshot) promote(target *Version, full bool) (string, error) {
	record := &target.Record
	taken, owners := s.QueueConflicts()
	switch err := cmp.Or(s.requireRollout(target), s.requireOurRouting()); {
	case len(taken) > 0 && target.Withdrawn():
		record.TakesQueuesFrom = slices.Concat(record.TakesQueuesFrom, owners)
		return fmt.Sprintf("Version %s may take %s over.", s.Destination().Build, ListQueues(taken)), nil
	case err != nil:
		return "", err
	case s.gateFailed(target):
		return "", fmt.Errorf(`the gate of %s has failed; "rollcall retry" runs it again`, s.Target)
	case !full && !s.Spec.Manual() && s.TargetShare() == 0 && len(taken) == 0 && !s.SharesNoQueue() && !record.Steering.Paused:
		return "", fmt.Errorf(`no step of %s has begun; "rollcall why" says what it waits for, and --full skips the steps ahead`, s.Target)
	}
	record.Steering = Steering{Promotion: &Promotion{From: s.TargetShare(), Full: full}}
	record.TakesQueuesFrom = slices.Concat(record.TakesQueuesFrom, owners)
	return fmt.Sprintf("Promoted. As soon as its workers, gate and dependencies allow, Rollcall will %s.", s.NextRoute()), nil
}

func (s *Snapshot) gateFailed(target *Version) bool {
	return s.Gated() && slices.ContainsFunc(s.OpenGates(), func(queue string) bool {
		run, found := target.GateRun(queue)
		return found && !run.Running() && !run.Passed()
	})
}

func (s *Snapshot) retry(target *Version) (string, error) {
	record := &target.Record
	overdue := s.RollingOut() && record.Wait.Generation == s.Spec.Generation && s.Now.Sub(record.Wait.Since.Time) >= s.Spec.ProgressDeadline
	switch {
	case record.Unreadable != "" && !target.Withdrawn():
		record.Unreadable = ""
		return fmt.Sprintf("Version %s has a new record.", s.Target), nil
	case target.Withdrawn(), s.gateFailed(target):
	case !s.RollingOut():
		return "", fmt.Errorf("version %s is current, so there is no rollout to retry", s.Target)
	case !overdue:
		return "", fmt.Errorf("version %s has not failed, been aborted or passed its deadline", s.Target)
	case s.TargetShare() > 0:
		record.Wait = Wait{}
		return fmt.Sprintf("The deadline of %s starts again. Its ramp stays at %g%%.", s.Target, s.TargetShare()), nil
	}
	record.Steering, record.Verdict, record.Gates, record.Wait, record.SizedFor = Steering{}, nil, nil, Wait{}, 0
	record.TakesQueuesFrom, record.Unreadable = nil, ""
	record.Retries++
	return fmt.Sprintf("The rollout of %s starts again.", s.Target), nil
}

func (s *Snapshot) rollBack(target *Version, to BuildID) (string, error) {
	to = cmp.Or(to, s.previous())
	steering, older := &target.Record.Steering, s.Version(to)
	switch {
	case s.ManagedElsewhere():
		return "", s.requireOurRouting()
	case to == "":
		return "", errors.New("no other version that is still here has been current, and was never withdrawn, aborted or rolled back from; name one with --to, or apply its manifest")
	case to == s.Target:
		return "", fmt.Errorf(`%s is the target; "rollcall retry" or "rollcall promote" moves traffic to it`, to)
	case older == nil || !older.HasDeployment() && to != s.Routing.Value.Current:
		return "", fmt.Errorf("there is no version %q with a Deployment; apply its manifest instead", to)
	case !older.Registration.Value.EverRouted && len(older.Groups) < len(target.Groups):
		// It may have been superseded before all its Deployments were created.
		return "", fmt.Errorf("version %s has never had traffic, and may lack some of its worker groups; apply its manifest instead", to)
	case to == cmp.Or(steering.RollbackTo, s.Routing.Value.Current) && target.Withdrawn():
		return "", fmt.Errorf("version %s serves already, or is about to", to)
	}
	*steering = Steering{Aborted: true, RollbackTo: to}
	return fmt.Sprintf("Version %s is aborted, and %s takes over as soon as its workers poll.", s.Target, to), nil
}

// Promotion returns nil unless a person has ended the present wait.
func (s *Snapshot) Promotion() *Promotion {
	if p := s.Version(s.Target).Record.Steering.Promotion; p != nil && s.RollingOut() && (p.Full || p.From == s.TargetShare()) {
		return p
	}
	return nil
}

func (d *decision) holdForPause() {
	if d.target.Record.Steering.Paused {
		d.hold(HoldPaused, "The rollout of %s is paused. Go on with: %s.", d.Target, d.RollcallCommand(v1alpha1.VerbResume))
	}
}

// recordSteering drops what has been carried out.
func (d *decision) recordSteering() {
	steering := &d.record(d.target).Steering
	steering.Promotion = d.Promotion()
	steering.Paused = steering.Paused && d.RollingOut()
	if steering.RollbackTo == d.Routing.Value.Current {
		steering.RollbackTo = ""
	}
	if !d.TrafficShouldMove() {
		d.record(d.target).TakesQueuesFrom = nil
	}
}
