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

// checkGates holds the target until each pending gate has passed on each of its queues. With mayStart, it starts the
// runs that are missing.
func checkGates(s *state.Snapshot, mayStart bool) (result plan.Result) {
	for i, gate := range s.PendingGates() {
		switch {
		case i == 0 && gate.Step == s.TargetVersion().GatesStep:
			result.Add(checkGate(s, gate, mayStart))
		case len(result.Holds) == 0: // The gate's turn has come in this reconcile, so the next one reads it.
			result.Add(plan.Hold(v1alpha1.HoldGate, "The %s has not run yet.", nameOfGate(gate.Step)), plan.RequeueBy(s, s.Now))
		}
	}
	return result
}

func checkGate(s *state.Snapshot, gate *state.Gate, mayStart bool) plan.Result {
	target := s.TargetVersion()
	result, toStart := checkGateRuns(s, gate)
	registered := len(target.Queues()) > 0
	switch {
	case registered && !gate.HasQueues(target):
		// An error in the input stays in the status while the version registers its queues.
		result.Add(holdForGateQueues(s, gate))
		if s.GateInput.Err != nil {
			result.Add(holdForGateInput(s, gate))
		}
	case registered && len(toStart) == 0:
	case !s.GateInput.Present():
		result.Add(holdForGateInput(s, gate))
	default:
		for _, queue := range toStart {
			result.Add(plan.Hold(v1alpha1.HoldGate, "The %s has not run on %.200q yet.", nameOfGate(gate.Step), queue))
			if mayStart {
				result.Add(plan.Do(plan.StartGate{
					Subject: plan.Of(target), Step: gate.Step, Queue: queue, WorkflowType: gate.WorkflowType,
					Timeout: gate.RunTimeout, Input: s.GateInput.Value, Retry: target.Record.Retries,
				}))
			}
		}
	}
	return result
}

// checkGateRuns returns a hold for each run that has not passed, and the queues that need a new run.
func checkGateRuns(s *state.Snapshot, gate *state.Gate) (result plan.Result, toStart []string) {
	target := s.TargetVersion()
	for _, queue := range gate.OpenQueues(target) {
		run, found := s.GateRun(gate.Step, queue)
		id := s.Spec.GateID(target.Build, gate.Step, queue)
		switch {
		case run.Passed():
		case run.Running():
			result.Add(holdForRunningGate(s, queue, run).ForWorkflow(id))
		case found && failureStands(s, run):
			advice := cmp.Or(gateAdvice(run), "Release a new version, or change the gate or its input to run it again.")
			result.Add(plan.Hold(v1alpha1.HoldGateFailed, "The %s on %.200q of version %s %s%s.",
				nameOfGate(gate.Step), queue, target.Build, gateEndings[run.Status], state.Suffix(describeGateError(run)),
			).WithAdvice("%s", advice).ForWorkflow(id))
		case !target.Gates[queue].Known():
			result.Add(plan.HoldUnknown(s, fmt.Sprintf("gate workflow %.300q", id), target.Gates[queue].Err))
		default:
			toStart = append(toStart, queue)
		}
	}
	return result, toStart
}

// failureStands reports whether a run has failed, and its gate has not been changed since.
func failureStands(s *state.Snapshot, run state.GateRun) bool {
	return !run.Passed() && !run.Running() && (!s.GateInput.Present() || s.GateInput.Value.Defines(run.Definition))
}

func nameOfGate(step state.Percent) string {
	if step == 0 {
		return "gate"
	}
	return fmt.Sprintf("%g%% gate", step)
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
		plan.Hold(v1alpha1.HoldGate, "The %s on %.200q is running on version %s%s.",
			nameOfGate(run.Step), queue, s.Target, failing).WithAdvice("%s", gateAdvice(run)),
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
		"set DisableWorkflowWorker in its worker's options, or list the gate's queues in its taskQueues."
}

func holdForGateQueues(s *state.Snapshot, gate *state.Gate) plan.Result {
	polled := state.ListQueues(s.TargetVersion().Queues())
	switch unpolled := gate.UnpolledQueues(s.TargetVersion()); {
	case stillRegistering(s):
		return holdWhileRegistering(s, "Version %s does not yet poll the workflow queues that the gate needs.", s.Target)
	case len(unpolled) > 0:
		return plan.Hold(v1alpha1.HoldInvalidSpec,
			"%s.taskQueues has %.200q, which is no workflow queue of version %s. It polls %s.",
			gate.Field, unpolled[0], s.Target, polled)
	}
	return plan.Hold(v1alpha1.HoldInvalidSpec,
		"%s is set, but version %s polls only %s, and a gate needs a workflow queue.", gate.Field, s.Target, polled,
	).WithAdvice("Remove the gate, or register a workflow.")
}

