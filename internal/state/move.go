package state

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// MoveRecord is about the workflows that a person has moved to this version. The version that they leave may have no
// revision to hold a record.
type MoveRecord struct {
	// Move is the last move.
	Move *Move `json:"move,omitempty"`
	// Sources are the versions that keep their pods, because a moved workflow may have to be put back.
	Sources map[BuildID]MoveSource `json:"sources,omitempty"`
	// PinnedUntil is the last time at which a move may have set a pinned override. Such an override must be removed.
	PinnedUntil metav1.MicroTime `json:"pinnedUntil,omitzero"`
}

// MoveSource is the time in which workflows were moved from one version. Until is zero while that goes on.
type MoveSource struct {
	Since metav1.MicroTime `json:"since"`
	Until metav1.MicroTime `json:"until,omitzero"`
}

// MoveRequest is what the annotation rollcall.dev/move asks for.
type MoveRequest struct {
	// Value is the annotation's value.
	Value     string `json:"value"`
	Selection `json:"selection"`
	// To is empty for the version that was current at the time of the request.
	To        BuildID `json:"to,omitempty"`
	Reset     bool    `json:"reset,omitempty"`
	Unchecked bool    `json:"unchecked,omitempty"`
	DryRun    bool    `json:"dryRun,omitempty"`
}

// Selection picks from the open workflows that are pinned to a version. A workflow must match each field that is set.
type Selection struct {
	From        BuildID  `json:"from"`
	Types       []string `json:"types,omitempty"`
	WorkflowIDs []string `json:"workflowIDs,omitempty"`
	Stuck       bool     `json:"stuck,omitempty"`
}

// Move is the stored state of one move.
type Move struct {
	MoveRequest `json:"request"`
	// Owner is the object that was asked. A copy of it from a backup does not go on with the move.
	Owner types.UID          `json:"owner"`
	Phase v1alpha1.MovePhase `json:"phase"`
	// Outcome is the phase that follows Restoring. Why and WorkflowID explain it.
	Outcome    v1alpha1.MovePhase `json:"outcome,omitempty"`
	Why        string             `json:"why,omitempty"`
	WorkflowID string             `json:"workflowID,omitempty"`
	// Harmful is set if the move has made a workflow stuck.
	Harmful bool `json:"harmful,omitempty"`

	Found    *Summary `json:"found,omitempty"`
	Moved    int64    `json:"moved,omitempty"`
	Restored int64    `json:"restored,omitempty"`

	// Trial has the first few workflows of one type. They are stored before they move, so that another process can put
	// them back. CheckedTypes are the types whose other workflows may follow.
	Trial        []MovedRun       `json:"trial,omitempty"`
	TrialSince   metav1.MicroTime `json:"trialSince,omitzero"`
	CheckedTypes []string         `json:"checkedTypes,omitempty"`
	// UsesPins is set if the move sets pinned overrides, and not one-time overrides.
	UsesPins bool `json:"usesPins,omitempty"`

	StartedAt  metav1.MicroTime `json:"startedAt"`
	ProgressAt metav1.MicroTime `json:"progressAt"`
	EndedAt    metav1.MicroTime `json:"endedAt,omitzero"`
}

// Summary describes the workflows of a Selection.
type Summary struct {
	v1alpha1.OpenWorkflows `json:"workflows"`
	Examples               []string `json:"examples,omitempty"`
}

// MovedRun is a run as it was before it moved.
type MovedRun struct {
	Execution `json:"run"`
	Type      string `json:"type"`
	// WasPinned is set if it had a pinned override, and WasMoved if it still had the one-time override of an earlier move.
	WasPinned bool `json:"wasPinned,omitempty"`
	WasMoved  bool `json:"wasMoved,omitempty"`
	// WasStuck is set if its workflow task was failing.
	WasStuck bool `json:"wasStuck,omitempty"`
}

// MoveID tells the moves of one object apart. Two moves can have the same request.
type MoveID int64

// ID returns the move's ID.
func (m *Move) ID() MoveID { return MoveID(m.StartedAt.UnixMicro()) }

// Running is false for nil.
func (m *Move) Running() bool { return m != nil && m.EndedAt.IsZero() }

// Checked reports whether the workflows of a type may move without a trial.
func (m *Move) Checked(workflowType string) bool {
	return slices.Contains(m.CheckedTypes, workflowType)
}

// InTrial reports whether a run is part of the trial.
func (m *Move) InTrial(run Execution) bool {
	return slices.ContainsFunc(m.Trial, func(r MovedRun) bool { return r.Execution == run })
}

// MustRestore reports whether a run must be put back, unless it has completed a task. After a move that was Harmful,
// that is true of all its runs. Otherwise it is true of the trial, about which nothing is known.
func (m *Move) MustRestore(r *WatchedRun) bool {
	return m.Phase == v1alpha1.MoveRestoring && r.MoveID == m.ID() && !r.Reset && (m.Harmful || m.InTrial(r.Execution))
}

// LastMovedTo returns the version with the newest move in its record, or nil. Only that move can be running.
func (s *Snapshot) LastMovedTo() (last *Version) {
	for _, v := range s.Versions {
		if m := v.Record.Move; m != nil && (last == nil || m.StartedAt.After(last.Record.Move.StartedAt.Time)) {
			last = v
		}
	}
	return last
}

// KeptForMove reports whether a version keeps its pods because workflows have been moved from it or to it. Visibility
// shows a moved workflow under its new version at once, and shows one that was put back only after a delay.
func (s *Snapshot) KeptForMove(v *Version) bool {
	return s.Spec.Deletion == nil && (len(v.Record.Sources) > 0 || slices.ContainsFunc(s.Versions, func(to *Version) bool {
		_, kept := to.Record.Sources[v.Build]
		return kept
	}))
}

// CanTakeWorkflows reports whether a version has ready pods, and polls each of its workflow queues.
func (s *Snapshot) CanTakeWorkflows(v *Version) bool {
	polled := s.QueuesIn(v, PollersActive, PollersBusy)
	return v.Ready() > 0 && len(v.WorkflowQueues()) > 0 && !slices.ContainsFunc(v.Queues(), func(q Queue) bool {
		return q.Type == Workflow && !slices.Contains(polled, q) && !s.ExpectsNoPollers(v, q)
	})
}

// MayHavePins reports whether pinned overrides from a move may keep an old version alive. While a version gets new
// workflows, they do no harm.
func (s *Snapshot) MayHavePins(v *Version) bool {
	return !v.Record.PinnedUntil.IsZero() && !v.Record.Move.Running() && !v.OnOldConnection &&
		v.Pinned.Value.Any && s.Role(v) == RoleDraining
}
