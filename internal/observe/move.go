package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// moveReadTime limits how long one reconcile inspects workflows, so that a move delays no rollout.
const moveReadTime = time.Second

func (r *reader) runs() temporal.Runs {
	return temporal.Runs{Deployment: r.deployment(), Spec: &r.Snapshot.Spec}
}

// moveReader reads for the moves of one object, as far as the tokens for moves go. It stops at the first failure.
type moveReader struct {
	temporal.Runs
	*state.MoveProgress
	Policy   ReadPolicy
	deadline time.Time
}

func (r *reader) readMoves(ctx context.Context) {
	s := r.updateNow()
	to := s.LastMovedTo()
	if to == nil {
		r.Cache.moves = nil
		return
	}
	if r.Cache.moves == nil {
		r.Cache.moves = &state.MoveProgress{Since: s.StartedAt, Sweeps: map[state.BuildID]*state.Sweep{}}
	}
	s.Moves = r.Cache.moves
	s.Moves.Follow(s, to)
	maps.DeleteFunc(s.Moves.Sweeps, func(build state.BuildID, sweep *state.Sweep) bool {
		sweep.Unpin = nil
		return s.Version(build) == nil
	})
	if r.Policy.Idle {
		return
	}
	m, reader := to.Record.Move, moveReader{r.runs(), s.Moves, r.Policy, time.Now().Add(moveReadTime)}
	reader.readWatched(ctx, m)
	switch {
	case m.Phase == v1alpha1.MoveCounting && s.Moves.Found == nil:
		reader.count(ctx, m)
	case m.Phase == v1alpha1.MoveMoving && s.CanTakeWorkflows(to):
		reader.readCandidates(ctx, m)
	}
	for _, v := range s.Versions {
		if s.MayHavePins(v) {
			reader.sweep(ctx, v)
		}
	}
}

func (r moveReader) mayCall() bool {
	return r.Err == nil && time.Now().Before(r.deadline) && r.HasMoveTokens()
}

func (r moveReader) count(ctx context.Context, m *state.Move) {
	if !r.mayCall() {
		return
	}
	summary, err := r.Summarize(ctx, m.Selection, time.Time{})
	r.ChargeMove(int(min(summary.Open, temporal.SummarySample)) + 1)
	if r.Err = err; err == nil {
		r.Found = &summary
	}
}

// readWatched comes before the candidates, so that no more workflows move while it is unknown how the last ones do. A
// trial needs all its runs in one reconcile, and so does not wait for tokens.
func (r moveReader) readWatched(ctx context.Context, m *state.Move) {
	urgent, others := r.Policy.WatchedRuns(r.MoveProgress, m, time.Now())
	for i, run := range slices.Concat(urgent, others) {
		if !r.mayCall() && (r.Err != nil || !m.InTrial(run.Execution)) {
			continue
		}
		r.ChargeMove(1)
		view, err := r.ViewMoved(ctx, run)
		if r.Err, r.ErrWorkflowID = err, run.WorkflowID; err != nil {
			return
		}
		if r.AddView(run, view); i >= len(urgent) {
			r.RoundAt = view.At
		}
		if m.MustRestore(run) || view.StuckSinceMove || view.Pinned && view.RanOn == run.To {
			r.ChargeMove(1) // A write follows.
		}
	}
}

func (r moveReader) readCandidates(ctx context.Context, m *state.Move) {
	if len(r.Candidates) == 0 && r.Pass.AtEnd {
		r.EndPass()
	}
	if len(r.Candidates) == 0 && !r.Done && r.mayCall() {
		r.ChargeMove(1)
		var runs []temporal.Run
		runs, r.Err = r.List(ctx, m.Selection, &r.Pass.Cursor)
		for _, run := range runs {
			r.Candidates = append(r.Candidates, &state.Candidate{Execution: run.Execution, Type: run.Type, Queue: run.Queue})
		}
	}
	for _, c := range slices.Clone(r.Candidates) {
		if !r.mayCall() {
			return
		}
		r.ChargeMove(1)
		view, err := r.View(ctx, c.Execution)
		if r.Err, r.ErrWorkflowID = err, c.WorkflowID; err == nil && r.AddCandidateView(m, c, view) {
			r.ChargeMove(temporal.CallsToMove(m.Reset))
		}
	}
}

// sweep searches less often as a version gets older: after half the time since it lost its traffic, and at least every
// six hours.
func (r moveReader) sweep(ctx context.Context, v *state.Version) {
	const longestInterval = 6 * time.Hour
	sweep := r.Sweeps[v.Build]
	if sweep == nil {
		sweep = &state.Sweep{}
		r.Sweeps[v.Build] = sweep
	}
	if time.Now().Before(sweep.DueAt) || !r.mayCall() {
		return
	}
	var err *state.Error
	if len(sweep.Runs) == 0 {
		r.ChargeMove(1)
		var runs []temporal.Run
		runs, err = r.List(ctx, state.Selection{From: v.Build}, &sweep.Cursor)
		for _, run := range runs {
			sweep.Runs = append(sweep.Runs, run.Execution)
		}
	}
	for ; len(sweep.Runs) > 0 && err == nil && r.mayCall(); sweep.Runs = sweep.Runs[1:] {
		err = r.sweepRun(ctx, v, sweep, sweep.Runs[0].WorkflowID)
	}
	age := time.Since(state.Later(v.Registration.Value.Deactivated, v.Record.PinnedUntil.Time))
	switch {
	case len(sweep.Runs) == 0 && sweep.AtEnd:
		interval := min(age/2, longestInterval) + state.NormalPollInterval
		*sweep = state.Sweep{Unpin: sweep.Unpin, DueAt: time.Now().Add(interval)}
	case err != nil:
		sweep.DueAt = time.Now().Add(state.SlowPollInterval)
	}
}

// sweepRun takes the workflow's latest run, because the listed one may have continued as new.
func (r moveReader) sweepRun(
	ctx context.Context, v *state.Version, sweep *state.Sweep, workflowID string,
) *state.Error {
	r.ChargeMove(1)
	view, err := r.View(ctx, state.Execution{WorkflowID: workflowID})
	if err != nil || !view.Open || !view.Pinned || view.RoutedTo != v.Build || view.RanOn != v.Build {
		return err
	}
	run := state.Execution{WorkflowID: workflowID, RunID: view.RunID}
	ours, err := r.PinnedByMove(ctx, run, v.Build, v.Record.PinnedUntil.Time)
	if ours {
		r.ChargeMove(1)
		sweep.Unpin = append(sweep.Unpin, run)
	}
	return err
}