func holdForGateInput(s *state.Snapshot, gate *state.Gate) plan.Result {
	switch err, name := s.GateInput.Err, nameOfGate(gate.Step); {
	case err.Missing():
		return plan.Hold(v1alpha1.HoldGateInput, "The %s has no input: %v.", name, err)
	case err != nil && err.Kind == state.ErrorInvalid:
		return plan.Hold(v1alpha1.HoldInvalidSpec, "The %s's input cannot be used: %v.", name, err)
	default:
		return plan.HoldUnknown(s, "the "+name+"'s input", err)
	}
}

// JudgeStepGate returns the target's record with the runs of the step's gate. If one has failed, the record gets a
// verdict, unless it has one.
func JudgeStepGate(s *state.Snapshot, record state.TrafficRecord) state.TrafficRecord {
	record.StepGates = stepGates(s)
	gate, target := s.ActiveGate(), s.TargetVersion()
	if record.Verdict != nil || gate == nil || gate.Step == 0 || gate.Step != target.GatesStep {
		return record
	}
	for _, queue := range gate.OpenQueues(target) {
		if run, found := s.GateRun(gate.Step, queue); found && failureStands(s, run) {
			record.Verdict = &state.Verdict{
				Message: fmt.Sprintf("Version %s was withdrawn. The %s on %.200q %s.",
					s.Target, nameOfGate(gate.Step), queue, gateEndings[run.Status]),
				GateID: s.Spec.GateID(s.Target, gate.Step, queue),
			}
			break
		}
	}
	return record
}

// holdForGateVerdict takes the error from the recorded run. The verdict has none, so that spec.health.omitErrorMessages
// also works if it is set after the failure.
func holdForGateVerdict(s *state.Snapshot, verdict *state.Verdict) plan.Result {
	var failed state.GateRun
	for _, run := range s.TargetVersion().Record.StepGates {
		if s.Spec.GateID(s.Target, run.Step, run.Queue) == verdict.GateID {
			failed, _ = s.GateRun(run.Step, run.Queue)
		}
	}
	return plan.Hold(v1alpha1.HoldGateFailed, "%s%s.",
		strings.TrimSuffix(verdict.Message, "."), state.Suffix(describeGateError(failed)),
	).ForBuild(s.Target).ForWorkflow(verdict.GateID)
}

// EndGates terminates a version's open gates whose results are no longer needed. They are pinned workflows, so they
// would keep its pods running until they time out.
func EndGates(s *state.Snapshot, v *state.Version) (result plan.Result) {
	if v.OnOldConnection || !s.DescribesTarget() && !v.Withdrawn() {
		return result
	}
	var runs []state.Execution
	if v.Build != s.Target {
		runs = slices.Clone(v.Pinned.Value.Gates)
	}
	for _, run := range withoutEndedGates(s, v, v.Record.StepGates) {
		id := s.Spec.GateID(v.Build, run.Step, run.Queue)
		listed := slices.ContainsFunc(runs, func(e state.Execution) bool { return e.WorkflowID == id })
		if !listed && v.Registration.Present() && isLeftOver(s, v, run) {
			runs = append(runs, state.Execution{WorkflowID: id}) // It may have continued as new, with another run ID.
		}
	}
	for _, run := range runs {
		result.Add(plan.Do(plan.EndGate{Subject: plan.Of(v), Run: run}))
	}
	return result
}

// isLeftOver reports whether a recorded run of a step's gate is still open, and the rollout no longer waits for it.
func isLeftOver(s *state.Snapshot, v *state.Version, run state.GateRun) bool {
	if latest := v.LatestGateRun(run.Step, run.Queue); !run.Running() || latest.Known() && !latest.Value.Running() {
		return false
	}
	gate := s.ActiveGate()
	return v.Build != s.Target || gate == nil || gate.Step != run.Step ||
		v.Details.Known() && !slices.Contains(gate.QueuesOn(v), run.Queue)
}
