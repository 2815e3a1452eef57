package steering_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

func TestRequestsAboutOldVersions(t *testing.T) {
	const move, wake = v1alpha1.VerbMove, v1alpha1.VerbWake
	at := " at=" + Now.Format(time.RFC3339)
	for _, c := range []struct {
		verb    v1alpha1.Verb
		value   string
		arrange func(Scene)
		// says is in the answer. The request must be accepted exactly if holder, which gets the record, is set.
		says   string
		holder state.BuildID
	}{
		{move, "v1" + at, nil, "Workflows of v1 move to v2", "v2"},
		{move, "v1 to=v0" + at, nil, "Workflows of v1 move to v0", "v0"},
		{move, "v1 dry-run stuck type=A%20B" + at, nil, "Counting", "v2"},
		{move, "v1 reset" + at, func(s Scene) { s.Settings.AllowReset = true }, "start again on v2", "v2"},
		{move, "v1 reset" + at, nil, "move.allowReset", ""},
		{move, "v1" + at, func(s Scene) { s.Settings.DisableMove = true }, "turned moves off", ""},
		{move, "v1" + at, func(s Scene) { s.NoStatusYet = true }, "already there when the object was created", ""},
		{move, "v1", nil, "at= must be the time", ""},
		{move, "v1 at=" + Ago(11*time.Minute).Format(time.RFC3339), nil, "at= must be the time", ""},
		{move, "v1 type=a%22b" + at, nil, "cannot search", ""},
		{move, "v1 type=" + at, nil, "not understood", ""},
		{move, "v1 id=%zz" + at, nil, "not understood", ""},
		{move, "v1 " + strings.Repeat("id=a ", 500) + at, nil, "over 2048 characters", ""},
		{move, "v9" + at, nil, `no version "v9"`, ""},
		{move, "v2 to=v1" + at, nil, "still gets new workflows", ""},
		{move, "v1 to=v1" + at, nil, "on v1 already", ""},
		{move, "v1 to=v9" + at, nil, "with a Deployment", ""},
		{move, "v1 to=v0" + at, func(s Scene) { s.V("v0").Record.Steering.Aborted = true }, "withdrawn or aborted", ""},
		{move, "v1" + at, func(s Scene) { s.V("v0").Record.Move = &state.Move{} }, "has not ended yet", ""},
		{wake, "v1", nil, "until 2026-01-05T13:00:00Z", "v1"},
		{wake, "v1 for=2d", nil, "until 2026-01-07T12:00:00Z", "v1"},
		{wake, "v1 for=8d", nil, "at most 7d", ""},
		{wake, "v2", nil, "not an old version", ""},
		{wake, "v1", func(s Scene) { s.V("v1").WithoutDeployment() }, "sunset.deleteDelay", ""},
	} {
		s := NewScene()
		s.Finished()
		s.Add("v0", 72*time.Hour)
		if s.Asks(c.verb, c.value); c.arrange != nil {
			c.arrange(s)
		}
		d, _ := steering.Decide(s.Snapshot)
		answer := append(d.Record.Answers, steering.Answers(s.Snapshot)...)[0]
		if !strings.Contains(answer.Message, c.says) || answer.Accepted != (c.holder != "") ||
			answer.Accepted && d.Build != c.holder {
			t.Errorf("%s %.40s: the record of %s gets %+v", c.verb, c.value, d.Build, answer)
		}
	}
}

func TestAnyNameInAMoveRequestStaysOneName(t *testing.T) {
	names := rapid.SliceOfN(rapid.StringN(1, 20, 60), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		request := steering.Request{Verb: v1alpha1.VerbMove, Build: "v1"}
		request.Types, request.WorkflowIDs = names.Draw(t, "types"), names.Draw(t, "ids")
		request.Reset = rapid.Bool().Draw(t, "reset")
		want := state.MoveRequest{
			Value: request.Value(), Reset: request.Reset,
			Selection: state.Selection{From: "v1", Types: request.Types, WorkflowIDs: request.WorkflowIDs},
		}
		got := steering.RequestedMove(map[string]string{v1alpha1.VerbMove.Annotation(): request.Value()})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
