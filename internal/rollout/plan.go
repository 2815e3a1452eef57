package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Plan is what to do, what is being waited for, and when to look again.
type Plan struct {
	// Actions are in the order in which they must run: see Stage.
	Actions []Action
	// FinalActions bring the revisions up to date. They describe the world as the snapshot shows it, so
	// they are taken from the decision that follows the actions, and not from the one before.
	FinalActions []Action

	// Complete is whether the target has all the traffic, and runs what the spec says.
	Complete bool
	// Route is where the traffic should go next, if the target is not current.
	Route Route
	// Holds are why it does not go there yet, the weightiest first.
	Holds []Hold
	// Overdue is whether the progress deadline has passed.
	Overdue bool
	// MissingQueues are queues that the target does not poll, and the version before it did.
	MissingQueues []Queue

	// Problems are what is wrong beside the traffic.
	Problems []v1alpha1.Problem
	// KeptBy says what each deprecated version is kept for, where that is known.
	KeptBy map[BuildID]string

	// NeedsFreshRead is set if something would be removed, but for a reading that is shared or reused.
	NeedsFreshRead bool
	RequeueAt      time.Time
}

// Route is a share of new workflows for one version.
type Route struct {
	Build BuildID
	Share Percent
	// Rollback is set on the way back to a version that was current a short while ago.
	Rollback bool
	// IgnoreMissingQueues turns off Temporal's check that the version polls every queue in use.
	IgnoreMissingQueues bool
}

func (r Route) String() string {
	if r.Share == All {
		return fmt.Sprintf("make %s current", r.Build)
	}
	return fmt.Sprintf("ramp %s to %g%%", r.Build, r.Share)
}

// HoldKind is a cause for which traffic does not grow. The weightiest come first.
type HoldKind int

// The kinds of hold.
const (
	HoldInvalid HoldKind = iota
	HoldManager
	HoldVersionLimit
	HoldAborted
	HoldAnalysisFailed
	// HoldRecord is a record that could not be parsed.
	HoldRecord
	HoldGateFailed
	// HoldDeleting is all that an object which has been deleted can report.
	HoldDeleting
	// HoldConnection is a Connection, or its Secret, that does not exist.
	HoldConnection
	// HoldUnknown is a failed read of something that the decision needs.
	HoldUnknown
	HoldPaused
	// HoldDependency comes before pods, which may well be failing for the lack of it.
	HoldDependency
	HoldPods
	HoldPollers
	HoldConflict
	// HoldMismatch is a target under analysis that polls none of the current version's queues.
	HoldMismatch
	HoldGateInput
	HoldGate
	HoldCapacity
	HoldManual
	HoldAnalysis
	HoldStep
)

// NeedsPerson reports whether the hold is a fault that will not pass by itself.
func (k HoldKind) NeedsPerson() bool { return k <= HoldGateFailed }

// Hold is one cause for which traffic does not grow.
type Hold struct {
	Kind HoldKind
	// Message is one or more sentences: the thing, what was seen, and the way out.
	Message string
}

// Held reports whether there is a hold of any of these kinds.
func (p *Plan) Held(kinds ...HoldKind) bool {
	return slices.ContainsFunc(p.Holds, func(h Hold) bool { return slices.Contains(kinds, h.Kind) })
}
