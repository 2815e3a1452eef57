package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	// FormerDefinition is how the first release defined the same input, if that differs.
	FormerDefinition string
}

// Defines reports whether a run with this definition had this input. One that somebody else started has
// none, and counts as a run of the present input.
func (in GateInput) Defines(definition string) bool {
	return definition == "" || definition == in.Definition || definition == in.FormerDefinition
}

// GateRun is one run of the gate.
type GateRun struct {
	Queue  string                  `json:"queue"`
	RunID  string                  `json:"runID"`
	Status v1alpha1.WorkflowStatus `json:"status"`
	// Error is why the run failed; while it runs, why its workflow task or an activity keeps failing.
	Error string `json:"error,omitempty"`
	// Activity is the type of that activity, if it is one.
	Activity string `json:"activity,omitempty"`
	// Definition is that of the input with which it was started.
	Definition string `json:"definition,omitempty"`

	Started time.Time `json:"-"`
	// Retry is that of the StartGate.
	Retry int `json:"-"`
	// EndedByUs marks a run that we terminated when its version was superseded. It never failed.
	EndedByUs bool `json:"-"`
}

func (r GateRun) Passed() bool  { return r.Status == v1alpha1.WorkflowCompleted }
func (r GateRun) Running() bool { return r.Status == v1alpha1.WorkflowRunning }

// GateQueues are those of the version's workflow queues on which the gate runs.
func (s *Snapshot) GateQueues(v *Version) []string {
	return slices.DeleteFunc(v.WorkflowQueues(), func(name string) bool {
		return len(s.Spec.GateQueues) > 0 && !slices.Contains(s.Spec.GateQueues, name)
	})
}

// UnpolledGateQueues are those that the gate lists, and on which the target runs no workflows.
func (s *Snapshot) UnpolledGateQueues() []string {
	polled := s.Version(s.Target).WorkflowQueues()
	return slices.DeleteFunc(slices.Clone(s.Spec.GateQueues), func(name string) bool { return slices.Contains(polled, name) })
}

// WorkflowQueues are the names of the queues that the version polls for workflow tasks.
func (v *Version) WorkflowQueues() []string {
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
	case i >= 0 && (v.Record.Gates[i].Passed() || !latest.Present() || latest.Value.RunID == v.Record.Gates[i].RunID):
		return v.Record.Gates[i], true
	case latest.Present() && !latest.Value.EndedByUs && (latest.Value.Retry >= v.Record.Retries || latest.Value.Running()):
		return latest.Value, true
	}
	return GateRun{}, false
}

// Gated reports whether the target has a gate to pass.
func (s *Snapshot) Gated() bool {
	if s.Spec.Gate == nil || s.Spec.Invalid != nil || !s.RollingOut() || s.RollingBack() || s.Version(s.Target).Withdrawn() {
		return false
	}
	return len(s.GateQueues(s.Version(s.Target))) == 0 || len(s.UnpolledGateQueues()) > 0 || len(s.OpenGates()) > 0
}

// OpenGates are the target's workflow queues for which no pass is recorded.
func (s *Snapshot) OpenGates() []string {
	target := s.Version(s.Target)
	return slices.DeleteFunc(s.GateQueues(target), func(queue string) bool {
		return slices.ContainsFunc(target.Record.Gates, func(r GateRun) bool { return r.Queue == queue && r.Passed() })
	})
}

func (d *decision) holdForGate() {
	if !d.Gated() {
		return
	}
	mayStart := !d.plan.Held(HoldPods, HoldPollers, HoldUnknown, HoldDependency, HoldRecord)
	v, due := d.target, d.judgeGates()
	if (len(d.GateQueues(v)) == 0 || len(d.UnpolledGateQueues()) > 0) && len(v.Queues()) > 0 {
		// A fault of the input must not come and go while the version registers its queues.
		if d.holdForWorkflowQueue(); d.GateInput.Err != nil {
			d.holdForGateInput()
		}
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
			d.do(StartGate{Of(v), queue, d.Spec.Gate.WorkflowType, d.Spec.GateTimeout, d.GateInput.Value, v.Record.Retries})
		}
	}
}

