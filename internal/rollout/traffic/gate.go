package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// holdsBeforeGate are the holds during which no gate is started.
var holdsBeforeGate = []v1alpha1.HoldType{
	v1alpha1.HoldPods, v1alpha1.HoldPollers, v1alpha1.HoldUnknown, v1alpha1.HoldDependency, v1alpha1.HoldRecordUnreadable,
}

// checkGate holds the target until the gate has passed on each of its queues. With mayStart, it starts the runs that
// are missing.
func checkGate(s *state.Snapshot, mayStart bool) plan.Result {
	if !s.Gated() {
		return plan.Result{}
	}
	target := s.TargetVersion()
	result, toStart := checkGateRuns(s)
	registered := len(target.Queues()) > 0
	switch {
	case registered && (len(s.GateQueues(target)) == 0 || len(s.UnpolledGateQueues()) > 0):
		// An error in the input stays in the status while the version registers its queues.
		result.Add(holdForGateQueues(s))
		if s.GateInput.Err != nil {
			result.Add(holdForGateInput(s))
		}
	case registered && len(toStart) == 0:
	case !s.GateInput.Present():
		result.Add(holdForGateInput(s))
	default:
		for _, queue := range toStart {
			result.Add(plan.Hold(v1alpha1.HoldGate, "The gate has not run on %.200q yet.", queue))
			if mayStart {
				result.Add(plan.Do(plan.StartGate{
					Subject: plan.Of(target), Queue: queue, WorkflowType: s.Spec.Gate.WorkflowType,
					Timeout: s.Spec.GateTimeout, Input: s.GateInput.Value, Retry: target.Record.Retries,
				}))
			}
		}
	}
	return result
}

// checkGateRuns returns a hold for each run that has not passed, and the queues that need a new run.
func checkGateRuns(s *state.Snapshot) (result plan.Result, toStart []string) {
	target := s.TargetVersion()
	for _, queue := range s.OpenGates() {
		run, found := target.GateRun(queue)
		id := s.Spec.Worker.GateID(target.Build, queue)
		gateChanged := s.GateInput.Present() && !s.GateInput.Value.Defines(run.Definition)
		switch {
		case run.Passed():
		case run.Running():
			result.Add(holdForRunningGate(s, queue, run).ForWorkflow(id))
		case found && !gateChanged:
			advice := cmp.Or(gateAdvice(run), "Release a new version, or change the gate or its input to run it again.")
			result.Add(plan.Hold(v1alpha1.HoldGateFailed, "The gate on %.200q of version %s %s%s.",
				queue, target.Build, gateEndings[run.Status], state.Suffix(describeGateError(run)),
			).WithAdvice("%s", advice).ForWorkflow(id))
		case !target.Gates[queue].Known():
			result.Add(plan.HoldUnknown(s, fmt.Sprintf("gate workflow %.300q", id), target.Gates[queue].Err))
		default:
			toStart = append(toStart, queue)
		}
	}
	return result, toStart
}

var gateEndings = map[v1alpha1.WorkflowStatus]string{
	v1alpha1.WorkflowFailed:     "failed",
	v1alpha1.WorkflowCanceled:   "was cancelled",
	v1alpha1.WorkflowTerminated: "was terminated",
	v1alpha1.WorkflowTimedOut:   "timed out",
}

func holdForRunningGate(s *state.Snapshot, queue string, run state.GateRun) plan.Result {
	var failing string
	if run.Activity != "" {
		failing = ", but " + describeGateError(run)
	} else if run.Error != "" {
		failing = ", but its workflow task keeps failing: " + describeGateError(run)
	}
	return plan.Merge(
		plan.Hold(v1alpha1.HoldGate, "The gate on %.200q is running on version %s%s.", queue, s.Target, failing).
			WithAdvice("%s", gateAdvice(run)),
		plan.RequeueWithBackoff(s, run.Started),
		plan.RequeueWithin(s, state.NormalPollInterval),
	)
}

func describeGateError(run state.GateRun) string {
	if run.Activity != "" {
		return fmt.Sprintf("its activity %.200q keeps failing%s", run.Activity, state.Suffix(state.Truncate(run.Error)))
	}
	return state.Truncate(run.Error)
}

// gateAdvice recognises one error of the Go SDK. It is empty for all other errors.
func gateAdvice(run state.GateRun) string {
	if !strings.Contains(run.Error, "unable to find workflow type") {
		return ""
	}
	return "A Go worker polls for workflows even if it has registered none. If this queue is only for activities, " +
		"set DisableWorkflowWorker in its worker's options, or list the gate's queues in spec.rollout.gate.taskQueues."
}

// holdForGateQueues is for a gate that has no queue to run on. It must not pass only because nothing ran.
func holdForGateQueues(s *state.Snapshot) plan.Result {
	polled := state.ListQueues(s.TargetVersion().Queues())
	switch unpolled := s.UnpolledGateQueues(); {
	case stillRegistering(s):
		return holdWhileRegistering(s, "Version %s does not yet poll the workflow queues that the gate needs.", s.Target)
	case len(unpolled) > 0:
		return plan.Hold(v1alpha1.HoldInvalidSpec,
			"spec.rollout.gate.taskQueues has %.200q, which is no workflow queue of version %s. It polls %s.",
			unpolled[0], s.Target, polled)
	}
	return plan.Hold(v1alpha1.HoldInvalidSpec,
		"spec.rollout.gate is set, but version %s polls only %s, and a gate needs a workflow queue.", s.Target, polled,
	).WithAdvice("Remove the gate, or register a workflow.")
}

func holdForGateInput(s *state.Snapshot) plan.Result {
	switch err := s.GateInput.Err; {
	case err.Missing():
		return plan.Hold(v1alpha1.HoldGateInput, "The gate has no input: %v.", err)
	case err != nil && err.Kind == state.ErrorInvalid:
		return plan.Hold(v1alpha1.HoldInvalidSpec, "The gate's input cannot be used: %v.", err)
	default:
		return plan.HoldUnknown(s, "the gate's input", err)
	}
}

// endedGates returns the target's recorded gate runs, together with those that have ended since.
func endedGates(s *state.Snapshot) []state.GateRun {
	target := s.TargetVersion()
	runs := slices.Clone(target.Record.Gates)
	for _, queue := range s.OpenGates() {
		run, found := target.GateRun(queue)
		if !found || run.Running() {
			continue
		}
		run.Error = state.Truncate(run.Error)
		if s.GateInput.Present() && s.GateInput.Value.Defines(run.Definition) {
			run.Definition = s.GateInput.Value.Definition
		}
		runs = append(slices.DeleteFunc(runs, func(r state.GateRun) bool { return r.Queue == queue }), run)
	}
	slices.SortFunc(runs, func(a, b state.GateRun) int { return cmp.Compare(a.Queue, b.Queue) })
	return runs
}

// EndGates terminates the open gates of a version that is no longer the target. They are pinned workflows, so they
// would keep its pods running until they time out.
func EndGates(s *state.Snapshot, v *state.Version) (result plan.Result) {
	if v.Build == s.Target || s.Spec.Invalid != nil || v.OnOldConnection {
		return result
	}
	for _, run := range v.Pinned.Value.Gates {
		result.Add(plan.Do(plan.EndGate{Subject: plan.Of(v), Run: run}))
	}
	return result
}
