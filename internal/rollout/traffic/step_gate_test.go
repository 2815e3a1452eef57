package traffic_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	duringPause, afterPause = 10 * time.Second, 2 * time.Minute
	stepGateID              = "test-shop/orders/step-10:v2-orders"
)

// failStepGate arranges a step whose gate has just failed.
func failStepGate(s Scene) {
	v := s.GatedStep(duringPause).Gate(v1alpha1.WorkflowFailed)
	run := v.Gates["orders"]
	run.Value.Error = "card 4242 was declined"
	v.Gates["orders"] = run
}

// runStepGate arranges a step whose gate is open, and is in the record.
func runStepGate(s Scene) Version {
	v := s.GatedStep(afterPause).Gate(v1alpha1.WorkflowRunning)
	s.Save()
	return v
}

// act carries out the actions of one reconcile, and stores its records.
func act(s Scene) {
	plan.Apply(s.Snapshot, Succeed(rollout.Decide(s.Snapshot).Actions))
	s.Save()
}

func TestStepGates(t *testing.T) {
	const (
		starts    = `start the 10% gate of v2 on "orders"`
		ends      = "end the gate of v2"
		goesOn    = "ramp v2 to 50%"
		commits   = "store the ControllerRevision of v2"
		withdraws = commits + "; clear the ramp"
	)
	gate, failed := Held(v1alpha1.HoldGate), Held(v1alpha1.HoldGateFailed)
	Run(t, []Case{
		{
			Name:    "it does not start before its step",
			Arrange: func(s Scene) { s.GatedStep(0); s.Routing.Value.Ramping, s.Routing.Value.Share = "", 0 },
			Does:    "ramp v2 to 10%",
		},
		{
			Name: "it starts during the pause", Arrange: func(s Scene) { s.GatedStep(duringPause) },
			Does: starts, Holds: Held(v1alpha1.HoldGate, v1alpha1.HoldStep),
		},
		{
			Name:    "the pass of another gate, read before the step began, is not its own",
			Arrange: func(s Scene) { s.GatedStep(afterPause).Gate(v1alpha1.WorkflowCompleted).GatesStep = 0 },
			Holds:   gate, RequeueIn: state.FastPollInterval,
		},
		{
			Name: "it outlasts the pause", Arrange: func(s Scene) { runStepGate(s) },
			Holds: gate, Says: `The 10% gate on "orders" is running`,
		},
		{
			Name: "the pause outlasts it", Arrange: func(s Scene) { s.GatedStep(duringPause).Gate(v1alpha1.WorkflowCompleted) },
			Holds: Held(v1alpha1.HoldStep),
		},
		{Name: "it passes", Arrange: func(s Scene) { runStepGate(s).Gate(v1alpha1.WorkflowCompleted) }, Does: goesOn},
		{
			Name: "it passed, and has left retention",
			Arrange: func(s Scene) {
				s.GatedStep(afterPause).Record.StepGates = []state.GateRun{
					{Step: 10, Queue: "orders", Status: v1alpha1.WorkflowCompleted},
				}
			},
			Does: goesOn,
		},
		{
			Name: "it fails", Arrange: failStepGate, Does: withdraws, Holds: failed,
			Says: `Version v2 was withdrawn. The 10% gate on "orders" failed: card 4242 was declined.`,
		},
		{
			Name: "it times out", Arrange: func(s Scene) { runStepGate(s).Gate(v1alpha1.WorkflowTimedOut) },
			Does: withdraws, Holds: failed, Says: stepGateID,
		},
		{
			Name: "it fails during a pause", Arrange: func(s Scene) { failStepGate(s); s.V("v2").Record.Steering.Paused = true },
			Does: withdraws, Holds: failed,
		},
		{
			Name:    "it fails while the spec is invalid",
			Arrange: func(s Scene) { failStepGate(s); s.Spec.Invalid = errors.New("no") },
			Does:    withdraws, Holds: Held(v1alpha1.HoldInvalidSpec, v1alpha1.HoldGateFailed),
		},
		{
			Name:    "it fails after it was changed",
			Arrange: func(s Scene) { failStepGate(s); s.GateInput.Value.Definition = "second" },
			Does:    starts, Holds: Held(v1alpha1.HoldGate, v1alpha1.HoldStep),
		},
		{
			Name: "a run that we ended is no failure",
			Arrange: func(s Scene) {
				ended := state.GateRun{Status: v1alpha1.WorkflowTerminated, EndedByUs: true}
				runStepGate(s).Gates["orders"] = state.Found(ended, Now)
			},
			Does: starts, Holds: gate,
		},
		{
			Name: "it runs again after a retry", Arrange: func(s Scene) { failStepGate(s); s.V("v2").Record.Retries = 1 },
			Does: starts, Holds: Held(v1alpha1.HoldGate, v1alpha1.HoldStep),
		},
		{
			Name:    "it cannot be read",
			Arrange: func(s Scene) { runStepGate(s).Gates["orders"] = state.Failed[state.GateRun](Outage) },
			Holds:   Held(v1alpha1.HoldUnknown),
		},
		{
			Name:    "it lists a queue that the version does not poll",
			Arrange: func(s Scene) { s.GatedStep(afterPause); s.Spec.Steps[0].Gate.Queues = []string{"refnuds"} },
			Holds:   Held(v1alpha1.HoldInvalidSpec), Says: `spec.rollout.steps[0].gate.taskQueues has "refnuds"`,
		},
		{
			Name: "a promotion waits for it, even a full one",
			Arrange: func(s Scene) {
				runStepGate(s).Record.Steering.Promotion = &state.Promotion{From: 10, Full: true}
			},
			Holds: gate,
		},
		{
			Name: "a full promotion skips the gates ahead",
			Arrange: func(s Scene) {
				s.GatedStep(0).Record.Steering.Promotion = &state.Promotion{Full: true}
				s.Routing.Value.Ramping, s.Routing.Value.Share = "", 0
			},
			Does: "make v2 current",
		},
		{
			Name:    "a rollout gate that was added during the ramp must pass too",
			Arrange: func(s Scene) { runStepGate(s).Gate(v1alpha1.WorkflowCompleted); s.AddGate() },
			Holds:   gate, Says: "The gate has not run yet",
		},
		{
			Name: "it is removed while it runs", Arrange: func(s Scene) { runStepGate(s); s.Spec.Steps[0].Gate = nil },
			Does: goesOn + "; " + ends,
		},
		{
			Name: "an abort ends it", Arrange: func(s Scene) { runStepGate(s).Record.Steering.Aborted = true },
			Does: "clear the ramp; " + ends, Holds: Held(v1alpha1.HoldAborted),
		},
		{
			Name: "even if the controller died before it recorded the run",
			Arrange: func(s Scene) {
				s.GatedStep(afterPause).Gate(v1alpha1.WorkflowRunning)
				s.Asks(v1alpha1.VerbAbort, "v2")
				plan.Apply(s.Snapshot, Succeed(rollout.Decide(s.Snapshot).Actions))
				s.V("v2").Gates, s.V("v2").GatesStep = nil, 0
			},
			Does: ends, Holds: Held(v1alpha1.HoldAborted),
		},
		{
			Name: "it is ended only once",
			Arrange: func(s Scene) {
				runStepGate(s).Record.Steering.Aborted = true
				act(s)
				s.V("v2").Gates, s.V("v2").GatesStep, s.V("v2").EndedGates = nil, 0, nil
			},
			Holds: Held(v1alpha1.HoldAborted),
		},
		{
			Name: "a revert ends it", Arrange: func(s Scene) { runStepGate(s); s.Target = "v1" },
			Does: "clear the ramp; " + ends,
		},
	})
}