// judgeGates holds for each run that has not passed, and returns the queues that need a new one.
func (d *decision) judgeGates() (due []string) {
	v := d.target
	for _, queue := range d.OpenGates() {
		run, found := v.GateRun(queue)
		id := d.Spec.Worker.GateID(v.Build, queue)
		redefined := d.GateInput.Present() && !d.GateInput.Value.Defines(run.Definition)
		switch {
		case run.Passed():
		case run.Running():
			d.holdForRunningGate(id, run)
		case found && !redefined:
			d.hold(HoldGateFailed, "Gate workflow %.300q of version %s %s%s. Release a new version, or change the gate or its input to run it again.%s",
				id, v.Build, endings[run.Status], Suffix(run.describeError()), run.hint())
		case !v.Gates[queue].Known():
			d.holdUnknown(fmt.Sprintf("gate workflow %.300q", id), v.Gates[queue].Err)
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
	var failing string
	if run.Activity != "" {
		failing = ", but " + run.describeError()
	} else if run.Error != "" {
		failing = ", but its workflow task keeps failing: " + run.describeError()
	}
	d.hold(HoldGate, "Gate workflow %.300q is running on version %s%s.%s", id, d.Target, failing, run.hint())
	d.lookSoon(run.Started)
	d.lookWithin(NormalPollInterval)
}

func (r GateRun) describeError() string {
	if r.Activity != "" {
		return fmt.Sprintf("its activity %.200q keeps failing%s", r.Activity, Suffix(Truncate(r.Error)))
	}
	return Truncate(r.Error)
}

// hint is a sentence to append, or nothing. It goes by the words of the Go SDK.
func (r GateRun) hint() string {
	if !strings.Contains(r.Error, "unable to find workflow type") {
		return ""
	}
	return " A Go worker polls for workflows even if it has registered none. If this queue is only for activities, set DisableWorkflowWorker in its worker's options, or list the gate's queues in spec.rollout.gate.taskQueues."
}

// recordGates stores the runs that have ended.
func (d *decision) recordGates() {
	record := d.record(d.target)
	for _, queue := range d.OpenGates() {
		run, found := d.target.GateRun(queue)
		if !found || run.Running() {
			continue
		}
		if run.Error = Truncate(run.Error); d.GateInput.Present() && d.GateInput.Value.Defines(run.Definition) {
			run.Definition = d.GateInput.Value.Definition
		}
		record.Gates = append(slices.DeleteFunc(record.Gates, func(r GateRun) bool { return r.Queue == queue }), run)
	}
	slices.SortFunc(record.Gates, func(a, b GateRun) int { return cmp.Compare(a.Queue, b.Queue) })
}

// holdForWorkflowQueue keeps a gate from passing because nothing ran.
func (d *decision) holdForWorkflowQueue() {
	switch unpolled := d.UnpolledGateQueues(); {
	case d.stillRegistering():
		d.hold(HoldPollers, "Version %s does not yet poll the workflow queues that the gate needs.", d.Target)
	case len(unpolled) > 0:
		d.hold(HoldInvalid, "spec.rollout.gate.taskQueues has %.200q, which is no workflow queue of version %s. It polls %s.", unpolled[0], d.Target, ListQueues(d.target.Queues()))
	default:
		d.hold(HoldInvalid, "spec.rollout.gate is set, but version %s polls only %s, and a gate needs a workflow queue. Remove the gate, or register a workflow.",
			d.Target, ListQueues(d.target.Queues()))
	}
}

func (d *decision) holdForGateInput() {
	switch err := d.GateInput.Err; {
	case err.Missing():
		d.hold(HoldGateInput, "The gate has no input: %v.", err)
	case err != nil && err.Kind == ErrorInvalid:
		d.hold(HoldInvalid, "The gate's input cannot be used: %v.", err)
	default:
		d.holdUnknown("the gate's input", err)
	}
}

// endGates terminates the gates of a superseded version, which would keep its workers until they time out.
func (d *decision) endGates(v *Version) {
	if v == d.target || d.Spec.Invalid != nil || v.OnOldConnection {
		return
	}
	for _, run := range v.Pinned.Value.Gates {
		d.do(EndGate{Of(v), run})
	}
}
