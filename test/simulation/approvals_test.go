package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/test/model"
)

const approvers = "release"

// approval is what a member of the group asks for.
func (w *world) approval() steering.Request {
	return steering.Request{
		Verb: v1alpha1.VerbPromote, Step: new(state.Percent(w.routing().Share)), Group: approvers, By: "an-approver",
	}
}

// checkApproval is called when traffic grows toward a build.
func (w *world) checkApproval(build string, before model.Routing) {
	for _, step := range w.spec.Rollout.Steps {
		share := float32(step.RampPercentage)
		if step.Approval == nil || before.Ramping != build || before.Share != share {
			continue
		}
		w.require(slices.ContainsFunc(w.requests, func(r steering.Request) bool {
			return r.Verb == v1alpha1.VerbPromote && string(r.Build) == build &&
				(step.Approval.Groups == nil || r.Group == approvers && *r.Step == state.Percent(share))
		}), 4, "traffic grows toward %s past the approval of its %g%% step", build, share)
	}
}

// checkNotices requires that the last word about a settled object is true.
func (w *world) checkNotices() {
	if w.object() == nil || w.failed {
		return
	}
	status := w.object().Status
	var health, rollout v1alpha1.Notice
	for _, notice := range status.Notices {
		switch notice.Event {
		case v1alpha1.NoticeUnavailable, v1alpha1.NoticeWorkflowsStuck, v1alpha1.NoticeRecovered:
			health = notice
		default:
			rollout = notice
		}
	}
	w.require(health.Event != v1alpha1.NoticeUnavailable, 6, "the last notice says that it is unavailable")
	w.require(rollout.Event != v1alpha1.NoticeStarted && rollout.Event != v1alpha1.NoticeNeedsApproval ||
		rollout.BuildID != w.specBuild, 6, "the last notice about the rollout is %+v", rollout)
}

func TestRequiredApprovalCannotBeSkipped(t *testing.T) {
	for what, happen := range map[string]func(*world){
		"promote":        func(w *world) { w.ask(steering.Request{Verb: v1alpha1.VerbPromote, By: "somebody"}) },
		"promote --full": func(w *world) { w.ask(steering.Request{Verb: v1alpha1.VerbPromote, Full: true}) },
		"no approval":    func(w *world) { w.spec.Rollout.Steps[1].Approval = nil; w.apply() },
		"other groups":   func(w *world) { w.spec.Rollout.Steps[1].Approval.Groups = []string{"mine"}; w.apply() },
		"a later step":   func(w *world) { w.spec.Rollout.Steps[1].RampPercentage = 99; w.apply() },
		"AllAtOnce": func(w *world) {
			w.spec.Rollout = v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce}
			w.apply()
		},
		"abort and retry": func(w *world) {
			w.ask(steering.Request{Verb: v1alpha1.VerbAbort})
			w.run(10 * time.Second)
			w.spec.Rollout = v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce}
			w.apply()
			w.ask(steering.Request{Verb: v1alpha1.VerbRetry})
		},
	} {
		scenario(t, func(t *testing.T, w *world) {
			w.spec.ProgressDeadlineSeconds = new(int32(300))
			w.spec.Rollout = v1alpha1.Rollout{Strategy: v1alpha1.StrategyProgressive, Steps: []v1alpha1.Step{
				{RampPercentage: 10, PauseDuration: "1m"},
				{RampPercentage: 50, PauseDuration: "1m", Approval: &v1alpha1.Approval{Groups: []string{approvers}}},
			}}
			w.setImage("v1")
			w.run(20 * time.Second)
			happen(w)
			w.run(10 * time.Second)
			w.restart()
			if w.run(20 * time.Minute); w.routing().Share != 50 || w.reason() != "WaitingForApproval" {
				t.Fatalf("after %s, the ramp is %g%%, and Ready has the reason %s", what, w.routing().Share, w.reason())
			}
			w.ask(w.approval())
			if w.run(20 * time.Second); w.routing().Share == 50 {
				t.Errorf("after %s, the approval has no effect: %+v", what, w.object().Status.Answers)
			}
		})
	}
}
