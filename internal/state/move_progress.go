package state

import (
	"slices"
	"time"
)

// MoveProgress is what this process knows about the moves of one object, beyond their records. Without it, a running
// move lists its workflows again, and a version that workflows have left keeps its pods for the longest time.
type MoveProgress struct {
	// Watched are the moved runs that may not have completed a task yet. It has all that were moved from Since on.
	Watched []*WatchedRun
	Since   time.Time
	// LastRestore is when a run was last put back.
	LastRestore time.Time
	// RoundAt is when a run that expects no task soon was last inspected.
	RoundAt time.Time
	// Sweeps search the versions that MayHavePins.
	Sweeps map[BuildID]*Sweep

	// The other fields are about the last move.
	MoveID          MoveID
	Found           *Summary
	Moved, Restored int64
	// Passed and Failed count the runs that were seen to go on after a task on the new version, and to fail there.
	Passed, Failed int
	LastFailed     *WatchedRun
	// Candidates are listed on the old version, and have not been moved or left out yet.
	Candidates []*Candidate
	Pass       Pass
	// Passes counts the passes that moved a run. Done is set after a pass that found none to move.
	Passes int
	Done   bool
	// TakesIdle is set once idle workflows of unchecked types may be taken. Until then the search goes on for busy ones.
	TakesIdle bool
	// Finished has the workflow IDs that this move must not touch again.
	Finished map[string]bool
	// LastStuck is the last run that was put back because it was stuck.
	LastStuck *WatchedRun
	// NoOneTime is set once the server has refused a one-time override.
	NoOneTime bool
	// Err is the last failed call of this reconcile, and ErrWorkflowID is the workflow that it was for.
	Err           *Error
	ErrWorkflowID string
	// CheckedAt is when a candidate was last inspected.
	CheckedAt time.Time
}

// Pass is one walk through the list of a version's workflows. Workflows that have not moved yet may start children or
// new runs on the old version, so a move needs another pass after each that found work.
type Pass struct {
	Cursor
	FoundWork, MovedAny bool
	// IdleLeftOut counts the idle workflows that were not taken for a trial.
	IdleLeftOut int
}

// Cursor is a position in a list from Temporal.
type Cursor struct {
	NextPage []byte
	AtEnd    bool
}

// RunView is what one run is doing. A version of another worker deployment counts as no version.
type RunView struct {
	At    time.Time
	RunID string
	// Failed is set if the workflow has ended with an error.
	Open, Failed bool
	// RoutedTo gets the next workflow task, and RanOn completed the last one. Pinned is set if that is by an override.
	RoutedTo, RanOn BuildID
	Pinned          bool
	// HasTask and HasActivity say what is pending. TaskFailing and ActivityFailing say what has been retried.
	HasTask, HasActivity         bool
	TaskFailing, ActivityFailing bool
	// StuckSinceMove is set if the task keeps failing on the version that the run was moved to. Error says why
	// the task or the workflow has failed there.
	StuckSinceMove bool
	Error          string
}

// Stuck reports whether a workflow task or an activity keeps failing.
func (v RunView) Stuck() bool { return v.TaskFailing || v.ActivityFailing }

// Idle reports whether nothing is pending that would lead to a workflow task.
func (v RunView) Idle() bool { return !v.HasTask && !v.HasActivity }

// Candidate is a run that a move may take. Only a view from this reconcile permits that.
type Candidate struct {
	Execution
	Type, Queue string
	Seen        RunView
}

// BeforeMove returns what is needed to put the run back.
func (c Candidate) BeforeMove() MovedRun {
	return MovedRun{
		Execution: c.Execution, Type: c.Type, WasStuck: c.Seen.TaskFailing,
		WasPinned: c.Seen.Pinned, WasMoved: !c.Seen.Pinned && c.Seen.RanOn != c.Seen.RoutedTo,
	}
}