func TestStatusOfARunningStepGate(t *testing.T) {
	s := NewScene()
	s.GatedStep(duringPause).Gate(v1alpha1.WorkflowRunning)
	status := s.ReportStatus(v1alpha1.WorkerDeploymentStatus{})
	want := v1alpha1.TestWorkflow{
		WorkflowID: stepGateID, RunID: "run", TaskQueue: "orders", RampPercentage: 10, Status: v1alpha1.WorkflowRunning,
	}
	if runs := status.TargetVersion.TestWorkflows; len(runs) != 1 || runs[0] != want {
		t.Errorf("the runs are %+v", runs)
	}
	c := meta.FindStatusCondition(status.Conditions, "RolloutComplete")
	if c.Reason != "Ramping" || !strings.Contains(c.Message, "step 1 of 2") || !strings.Contains(c.Message, stepGateID) {
		t.Errorf("the condition is %+v", c)
	}
}

func TestStatusOfAFailedStepGate(t *testing.T) {
	s := NewScene()
	runStepGate(s)
	before := s.ReportStatus(v1alpha1.WorkerDeploymentStatus{})
	failStepGate(s)
	act(s)
	s.V("v2").Gates, s.V("v2").GatesStep = nil, 0 // The gate of a withdrawn version is not read.
	status := s.ReportStatus(before)
	stalled, past := meta.FindStatusCondition(status.Conditions, "Stalled"), status.History[0]
	if stalled.Reason != "GateWorkflowFailed" || !strings.Contains(stalled.Message, "card 4242") {
		t.Errorf("Stalled is %+v", stalled)
	}
	if past.Outcome != v1alpha1.RolloutWithdrawn || past.Reason != v1alpha1.ReasonGateWorkflowFailed {
		t.Errorf("the history has %+v", past)
	}
	if target := status.TargetVersion; target.Analysis != nil ||
		target.TestWorkflows[0].Status != v1alpha1.WorkflowFailed {
		t.Errorf("the target is %+v", target)
	}
}

func TestOmittedGateErrorsAreNeitherShownNorStored(t *testing.T) {
	for _, step := range []bool{false, true} {
		for _, setLate := range []bool{false, true} {
			s := NewScene()
			failStepGate(s)
			if !step {
				s.AddGate()
				s.Spec.Steps[0].Gate, s.V("v2").GatesStep = nil, 0
			}
			s.Spec.Health.OmitErrorMessages = !setLate
			plan.Apply(s.Snapshot, Succeed(rollout.Decide(s.Snapshot).Actions))
			if setLate {
				s.Save()
			}
			first := s.V("v2").Record.Encode()
			s.Spec.Health.OmitErrorMessages = true
			shown := fmt.Sprint(s.ReportStatus(v1alpha1.WorkerDeploymentStatus{}).Conditions)
			s.Save()
			if all := shown + s.V("v2").Record.Encode(); strings.Contains(all, "4242") ||
				!strings.Contains(shown, "failed: [omitted]") || strings.Contains(first, "4242") != setLate {
				t.Errorf("step %t, set late %t: %s after %s", step, setLate, all, first)
			}
		}
	}
}

func TestRecordOfManyStepGatesFitsAnAnnotation(t *testing.T) {
	s := NewScene()
	v := s.GatedStep(duringPause).Gate(v1alpha1.WorkflowCompleted)
	for i := range 2000 {
		v.Record.StepGates = append(v.Record.StepGates,
			state.GateRun{Step: 5, Queue: fmt.Sprint(i), Status: v1alpha1.WorkflowCompleted})
	}
	if s.Save(); len(v.Record.StepGates) != 1 || v.Record.StepGates[0].Step != 10 {
		t.Errorf("the record has %d runs", len(v.Record.StepGates))
	}
}
