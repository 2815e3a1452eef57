package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Stage is a gate or a step of the target's rollout.
type Stage struct {
	Tone Tone
	Text string
	// WorkflowID is set for a gate that has started.
	WorkflowID string
	// Gates are the runs of a step's own gate.
	Gates []Stage
}

// RollingOut reports whether there is a target that is not current.
func (w Worker) RollingOut() bool {
	return w.Target().BuildID != "" && w.Target().BuildID != w.Current()
}

// Timeline returns the stages of a rollout, in order.
func (w Worker) Timeline(now time.Time) []Stage {
	rollout, live := w.Spec.Rollout, ptr.Deref(w.Target().RampPercentage, 0)
	stages := w.gateStages(rollout.Gate, 0, false)
	// A first version goes straight to current, unless it ramps up from unversioned workers.
	if rollout.Strategy == v1alpha1.StrategyProgressive && (w.Current() != "" || live > 0) {
		for _, step := range rollout.Steps {
			stages = append(stages, w.stepStage(step, live, now))
		}
	}
	if rollout.Strategy == v1alpha1.StrategyManual {
		return append(stages, Stage{Tone: Idle, Text: "100%, when a person promotes it"})
	}
	return append(stages, Stage{Tone: Idle, Text: "100%"})
}

func (w Worker) stepStage(step v1alpha1.Step, live float32, now time.Time) Stage {
	stage := Stage{Tone: Idle, Text: fmt.Sprintf("%d%%", step.RampPercentage)}
	if step.PauseDuration != "" {
		stage.Text += " for " + string(step.PauseDuration)
	}
	if step.Approval != nil {
		stage.Text += ", until " + state.DescribeApprovers(step.Approval.Groups) + " approves"
	}
	pause, err := step.PauseDuration.Parse()
	switch share, began := float32(step.RampPercentage), w.Target().RampLastModifiedAt; {
	case share < live:
		stage.Tone = Good
	case share == live && step.PauseDuration == "":
		stage.Tone = Moving
	case share == live && err == nil && began != nil:
		stage.Tone, stage.Text = Moving, stage.Text+": "+timeLeft(began.Add(pause).Sub(now))
	}
	stage.Gates = w.gateStages(step.Gate, step.RampPercentage, stage.Tone == Good)
	return stage
}

func timeLeft(left time.Duration) string {
	if left = left.Round(time.Second); left > 0 {
		return state.FormatDuration(left) + " left"
	}
	return "its time is over"
}

var gateTones = map[v1alpha1.WorkflowStatus]Tone{v1alpha1.WorkflowCompleted: Good, v1alpha1.WorkflowRunning: Moving}

// gateStages has the runs of one step's gate. A percentage of zero stands for the gate before the first step.
func (w Worker) gateStages(gate *v1alpha1.Gate, percentage int32, passed bool) (stages []Stage) {
	name := "Gate"
	if gate != nil {
		name += " " + gate.WorkflowType
	}
	for _, run := range w.Target().TestWorkflows {
		if run.RampPercentage == percentage {
			stages = append(stages, Stage{
				Tone: cmp.Or(gateTones[run.Status], Bad), WorkflowID: run.WorkflowID,
				Text: fmt.Sprintf("%s on %s: %s", name, run.TaskQueue, run.Status),
			})
		}
	}
	if gate != nil && len(stages) == 0 && !passed {
		return []Stage{{Tone: Idle, Text: name + ": not started"}}
	}
	return stages
}

// Share is the percentage of new workflows that go to one version.
type Share struct {
	BuildID string
	Percent float32
	Tone    Tone
}

// Traffic says where new workflows go.
type Traffic struct {
	// Shares has the current version first. It is empty if no version has traffic, or if Unknown is set.
	Shares []Share
	// Unknown says why the status does not have the shares.
	Unknown string
}

// Traffic returns the split of new workflows.
func (w Worker) Traffic() Traffic {
	ramp, current := ptr.Deref(w.Target().RampPercentage, 0), cmp.Or(w.Current(), "unversioned")
	isRamping := func(v v1alpha1.DeprecatedVersion) bool { return v.Status == v1alpha1.VersionRamping }
	switch i := slices.IndexFunc(w.Status.DeprecatedVersions, isRamping); {
	case w.Current() == "" && ramp == 0:
		return Traffic{}
	case i >= 0:
		return Traffic{Unknown: fmt.Sprintf("They go to %s, except for a share that somebody has given to %s.",
			current, w.Status.DeprecatedVersions[i].BuildID)}
	case ramp > 0:
		return Traffic{Shares: []Share{{current, 100 - ramp, Good}, {w.Target().BuildID, ramp, Moving}}}
	}
	return Traffic{Shares: []Share{{current, 100, Good}}}
}
