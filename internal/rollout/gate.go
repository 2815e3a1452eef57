package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// GateInput is the gate's argument.
type GateInput struct {
	// Data is nil if the gate takes no argument.
	Data        []byte
	Encoding    v1alpha1.Encoding
	MessageType string
	// Definition changes whenever the gate or its input does. It reveals nothing of a Secret.
	Definition string
}

// GateRun is one run of the gate.
type GateRun struct {
	Queue  string                  `json:"queue"`
	RunID  string                  `json:"runID"`
	Status v1alpha1.WorkflowStatus `json:"status"`
	// Error is why the run failed; while it runs, why its workflow task keeps failing.
	Error string `json:"error,omitempty"`
	// Definition is that of the input with which it was started.
	Definition string `json:"definition,omitempty"`

	Started time.Time `json:"-"`
	// Retry is that of the StartGate.
	Retry int `json:"-"`
	// EndedByUs marks a run that we terminated when its version was superseded. It never failed.
	EndedByUs bool `json:"-"`
}

func (r GateRun) passed() bool  { return r.Status == v1alpha1.WorkflowCompleted }
func (r GateRun) running() bool { return r.Status == v1alpha1.WorkflowRunning }

// GateQueues are the names of the version's workflow queues, on each of which the gate runs.
func (v *Version) GateQueues() []string {
	var names []string
	for _, q := range v.Queues() {
		if q.Type == Workflow {
			names = append(names, q.Name)
		}
	}
	return names
}

// GateRun is the run that counts on a queue: a recorded pass, else Temporal's latest, else a
// recorded failure that Temporal has forgotten.
func (v *Version) GateRun(queue string) (run GateRun, found bool) {
	i := slices.IndexFunc(v.Record.Gates, func(r GateRun) bool { return r.Queue == queue })
	latest := v.Gates[queue]
	switch {
	case i >= 0 && (v.Record.Gates[i].passed() || !latest.Present() || latest.Value.RunID == v.Record.Gates[i].RunID):
		return v.Record.Gates[i], true
	case latest.Present() && !latest.Value.EndedByUs && (latest.Value.Retry >= v.Record.Retries || latest.Value.running()):
		return latest.Value, true
	}
	return GateRun{}, false
}

// AdoptGates takes the ended runs in a stored status for a target of which we have no record. Another
// controller ran them, and Temporal may have forgotten them since.
func (s *Snapshot) AdoptGates(shown *v1alpha1.TargetVersion) {
	target := s.Version(s.Target)
	if target == nil || target.Remembered || shown == nil || shown.BuildID != string(s.Target) {
		return
	}
	for _, run := range shown.TestWorkflows {
		if run.Status == v1alpha1.WorkflowCompleted || endings[run.Status] != "" {
			target.Record.Gates = append(target.Record.Gates, GateRun{Queue: run.TaskQueue, RunID: run.RunID, Status: run.Status})
		}
	}
}

// Gated reports whether the target has a gate to pass.
func (s *Snapshot) Gated() bool {
	if s.Spec.Gate == nil || !s.RollingOut() || s.RollingBack() || s.Version(s.Target).Withdrawn() {
		return false
	}
	return len(s.Version(s.Target).GateQueues()) == 0 || len(s.OpenGates()) > 0
}

// OpenGates are the target's workflow queues for which no pass is recorded.
func (s *Snapshot) OpenGates() []string {
	target := s.Version(s.Target)
	return slices.DeleteFunc(target.GateQueues(), func(queue string) bool {
		return slices.ContainsFunc(target.Record.Gates, func(r GateRun) bool { return r.Queue == queue && r.passed() })
	})
}

func (d *decision) holdForGate() {
	if !d.Gated() {
		return
	}
	mayStart := !d.plan.Held(HoldPods, HoldPollers, HoldUnknown, HoldDependency)
	v, due := d.target, d.judgeGates()
	if len(v.GateQueues()) == 0 && len(v.Queues()) > 0 {
		d.holdForWorkflowQueue()
		return
	}
	if len(due) == 0 && len(v.Queues()) > 0 {
		return
	}
	if !d.GateInput.Present() {
		d.holdForGateInput()
		return
	}
	for _, queue := range due {
		d.hold(HoldGate, "The gate has yet to run on %.200q.", queue)
		if mayStart {
			d.do(StartGate{Of(v), queue, d.Spec.Gate.WorkflowType, d.GateInput.Value, v.Record.Retries})
		}
	}
}

