// Package move moves a version's open workflows to another version, when a person has asked for that. It owns
// state.MoveRecord, and it is pure.
//
// A move first tries a few workflows of each type, and moves the others once one of those has completed a task. Its
// actions follow only from the stored record. So a trial is stored before its workflows move.
package move

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	// interval is the time between two reconciles of a move. Each may use the tokens of that time.
	interval = 2 * time.Second
	// stallLimit ends a move that makes no progress. So a move in an old backup does not go on either.
	stallLimit = 30 * time.Minute
	// maxPasses ends a move from a version on which new workflows keep starting.
	maxPasses = 10
)

// Decision is what should happen to the workflows that move to one version.
type Decision struct {
	plan.Result
	Record state.MoveRecord
	// NeedsFreshRead is set if there is work for which an idle check does not read enough.
	NeedsFreshRead bool
}

// Start returns the record with a move that has just been accepted.
func Start(s *state.Snapshot, record state.MoveRecord, request state.MoveRequest) state.MoveRecord {
	now := state.MicroTime(s.Now)
	record.Move = &state.Move{
		MoveRequest: request, Owner: s.Spec.Worker.UID, Phase: v1alpha1.MoveCounting, StartedAt: now, ProgressAt: now,
		// A server without one-time overrides might accept one with a reset, and start the run on the old version again.
		UsesPins: request.Reset,
	}
	return record
}

// Decide handles one version. requested is what the object's annotation asks for now.
func Decide(s *state.Snapshot, v *state.Version, requested state.MoveRequest) Decision {
	d := Decision{Record: v.Record.MoveRecord}
	if d.Record.Move == nil || s.Moves == nil || !s.Routing.Known() {
		return d
	}
	if stored := d.Record.Move; stored.ID() == s.Moves.MoveID {
		next, result := advance(s, v, withProgress(s, *stored), requested)
		if next.Phase != stored.Phase || len(next.Trial) != len(stored.Trial) || next.UsesPins != stored.UsesPins {
			next.ProgressAt = state.MicroTime(s.Now)
			result.Add(plan.RequeueBy(s, s.Now))
		}
		if d.Record.Move, d.Result = &next, result; next.Running() {
			d.Add(plan.RequeueWithin(s, interval))
		}
		if next.UsesPins && !next.DryRun && stored.Running() && (!stored.UsesPins || stored.Found == nil || !next.Running()) {
			d.Record.PinnedUntil = state.MicroTime(s.Now)
		}
	}
	var keep plan.Result
	d.Record.Sources, keep = sources(s, v, d.Record.Move)
	d.Add(keep, tendWatched(s, v), sweep(s, v))
	if len(watchedOn(s, v)) > 0 {
		d.Add(plan.RequeueWithin(s, state.SlowPollInterval/2))
	}
	d.NeedsFreshRead = d.Record.Move.Running() || len(watchedOn(s, v)) > 0 || sweepDue(s, v)
	return d
}

func withProgress(s *state.Snapshot, m state.Move) state.Move {
	p := s.Moves
	if !m.Running() && p.Restored > m.Restored && p.LastStuck != nil {
		m.Phase, m.Why, m.WorkflowID = v1alpha1.MoveFailed, describeHarm(s, p.LastStuck), p.LastStuck.WorkflowID
	}
	if p.Moved != m.Moved || p.Restored != m.Restored || p.CheckedAt.Sub(m.ProgressAt.Time) > stallLimit/4 {
		m.Moved, m.Restored, m.ProgressAt = p.Moved, p.Restored, state.MicroTime(s.Now)
	}
	m.UsesPins = m.UsesPins || p.NoOneTime
	return m
}

// advance returns the next state of a move, and the actions that its stored state permits.
func advance(
	s *state.Snapshot, to *state.Version, m state.Move, requested state.MoveRequest,
) (state.Move, plan.Result) {
	if !m.Running() {
		return m, plan.Result{}
	}
	if why := whyForbidden(s, m); why != "" {
		return end(s, m, v1alpha1.MoveStopped, why), plan.Result{}
	}
	if m.Phase == v1alpha1.MoveRestoring {
		return restore(s, m)
	}
	harmed := slices.IndexFunc(s.Moves.Watched, func(r *state.WatchedRun) bool {
		return r.MoveID == m.ID() && r.State() == state.RunStuck && (!r.WasStuck || r.Reset)
	})
	switch why, err := whyStopped(s, to, m, requested), s.Moves.Err; {
	case harmed >= 0:
		return failOn(s, m, s.Moves.Watched[harmed]), plan.Result{}
	case s.Moves.Failed >= trialSize && s.Moves.Failed > s.Moves.Passed:
		return failOn(s, m, s.Moves.LastFailed), plan.Result{}
	case why != "":
		return abandon(m, v1alpha1.MoveStopped, why), plan.Result{}
	case err != nil && (!err.Temporary() || err.Kind == state.ErrorDenied):
		m.WorkflowID = s.Moves.ErrWorkflowID
		return abandon(m, v1alpha1.MoveFailed, fmt.Sprintf("Temporal refused a call: %v.", err)), plan.Result{}
	case m.Phase == v1alpha1.MoveCounting:
		return count(s, m), plan.Result{}
	case len(m.Trial) > 0:
		return judgeTrial(s, to, m)
	}
	m.Phase = v1alpha1.MoveMoving
	return moveBatch(s, to, m)
}

