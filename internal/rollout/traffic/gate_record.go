package traffic

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/state"
)

// maxStepGates keeps a record within the size of an annotation, with many steps and many queues.
const maxStepGates = 200

// endedGates returns the target's recorded runs of spec.rollout.gate, together with those that have ended since.
func endedGates(s *state.Snapshot) []state.GateRun {
	target := s.TargetVersion()
	if target.GatesStep != 0 {
		return target.Record.Gates
	}
	return withLatestRuns(s, target.Record.Gates)
}

// stepGates returns the target's recorded runs of the steps' gates, brought up to date.
func stepGates(s *state.Snapshot) []state.GateRun {
	target := s.TargetVersion()
	if target.GatesStep == 0 {
		return target.Record.StepGates
	}
	runs := withLatestRuns(s, target.Record.StepGates)
	if len(runs) > maxStepGates {
		// If the ramp starts again, these passes are read from Temporal.
		runs = slices.DeleteFunc(runs, func(r state.GateRun) bool { return r.Passed() && r.Step != target.GatesStep })
	}
	return runs
}

// withLatestRuns adds the runs of the gate that this reconcile has read. It adds an open run only for a step.
func withLatestRuns(s *state.Snapshot, recorded []state.GateRun) []state.GateRun {
	target, runs := s.TargetVersion(), slices.Clone(recorded)
	gate := s.Spec.GateOf(target.GatesStep)
	if gate == nil {
		return runs
	}
	for _, queue := range gate.OpenQueues(target) {
		same := func(r state.GateRun) bool { return r.Step == gate.Step && r.Queue == queue }
		run, found := s.GateRun(gate.Step, queue)
		switch {
		case !found && target.Gates[queue].Known():
			runs = slices.DeleteFunc(runs, func(r state.GateRun) bool { return same(r) && r.Running() })
			continue
		case !found, run.Running() && gate.Step == 0:
			continue
		case run.Running():
			// Its error may change with each attempt, and each change would be a write.
			run = state.GateRun{Step: gate.Step, Queue: queue, RunID: run.RunID, Status: run.Status}
		case s.GateInput.Present() && s.GateInput.Value.Defines(run.Definition):
			run.Definition = s.GateInput.Value.Definition
		}
		run.Error = state.Truncate(run.Error)
		runs = append(slices.DeleteFunc(runs, same), run)
	}
	slices.SortFunc(runs, func(a, b state.GateRun) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Queue, b.Queue))
	})
	return runs
}

// withoutEndedGates leaves out the open runs that this reconcile has terminated.
func withoutEndedGates(s *state.Snapshot, v *state.Version, runs []state.GateRun) []state.GateRun {
	return slices.DeleteFunc(slices.Clone(runs), func(r state.GateRun) bool {
		return r.Running() && slices.Contains(v.EndedGates, s.Spec.GateID(v.Build, r.Step, r.Queue))
	})
}

func withoutErrors(runs []state.GateRun) (cleaned []state.GateRun) {
	for _, run := range runs {
		cleaned = append(cleaned, run.WithoutError())
	}
	return cleaned
}
