package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

// The status comes from the controller's own code, which must then accept each action that is offered.
func TestOfferedActionsAreAccepted(t *testing.T) {
	ramp := func(s Scene) Version { s.Steps(25, 50); return s.V("v2").Ramps(25, time.Second) }
	for _, c := range []struct {
		want    string
		arrange func(Scene)
	}{
		{"Promote, Pause, Abort", func(s Scene) { ramp(s) }},
		{"Pause, Abort", func(s Scene) { s.V("v2").Pods(0, 1) }},
		{"Resume!, Promote, Abort", func(s Scene) { ramp(s).Record.Steering.Paused = true }},
		{"Retry", func(s Scene) { s.V("v2").Record.Steering.Aborted = true }},
		{"Retry", func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowFailed); s.Save() }},
		{"Promote!, Pause, Abort", func(s Scene) { s.Spec.Strategy = v1alpha1.StrategyManual }},
		{"Approve!, Pause, Abort", func(s Scene) {
			ramp(s)
			s.Spec.Steps[0] = state.Step{Share: 25, Approval: &v1alpha1.Approval{}}
		}},
		{"Accept", func(s Scene) { s.Promoted(time.Minute, 0) }},
		{"", func(s Scene) { s.Finished() }},
		{"", func(s Scene) { ramp(s); s.Routing.Value.Manager = "a-person" }},
	} {
		s := NewScene()
		c.arrange(s)
		w := explain.Worker{WorkerDeployment: &v1alpha1.WorkerDeployment{Status: s.ReportStatus(s.StoredStatus)}}
		w.Generation = w.Status.ObservedGeneration
		var labels []string
		for _, action := range w.RolloutActions() {
			labels = append(labels, action.Label+map[bool]string{true: "!"}[action.Advised])
			asked := NewScene()
			c.arrange(asked)
			asked.Asks(action.Request.Verb, action.Request.Value())
			plan.Apply(asked.Snapshot, Succeed(rollout.Decide(asked.Snapshot).Actions))
			if answer := action.Request.AnsweredIn(steering.Answers(asked.Snapshot)); answer == nil || !answer.Accepted {
				t.Errorf("%s: %s gets the answer %+v", c.want, action.Label, answer)
			}
		}
		if got := strings.Join(labels, ", "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if w.NoController = "It has stopped."; len(w.RolloutActions()) > 0 {
			t.Errorf("%s: there are actions without a controller", c.want)
		}
	}
}
