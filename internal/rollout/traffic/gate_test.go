package traffic_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

func TestGates(t *testing.T) {
	const starts = `start the gate of v2 on "orders"`
	recorded := func(s Scene, status v1alpha1.WorkflowStatus) {
		s.AddGate()
		s.V("v2").Record.Gates = []state.GateRun{
			{Queue: "orders", RunID: "run", Status: status, Definition: "first", Error: "wrong total"},
		}
	}
	Run(t, []Case{
		{Name: "it starts once the version polls", Arrange: Scene.AddGate, Does: starts, Holds: Held(v1alpha1.HoldGate)},
		{
			Name: "it waits for pods", Arrange: func(s Scene) { s.AddGate(); s.V("v2").Pods(0, 1) },
			Holds: Held(v1alpha1.HoldPods, v1alpha1.HoldGate),
		},
		{
			Name:    "it is watched closely while it runs",
			Arrange: func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowRunning) },
			Holds:   Held(v1alpha1.HoldGate), RequeueIn: 100 * time.Millisecond,
		},
		{
			Name: "it passes", Arrange: func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowCompleted) },
			Does: "make v2 current",
		},
		{
			Name: "it must pass on every workflow queue",
			Arrange: func(s Scene) {
				s.AddGate()
				s.V("v2").Gate(v1alpha1.WorkflowCompleted).Polls(Now,
					state.Queue{Name: "refunds", Type: state.Workflow}).Gates["refunds"] = state.NotFound[state.GateRun](Now)
			},
			Does: `start the gate of v2 on "refunds"`, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name: "it passed, and has left retention", Arrange: func(s Scene) { recorded(s, v1alpha1.WorkflowCompleted) },
			Does: "make v2 current",
		},
		{
			Name:    "it failed, and has left retention",
			Arrange: func(s Scene) { recorded(s, v1alpha1.WorkflowFailed) },
			Holds:   Held(v1alpha1.HoldGateFailed), Says: `"orders" of version v2 failed: wrong total`,
		},
		{
			Name:    "it failed, and its input has changed since",
			Arrange: func(s Scene) { recorded(s, v1alpha1.WorkflowFailed); s.GateInput.Value.Definition = "second" },
			Does:    starts, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name: "a build returns after we ended its gate",
			Arrange: func(s Scene) {
				s.AddGate()
				s.V("v2").Gates["orders"] = state.Found(state.GateRun{Status: v1alpha1.WorkflowTerminated, EndedByUs: true}, Now)
			},
			Does: starts, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name:    "it cannot be read, so it is not started again",
			Arrange: func(s Scene) { s.AddGate(); s.V("v2").Gates["orders"] = state.Failed[state.GateRun](Outage) },
			Holds:   Held(v1alpha1.HoldUnknown),
		},
		{
			Name: "the new version has only activity queues",
			Arrange: func(s Scene) {
				s.AddGate()
				s.V("v2").Details.Value.Queues = OrdersQueues[:1]
			},
			Holds: Held(v1alpha1.HoldInvalidSpec), Says: "needs a workflow queue",
		},
		{
			Name: "it runs only on the queues that it lists",
			Arrange: func(s Scene) {
				s.AddGate()
				s.Spec.Gate.Queues = []string{"orders"}
				s.V("v2").Gate(v1alpha1.WorkflowCompleted).Polls(Now, state.Queue{Name: "packing", Type: state.Workflow})
			},
			Does: "make v2 current",
		},
		{
			Name: "and does not pass for one that the version does not poll",
			Arrange: func(s Scene) {
				recorded(s, v1alpha1.WorkflowCompleted)
				s.Spec.Gate.Queues = []string{"orders", "refnuds"}
			},
			Holds: Held(v1alpha1.HoldInvalidSpec), Says: `gate.taskQueues has "refnuds"`,
		},
		{
			Name: "a failure that the first release recorded stands",
			Arrange: func(s Scene) {
				recorded(s, v1alpha1.WorkflowFailed)
				s.GateInput.Value = state.GateInput{Definition: "keyed", FormerDefinition: "first"}
			},
			Holds: Held(v1alpha1.HoldGateFailed),
		},
	})
}
