package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	trialSize = 3
	// taskWait is how long we wait for a moved workflow to get a task.
	taskWait = time.Minute
	// retryWait is how long we wait for a task that is pending. Temporal retries a task that has been failing for long
	// only every 10 minutes.
	retryWait = 15 * time.Minute
	// maxCheckedTypes limits the size of the record. A type that drops out gets another trial.
	maxCheckedTypes = 50
)

// beginTrial picks workflows of one type, with those first that are most likely to get a task soon.
func beginTrial(s *state.Snapshot, m state.Move, candidates []*state.Candidate) state.Move {
	rank := func(c *state.Candidate) int {
		return slices.Index([]bool{c.Seen.ActivityFailing, c.Seen.HasTask, c.Seen.HasActivity, true}, true)
	}
	slices.SortStableFunc(candidates, func(a, b *state.Candidate) int { return cmp.Compare(rank(a), rank(b)) })
	m.Phase, m.TrialSince = v1alpha1.MoveChecking, state.MicroTime(s.Now)
	for _, c := range candidates {
		if c.Type == candidates[0].Type && len(m.Trial) < trialSize {
			m.Trial = append(m.Trial, c.BeforeMove())
		}
	}
	return m
}

// judgeTrial moves the workflows of the trial, and then waits for their next tasks.
func judgeTrial(s *state.Snapshot, to *state.Version, m state.Move) (state.Move, plan.Result) {
	var (
		result  plan.Result
		byState = map[state.RunState][]*state.WatchedRun{}
	)
	for _, run := range m.Trial {
		r := s.Moves.Find(run.Execution)
		if r == nil || r.Seen.At.Before(s.StartedAt) {
			return m, plan.Result{}
		}
		byState[r.State()] = append(byState[r.State()], r)
		if r.State() == state.RunNotMoved {
			result.Add(moveRun(s, to, run, r.Seen))
		}
	}
	waiting, passed := byState[state.RunWaiting], len(byState[state.RunPassed]) > 0
	expected := func(r *state.WatchedRun) bool {
		// An idle workflow may have a timer, or get a signal. That is worth waiting for only if nothing else can decide.
		return expectsTask(s, r) || !passed && !m.Unchecked && s.Now.Sub(r.MovedAt) < taskWait
	}
	switch harmed := slices.Concat(byState[state.RunStuck], byState[state.RunFailed]); {
	case len(byState[state.RunNotMoved]) > 0, slices.ContainsFunc(waiting, expected):
		return m, result
	case !passed && len(harmed) > 0:
		return failOn(s, m, harmed[0]), result
	case passed, m.Unchecked && len(waiting) > 0:
		types := append(slices.Clone(m.CheckedTypes), m.Trial[0].Type)
		m.CheckedTypes = types[max(0, len(types)-maxCheckedTypes):]
	case len(waiting) > 0:
		return abandon(m, v1alpha1.MoveStopped, fmt.Sprintf(
			"No workflow of the type %.100q had a task on %s, so it is not known whether they can run there. "+
				"To move them anyway, add --unchecked.", m.Trial[0].Type, to.Build)), result
	}
	m.Phase, m.Trial = v1alpha1.MoveMoving, nil
	return m, result
}

// expectsTask reports whether a moved run is likely to show soon how it does on the new version.
func expectsTask(s *state.Snapshot, r *state.WatchedRun) bool {
	age := s.Now.Sub(r.MovedAt)
	switch r.State() {
	case state.RunUnknown:
		return true
	case state.RunWaiting:
		return r.Seen.HasTask && age < retryWait || r.Seen.HasActivity && age < taskWait
	default:
		return false
	}
}
