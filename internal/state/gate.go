package state

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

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
	// EndedByUs marks a run that we terminated because its version was superseded. That is no failure.
	EndedByUs bool `json:"-"`
}

// Passed reports whether the run completed.
func (r GateRun) Passed() bool { return r.Status == v1alpha1.WorkflowCompleted }

// Running reports whether the run is still open.
func (r GateRun) Running() bool { return r.Status == v1alpha1.WorkflowRunning }

// GateQueues returns the version's workflow queues on which the gate runs.
func (s *Snapshot) GateQueues(v *Version) []string {
	return slices.DeleteFunc(v.WorkflowQueues(), func(name string) bool {
		return len(s.Spec.GateQueues) > 0 && !slices.Contains(s.Spec.GateQueues, name)
	})
}

// UnpolledGateQueues returns the queues in spec.rollout.gate.taskQueues that the target does not poll for workflows.
func (s *Snapshot) UnpolledGateQueues() []string {
	polled := s.TargetVersion().WorkflowQueues()
	return slices.DeleteFunc(slices.Clone(s.Spec.GateQueues), func(name string) bool {
		return slices.Contains(polled, name)
	})
}

// GateRun returns the run that counts on a queue. In order of preference, that is a pass in the record, the latest run
// in Temporal, or a failure in the record that Temporal no longer has.
func (v *Version) GateRun(queue string) (run GateRun, found bool) {
	i := slices.IndexFunc(v.Record.Gates, func(r GateRun) bool { return r.Queue == queue })
	latest := v.Gates[queue]
	switch {
	case i >= 0 && (v.Record.Gates[i].Passed() || !latest.Present() || latest.Value.RunID == v.Record.Gates[i].RunID):
		return v.Record.Gates[i], true
	case latest.Present() && !latest.Value.EndedByUs && (latest.Value.Retry >= v.Record.Retries || latest.Value.Running()):
		return latest.Value, true
	}
	return GateRun{}, false
}

// Gated reports whether the target still has a gate to pass.
func (s *Snapshot) Gated() bool {
	if s.Spec.Gate == nil || s.Spec.Invalid != nil || !s.RollingOut() || s.RollingBack() ||
		s.TargetVersion().Withdrawn() {
		return false
	}
	return len(s.GateQueues(s.TargetVersion())) == 0 || len(s.UnpolledGateQueues()) > 0 || len(s.OpenGates()) > 0
}

// OpenGates returns the target's GateQueues for which the record has no pass.
func (s *Snapshot) OpenGates() []string {
	target := s.TargetVersion()
	return slices.DeleteFunc(s.GateQueues(target), func(queue string) bool {
		return slices.ContainsFunc(target.Record.Gates, func(r GateRun) bool { return r.Queue == queue && r.Passed() })
	})
}
