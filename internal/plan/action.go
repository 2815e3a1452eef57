package plan

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Stage orders actions, so that traffic never goes to a version without workers.
type Stage int

// The stages. Each action of StageRoute needs the conflict token from the one before, so they stop at the first
// failure. All other actions are independent of each other.
const (
	StageAddCapacity Stage = iota
	StageRoute
	StageRemoveCapacity
)

// Action is one write to Kubernetes or Temporal.
type Action interface {
	// String completes the sentence "Cannot ...".
	fmt.Stringer
	// Version is the build that the action is for.
	Version() state.BuildID
	Stage() Stage
	// FailureReason is the reason of the problem that reports a failure of the action.
	FailureReason() v1alpha1.Reason
}

// Outcome is the result of an action. The fields after At hold the reply, and are set only on success.
type Outcome struct {
	Action Action
	Err    *state.Error
	At     time.Time

	Deployment   *appsv1.Deployment
	Token        []byte
	RunID        string
	RevisionHash string
	Backup       *appsv1.ControllerRevision
}

// Subject is the version that an action is for. It is empty for an action on the whole object.
type Subject struct{ Build state.BuildID }

// Of returns the subject of an action on v.
func Of(v *state.Version) Subject { return Subject{v.Build} }

// Version implements Action.
func (s Subject) Version() state.BuildID { return s.Build }

// Is reports whether an action is of the type T.
func Is[T Action](action Action) bool {
	_, is := action.(T)
	return is
}

// SortActions returns the actions in the order of their stages. Several decisions may each claim the manager identity,
// and only the first claim is kept.
func SortActions(actions []Action) []Action {
	sorted := slices.SortedStableFunc(slices.Values(actions), func(a, b Action) int { return int(a.Stage() - b.Stage()) })
	afterClaim := slices.IndexFunc(sorted, Is[ClaimManager]) + 1
	return append(sorted[:afterClaim], slices.DeleteFunc(sorted[afterClaim:], Is[ClaimManager])...)
}