// whyForbidden is for a move that may not touch any workflow, not even to put it back.
func whyForbidden(s *state.Snapshot, m state.Move) string {
	switch {
	case m.Owner != s.Spec.Worker.UID:
		return "It was asked of an earlier object with this name."
	case s.Spec.Deletion != nil:
		return "The object is being deleted."
	case s.Settings.DisableMove, m.Reset && !s.Settings.AllowReset:
		return "The administrator has turned this off."
	}
	return ""
}

func whyStopped(s *state.Snapshot, to *state.Version, m state.Move, requested state.MoveRequest) string {
	switch {
	// Comparing all of the request keeps somebody who can write only the record from moving other workflows.
	case !reflect.DeepEqual(requested, m.MoveRequest), m.To != "" && m.To != to.Build:
		return "Its request was removed or replaced."
	case to.Withdrawn():
		return fmt.Sprintf("Version %s was withdrawn or aborted.", to.Build)
	case slices.Contains(s.Serving(), s.Version(m.From)):
		return fmt.Sprintf("Version %s gets new workflows again.", m.From)
	case s.Now.Sub(m.ProgressAt.Time) > stallLimit:
		return fmt.Sprintf("It made no progress for %s.", state.FormatDuration(stallLimit))
	}
	return ""
}

func count(s *state.Snapshot, m state.Move) state.Move {
	switch m.Found = s.Moves.Found; {
	case m.Found == nil:
	case m.DryRun, m.Found.Open == 0:
		m = end(s, m, v1alpha1.MoveCompleted, "")
	default:
		m.Phase = v1alpha1.MoveMoving
	}
	return m
}

// moveBatch moves the candidates whose type has been checked. When only others are left, it begins a trial.
func moveBatch(s *state.Snapshot, to *state.Version, m state.Move) (state.Move, plan.Result) {
	var (
		result    plan.Result
		unchecked []*state.Candidate
	)
	for _, c := range s.Moves.Candidates {
		switch {
		case c.Seen.At.Before(s.StartedAt):
		case !slices.Contains(to.WorkflowQueues(), c.Queue):
			m.WorkflowID = c.WorkflowID
			return abandon(m, v1alpha1.MoveFailed, fmt.Sprintf("Version %s does not poll %.200q, the task queue of workflow "+
				"%.200q. Move to another version, or select other types.", to.Build, c.Queue, c.WorkflowID)), plan.Result{}
		// A run whose last task was on the new version needs no check, and is no evidence about any other.
		case m.Checked(c.Type), m.Unchecked && c.Seen.Idle(), c.Seen.RanOn == to.Build:
			result.Add(moveRun(s, to, c.BeforeMove(), c.Seen))
		default:
			unchecked = append(unchecked, c)
		}
	}
	awaited := func(r *state.WatchedRun) bool { return r.MoveID == m.ID() && expectsTask(s, r) }
	switch p := s.Moves; {
	case len(result.Actions) > 0:
	case len(unchecked) > 0:
		m = beginTrial(s, m, unchecked)
	case p.Passes >= maxPasses:
		m = end(s, m, v1alpha1.MoveStopped, fmt.Sprintf(
			"Workflows keep starting on %s, as children or new runs. Move the workflows that start them too.", m.From))
	case !p.Done, slices.ContainsFunc(p.Watched, awaited):
	case p.LastStuck != nil:
		m.WorkflowID = p.LastStuck.WorkflowID
		m = end(s, m, v1alpha1.MoveFailed, describeHarm(s, p.LastStuck))
	default:
		m = end(s, m, v1alpha1.MoveCompleted, "")
	}
	return m, result
}

// moveRun uses the stored move. If the server needs pinned overrides, that is stored before the first one is set.
func moveRun(s *state.Snapshot, to *state.Version, run state.MovedRun, seen state.RunView) plan.Result {
	m := to.Record.Move
	if _, kept := to.Record.Sources[m.From]; !kept || !s.CanTakeWorkflows(to) || s.Moves.NoOneTime && !m.UsesPins {
		return plan.Result{}
	}
	return plan.Do(plan.MoveWorkflow{
		OnWorkflow: plan.OnWorkflow{Subject: plan.Of(to)}, Pin: m.UsesPins, Idle: seen.Idle(),
		Run: state.WatchedRun{MovedRun: run, From: m.From, To: to.Build, MoveID: m.ID(), Reset: m.Reset},
	})
}

func end(s *state.Snapshot, m state.Move, outcome v1alpha1.MovePhase, why string) state.Move {
	m.Phase, m.Why, m.EndedAt = outcome, why, state.MicroTime(s.Now)
	m.Outcome, m.Trial, m.CheckedTypes = "", nil, nil
	return m
}