// judgeGates holds for each run that has not passed, and returns the queues that need a new one.
func (d *decision) judgeGates() (due []string) {
	v := d.target
	for _, queue := range d.OpenGates() {
		run, found := v.GateRun(queue)
		id := d.Spec.Worker.GateID(v.Build, queue)
		redefined := d.GateInput.Present() && run.Definition != "" && run.Definition != d.GateInput.Value.Definition
		switch {
		case run.passed():
		case run.running():
			d.holdForRunningGate(id, run)
		case found && !redefined:
			d.hold(HoldGateFailed, "Gate workflow %.300q of version %s %s%s. Release a new version, or change the gate or its input to run it again.",
				id, v.Build, endings[run.Status], because(excerpt(run.Error)))
		case !v.Gates[queue].Known():
			d.holdUnknown(fmt.Sprintf("gate workflow %.300q", id), v.Gates[queue].Fault)
		default:
			due = append(due, queue)
		}
	}
	return due
}

var endings = map[v1alpha1.WorkflowStatus]string{
	v1alpha1.WorkflowFailed:     "failed",
	v1alpha1.WorkflowCanceled:   "was cancelled",
	v1alpha1.WorkflowTerminated: "was terminated",
	v1alpha1.WorkflowTimedOut:   "timed out",
}

func (d *decision) holdForRunningGate(id string, run GateRun) {
	if run.Error == "" {
		d.hold(HoldGate, "Gate workflow %.300q is running on version %s.", id, d.Target)
	} else {
		d.hold(HoldGate, "Gate workflow %.300q is running on version %s, but its workflow task keeps failing: %s.", id, d.Target, excerpt(run.Error))
	}
	d.lookSoon(run.Started)
	d.lookWithin(attentive)
}

// recordGates stores the runs that have ended. One that somebody else started has no definition,
// and counts as a run of the present one.
func (d *decision) recordGates() {
	record := d.record(d.target)
	for _, queue := range d.OpenGates() {
		run, found := d.target.GateRun(queue)
		if !found || run.running() {
			continue
		}
		run.Error, run.Definition = excerpt(run.Error), cmp.Or(run.Definition, d.GateInput.Value.Definition)
		record.Gates = append(slices.DeleteFunc(record.Gates, func(r GateRun) bool { return r.Queue == queue }), run)
	}
	slices.SortFunc(record.Gates, func(a, b GateRun) int { return cmp.Compare(a.Queue, b.Queue) })
}

// holdForWorkflowQueue keeps a gate from passing because nothing ran.
func (d *decision) holdForWorkflowQueue() {
	if d.stillRegistering() {
		d.hold(HoldPollers, "Version %s polls no workflow queue yet, and the gate needs one.", d.Target)
		return
	}
	d.hold(HoldInvalid, "spec.rollout.gate is set, but version %s polls only %s, and a gate needs a workflow queue. Remove the gate, or register a workflow.",
		d.Target, ListQueues(d.target.Queues()))
}

func (d *decision) holdForGateInput() {
	switch fault := d.GateInput.Fault; {
	case fault.Missing():
		d.hold(HoldGateInput, "The gate has no input: %v.", fault)
	case fault != nil && fault.Kind == FaultInvalid:
		d.hold(HoldInvalid, "The gate's input cannot be used: %v.", fault)
	default:
		d.holdUnknown("the gate's input", fault)
	}
}

// endGates terminates the gates of a superseded version, which would keep its workers for an hour.
func (d *decision) endGates(v *Version) {
	if v == d.target || d.Spec.Invalid != nil || v.Elsewhere {
		return
	}
	for _, run := range v.Pinned.Value.Gates {
		d.do(EndGate{Of(v), run})
	}
}