// WatchedRun is a run that has been moved, or is about to be.
type WatchedRun struct {
	MovedRun
	From, To BuildID
	MoveID   MoveID
	// Reset is set if the run was replaced by a new one, which cannot be put back. Seen is then about the latest run.
	Reset   bool
	MovedAt time.Time
	// Counted is set if MoveProgress.Moved includes the run. It is not while the reply to its move is missing.
	Counted bool
	Seen    RunView
}

// RunState is how a moved run is doing.
type RunState int

// The states of a moved run.
const (
	// RunUnknown has not been inspected since it was moved.
	RunUnknown RunState = iota
	// RunNotMoved is on the old version.
	RunNotMoved
	// RunWaiting has not completed a task on the new version, and RunStuck keeps failing to.
	RunWaiting
	RunStuck
	// RunPassed has completed a task on the new version. RunFailed has too, and has failed. That is what a history that
	// cannot be replayed does to a worker that is set to fail such workflows.
	RunPassed
	RunFailed
	// RunGone has ended without such a task, or somebody has moved it elsewhere.
	RunGone
)

// State returns what the last view of the run shows.
func (r *WatchedRun) State() RunState {
	switch seen := r.Seen; {
	case seen.At.IsZero():
		return RunUnknown
	case seen.Open && seen.RoutedTo == r.From && seen.RunID == r.RunID:
		return RunNotMoved
	case seen.RanOn == r.To && seen.Failed:
		return RunFailed
	case seen.RanOn == r.To:
		return RunPassed
	case !seen.Open, seen.RoutedTo != r.To:
		return RunGone
	case seen.StuckSinceMove:
		return RunStuck
	}
	return RunWaiting
}

// Unconfirmed reports whether the run may be on the new version, without having completed a task there.
func (r *WatchedRun) Unconfirmed() bool {
	state := r.State()
	return state == RunUnknown || state == RunWaiting || state == RunStuck
}

// Sweep is the search for the pinned overrides that moves have left on one version.
type Sweep struct {
	Cursor
	Runs []Execution
	// Unpin are the runs whose override this reconcile has found to be from a move, and no longer needed.
	Unpin []Execution
	// DueAt is when the next search begins. It is in the past while one is in progress.
	DueAt time.Time
}

const (
	// maxWatched limits the memory. Runs beyond it are not watched.
	maxWatched = 5000
	// maxIdleLeftOut limits the search for a busy workflow.
	maxIdleLeftOut = 200
)

// Follow starts on a move, unless the progress is about that move already. It also drops the runs that need no more
// watching, and adds those of the trial.
func (p *MoveProgress) Follow(s *Snapshot, to *Version) {
	m := to.Record.Move
	first := p.MoveID != m.ID()
	if first {
		*p = MoveProgress{
			Watched: p.Watched, Since: p.Since, LastRestore: p.LastRestore, Sweeps: p.Sweeps,
			MoveID: m.ID(), Moved: m.Moved, Restored: m.Restored, Finished: map[string]bool{},
		}
	}
	p.Err, p.ErrWorkflowID = nil, ""
	p.Watched = slices.DeleteFunc(p.Watched, func(r *WatchedRun) bool {
		kept := false
		if v := s.Version(r.To); v != nil {
			_, kept = v.Record.Sources[r.From]
		}
		if m.InTrial(r.Execution) {
			return r.MoveID != m.ID()
		}
		return !kept || !r.Unconfirmed()
	})
	for _, run := range m.Trial {
		if p.Find(run.Execution) == nil && !p.Finished[run.WorkflowID] {
			// An earlier process may have moved and counted it.
			p.Watched = append(p.Watched, &WatchedRun{
				MovedRun: run, From: m.From, To: to.Build, MoveID: m.ID(), Reset: m.Reset, MovedAt: m.TrialSince.Time,
				Counted: first,
			})
		}
	}
}

// Find returns nil for a run that is not watched.
func (p *MoveProgress) Find(run Execution) *WatchedRun {
	if i := slices.IndexFunc(p.Watched, func(r *WatchedRun) bool { return r.Execution == run }); i >= 0 {
		return p.Watched[i]
	}
	return nil
}

