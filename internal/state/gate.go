package state

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Gate is spec.rollout.gate, or the gate of a step.
type Gate struct {
	v1alpha1.Gate
	// Step is the share of the gate's step, and identifies the gate. It is zero for spec.rollout.gate.
	Step Percent
	// Field is the gate's path in the spec.
	Field      string
	RunTimeout time.Duration
	// Queues is empty if the gate runs on every workflow queue.
	Queues []string
}

// GateInput is the argument of the gate workflow.
type GateInput struct {
	// Data is nil if the gate takes no argument.
	Data        []byte
	Encoding    v1alpha1.Encoding
	MessageType string
	// Definition changes whenever the gate or its input does. It is a hash, and reveals nothing about a Secret.
	Definition string
	// FormerDefinition is the Definition that the first release computed for the same input.
	FormerDefinition string
}

// Defines reports whether a run with this definition was started with this input. A run that another controller started
// has no definition, and counts as a run with this input.
func (in GateInput) Defines(definition string) bool {
	return definition == "" || definition == in.Definition || definition == in.FormerDefinition
}

// GateRun is one run of the gate workflow.
type GateRun struct {
	// Step is the Gate.Step of the run's gate.
	Step   Percent                 `json:"step,omitempty"`
	Queue  string                  `json:"queue"`
	RunID  string                  `json:"runID"`
	Status v1alpha1.WorkflowStatus `json:"status"`
	// Error is why the run failed. For an open run, it is why its workflow task or an activity keeps failing.
	Error string `json:"error,omitempty"`
	// Activity is the type of the failing activity, if Error is about one.
	Activity string `json:"activity,omitempty"`
	// Definition is the GateInput.Definition with which the run was started.
	Definition string `json:"definition,omitempty"`

	Started time.Time `json:"-"`
	// Retry is the value of SteeringRecord.Retries when the run was started.
	Retry int `json:"-"`
	// EndedByUs marks a run that we terminated because it was no longer needed. That is no failure.
	EndedByUs bool `json:"-"`
}

// Passed reports whether the run completed.
func (r GateRun) Passed() bool { return r.Status == v1alpha1.WorkflowCompleted }

// Running reports whether the run is still open.
func (r GateRun) Running() bool { return r.Status == v1alpha1.WorkflowRunning }

// WithoutError hides the text of the run's error, and still shows that there is one.
func (r GateRun) WithoutError() GateRun {
	if r.Error != "" {
		r.Error = "[omitted]"
	}
	return r
}

// GateOf returns the gate with this Gate.Step, or nil.
func (s Spec) GateOf(step Percent) *Gate {
	if step == 0 {
		return s.Gate
	}
	if i := slices.IndexFunc(s.Steps, func(each Step) bool { return each.Share == step }); i >= 0 {
		return s.Steps[i].Gate
	}
	return nil
}

// GateID returns the workflow ID of a version's gate on one queue.
func (s Spec) GateID(build BuildID, step Percent, queue string) string {
	if step == 0 {
		return s.Worker.GateID(build, queue)
	}
	return s.Worker.StepGateID(build, int(step), queue)
}

// QueuesOn returns the version's workflow queues on which the gate runs.
func (g *Gate) QueuesOn(v *Version) []string {
	return slices.DeleteFunc(v.WorkflowQueues(), func(name string) bool {
		return len(g.Queues) > 0 && !slices.Contains(g.Queues, name)
	})
}

// UnpolledQueues returns the queues that the gate lists, and that the version does not poll for workflows.
func (g *Gate) UnpolledQueues(v *Version) []string {
	polled := v.WorkflowQueues()
	return slices.DeleteFunc(slices.Clone(g.Queues), func(name string) bool { return slices.Contains(polled, name) })
}

// OpenQueues returns those of QueuesOn for which the version's record has no pass.
func (g *Gate) OpenQueues(v *Version) []string {
	return slices.DeleteFunc(g.QueuesOn(v), func(queue string) bool {
		run, _ := v.recordedResult(g.Step, queue)
		return run.Passed()
	})
}

// HasQueues reports whether the gate can run on the version. Otherwise it must not pass only because nothing ran.
func (g *Gate) HasQueues(v *Version) bool {
	return len(g.QueuesOn(v)) > 0 && len(g.UnpolledQueues(v)) == 0
}

// PendingGates returns the gates that the target must pass before it gets more traffic. Only the first is read and
// started. There are two if spec.rollout.gate was added during a ramp. The step's gate is then first, because its
// failure takes traffic away. For the same reason, it is still watched while the spec is invalid.
func (s *Snapshot) PendingGates() (pending []*Gate) {
	target := s.TargetVersion()
	if !s.RollingOut() || target.Withdrawn() {
		return nil
	}
	if share := s.TargetShare(); share > 0 {
		pending = append(pending, s.Spec.GateOf(share))
	}
	if s.DescribesTarget() {
		pending = append(pending, s.Spec.Gate)
	}
	return slices.DeleteFunc(pending, func(g *Gate) bool {
		return g == nil || s.RollingBack() || g.HasQueues(target) && len(g.OpenQueues(target)) == 0
	})
}

// ActiveGate returns the first of PendingGates, or nil.
func (s *Snapshot) ActiveGate() *Gate {
	if pending := s.PendingGates(); len(pending) > 0 {
		return pending[0]
	}
	return nil
}

// GateRun returns the target's run that counts for a gate and a queue. In order of preference, that is a pass in the
// record, the latest run in Temporal, or a failure in the record that Temporal no longer has.
func (s *Snapshot) GateRun(step Percent, queue string) (run GateRun, found bool) {
	target := s.TargetVersion()
	run, found = target.recordedResult(step, queue)
	switch latest := target.LatestGateRun(step, queue); {
	case found && (run.Passed() || !latest.Present() || latest.Value.RunID == run.RunID):
	case latest.Present() && !latest.Value.EndedByUs &&
		(latest.Value.Retry >= target.Record.Retries || latest.Value.Running()):
		run, found = latest.Value, true
		run.Step = step
	default:
		return GateRun{}, false
	}
	if s.Spec.Health.OmitErrorMessages {
		run = run.WithoutError()
	}
	return run, found
}

// LatestGateRun is unknown unless this reconcile has read that gate.
func (v *Version) LatestGateRun(step Percent, queue string) Reading[GateRun] {
	if step != v.GatesStep {
		return Reading[GateRun]{}
	}
	return v.Gates[queue]
}

func (v *Version) recordedResult(step Percent, queue string) (GateRun, bool) {
	runs := v.Record.Gates
	if step != 0 {
		runs = v.Record.StepGates
	}
	i := slices.IndexFunc(runs, func(r GateRun) bool { return r.Step == step && r.Queue == queue && !r.Running() })
	if i < 0 {
		return GateRun{}, false
	}
	return runs[i], true
}
