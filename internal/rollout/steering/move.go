package steering

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// moveRequestLifetime keeps a request in a backup or in a manifest from ever acting. It allows for wrong clocks.
const moveRequestLifetime = 10 * time.Minute

// MoveOptions are the words that only a request to move workflows has.
type MoveOptions struct {
	Types, WorkflowIDs              []string
	Stuck, Reset, Unchecked, DryRun bool
}

// RequestedMove returns the zero value unless the annotations have a request to move workflows.
func RequestedMove(annotations map[string]string) state.MoveRequest {
	for _, r := range ParseRequests(annotations) {
		if r.Verb == v1alpha1.VerbMove && r.invalid == nil {
			return r.moveRequest()
		}
	}
	return state.MoveRequest{}
}

func (r Request) moveRequest() state.MoveRequest {
	return state.MoveRequest{
		Value: r.written, To: r.To, Reset: r.Reset, Unchecked: r.Unchecked, DryRun: r.DryRun,
		Selection: state.Selection{From: r.Build, Types: r.Types, WorkflowIDs: r.WorkflowIDs, Stuck: r.Stuck},
	}
}

func move(s *state.Snapshot, r Request) (Decision, error) {
	build := cmp.Or(r.To, s.Routing.Value.Current)
	if err := cmp.Or(checkMoveRequest(s, r), checkMoveVersions(s, r.Build, build)); err != nil {
		return Decision{}, err
	}
	message := fmt.Sprintf("Workflows of %s move to %s.", r.Build, build)
	if r.DryRun {
		message = fmt.Sprintf("Counting the workflows that would move from %s to %s.", r.Build, build)
	} else if r.Reset {
		message = fmt.Sprintf("Workflows of %s start again on %s.", r.Build, build)
	}
	return Decision{
		Build: build, Record: s.Version(build).Record.SteeringRecord, StartsMove: new(r.moveRequest()), message: message,
	}, nil
}

func checkMoveRequest(s *state.Snapshot, r Request) error {
	names := slices.Concat(r.Types, r.WorkflowIDs)
	unsearchable := slices.IndexFunc(names, func(name string) bool { return !state.Searchable(name) })
	at, err := time.Parse(time.RFC3339, r.At)
	switch last := s.LastMovedTo(); {
	case s.Settings.DisableMove:
		return errors.New("the administrator has turned moves off")
	case r.Reset && !s.Settings.AllowReset:
		return errors.New("resets are off; an administrator can allow them with the chart value move.allowReset")
	case err != nil || s.Now.Sub(at).Abs() > moveRequestLifetime:
		return fmt.Errorf("at= must be the time of the request, within %s of %s; ask again, and check your clock",
			state.FormatDuration(moveRequestLifetime), s.Now.UTC().Format(time.RFC3339))
	case unsearchable >= 0:
		return fmt.Errorf("the name %.100q %s", names[unsearchable], state.NotSearchable)
	case last != nil && last.Record.Move.Running():
		return fmt.Errorf("the move from %s to %s has not ended yet; ask again when it has",
			last.Record.Move.From, last.Build)
	}
	return nil
}

func checkMoveVersions(s *state.Snapshot, fromBuild, toBuild state.BuildID) error {
	switch from, to := s.Version(fromBuild), s.Version(toBuild); {
	case from == nil || !from.Registration.Present():
		return fmt.Errorf(`there is no version %q in Temporal; "rollcall get" lists the versions`, fromBuild)
	case from.OnOldConnection:
		return fmt.Errorf("version %s is on the server of another Connection", fromBuild)
	case slices.Contains(s.Serving(), from):
		return fmt.Errorf(`version %s still gets new workflows; first release a fix, or run "rollcall abort" or `+
			`"rollcall rollback"`, fromBuild)
	case toBuild == "":
		return errors.New("no version is current; name one with --to")
	case to == from:
		return fmt.Errorf("the workflows are on %s already", toBuild)
	case to == nil || !to.HasDeployment() || !to.Registration.Present() || to.OnOldConnection:
		return fmt.Errorf(`there is no version %q with a Deployment; "rollcall get" lists the versions`, toBuild)
	case to.Withdrawn():
		return fmt.Errorf("version %s was withdrawn or aborted; move to another version", toBuild)
	}
	return nil
}