// AddView notes how a watched run is doing.
func (p *MoveProgress) AddView(r *WatchedRun, view RunView) {
	was := r.State()
	r.Seen = view
	is := r.State()
	if r.MoveID != p.MoveID || is == RunGone {
		return
	}
	if is != RunNotMoved && !r.Counted {
		p.Moved++
	}
	r.Counted = is != RunNotMoved
	if is == RunPassed && was != is {
		p.Passed++
	} else if is == RunFailed && was != is {
		p.Failed, p.LastFailed = p.Failed+1, r
	}
}

// AddCandidateView notes how a candidate is doing, and reports whether the move wants it. Otherwise it is dropped.
func (p *MoveProgress) AddCandidateView(m *Move, c *Candidate, view RunView) (wanted bool) {
	c.Seen, p.CheckedAt = view, view.At
	wanted = view.Open && view.RoutedTo == m.From && (view.Stuck() || !m.Stuck) && !p.Finished[c.WorkflowID]
	if wanted && view.Idle() && !m.Checked(c.Type) && !p.TakesIdle {
		p.Pass.IdleLeftOut++
		wanted, p.TakesIdle = false, p.Pass.IdleLeftOut >= maxIdleLeftOut
	}
	if wanted {
		p.Pass.FoundWork = true
	} else {
		p.dropCandidate(c.Execution)
	}
	return wanted
}

func (p *MoveProgress) dropCandidate(run Execution) {
	p.Candidates = slices.DeleteFunc(p.Candidates, func(c *Candidate) bool { return c.Execution == run })
}

// EndPass starts the next pass, or sets Done.
func (p *MoveProgress) EndPass() {
	switch {
	case p.Pass.MovedAny:
		p.Passes++
	case p.Pass.FoundWork:
	case p.Pass.IdleLeftOut > 0:
		p.TakesIdle = true
	default:
		p.Done = true
	}
	p.Pass = Pass{}
}

// AddMoved notes an attempt to move a run. An attempt that has failed may still have moved it. An idle run needs no
// inspection yet, because a move gives it no task.
func (p *MoveProgress) AddMoved(run WatchedRun, idle, succeeded bool) {
	p.dropCandidate(run.Execution)
	if run.Counted = succeeded; succeeded {
		p.Moved, p.Pass.MovedAny = p.Moved+1, true
		if run.Reset {
			p.Finished[run.WorkflowID] = true
		} else if idle {
			run.Seen = RunView{At: run.MovedAt, RunID: run.RunID, Open: true, RoutedTo: run.To, RanOn: run.From}
		}
	}
	switch watched := p.Find(run.Execution); {
	case watched != nil:
		*watched = run
	case len(p.Watched) < maxWatched:
		p.Watched = append(p.Watched, &run)
	default:
		p.Since = run.MovedAt
	}
}

// AddRestored notes that a run was put back, or cannot be.
func (p *MoveProgress) AddRestored(run Execution, at time.Time, succeeded bool) {
	r := p.Find(run)
	p.LastRestore, p.Finished[run.WorkflowID] = at, true
	p.Watched = slices.DeleteFunc(p.Watched, func(other *WatchedRun) bool { return other == r })
	if succeeded && r.MoveID == p.MoveID {
		p.Moved, p.Restored = max(0, p.Moved-1), p.Restored+1
		if r.State() == RunStuck {
			p.LastStuck = r
		}
	}
}

// AddUnpinned notes an attempt to remove a run's override. After a failure, a later sweep tries again.
func (p *MoveProgress) AddUnpinned(build BuildID, run Execution) {
	for _, r := range p.Watched {
		if r.WorkflowID == run.WorkflowID {
			r.Seen.Pinned = false
		}
	}
	if sweep := p.Sweeps[build]; sweep != nil {
		sweep.Unpin = slices.DeleteFunc(sweep.Unpin, func(other Execution) bool { return other == run })
	}
}
