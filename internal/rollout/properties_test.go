package rollout_test

import (
	"encoding/json"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/dump"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/state"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

func checkGrowth(t *rapid.T, s Scene, a plan.SetRoute) {
	v := s.Version(a.Build)
	polled := Now.Sub(s.Queues[OrdersQueues[1]].Value.LastPoll[v.Build]) < s.Settings.PollerFreshness
	if v.Ready() == 0 || !polled || !s.Routing.Present() || v.Build != s.Target {
		t.Fatalf("traffic grows toward a version that cannot be seen to serve it: %s", a)
	}
	if len(s.Dependencies) > 0 && !a.Rollback {
		t.Fatalf("traffic grows past a dependency: %s", a)
	}
	if s.Spec.Gate != nil && !a.Rollback && v.Gates["orders"].Value.Status != v1alpha1.WorkflowCompleted {
		t.Fatalf("traffic grows past the gate: %s", a)
	}
	if v.GatesStep != 0 && !a.Rollback && (s.Spec.Gate != nil || !v.Gates["orders"].Value.Passed()) {
		t.Fatalf("traffic grows past one of the gates of a ramp: %s", a)
	}
}

func TestNoPlanBreaksAPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := AnyScene(t)
		decided, routing := rollout.Decide(s.Snapshot), s.Routing.Value
		for _, action := range decided.Actions {
			v := s.Version(action.Version())
			var removes bool
			switch a := action.(type) {
			case plan.SetRoute:
				checkGrowth(t, s, a)
			case plan.ScaleDeployment:
				removes = a.Replicas == 0
			case plan.DeleteDeployment, plan.DeleteVersion:
				removes = true
			}
			if removes && (!s.Routing.Known() || !v.Pinned.Known() || v.Pinned.Value.Any ||
				slices.Contains([]state.BuildID{s.Target, routing.Current, routing.Ramping}, v.Build)) {
				t.Fatalf("a version that may be needed loses its workers: %s", action)
			}
			if action.Stage() == plan.StageRoute && (s.Spec.Strategy == v1alpha1.StrategyManual || routing.Manager != "us") {
				t.Fatalf("the routing is not ours to change: %s", action)
			}
		}
		stray := routing.Ramping != "" && routing.Ramping != s.Target && routing.Manager == "us" &&
			s.Spec.Strategy != v1alpha1.StrategyManual
		if stray && !slices.Contains(decided.Actions, plan.Action(plan.ClearRamp{Subject: plan.Subject{Build: s.Target}})) {
			t.Fatalf("something holds back clearing a ramp: %s", ActionsOf(decided))
		}
		if !decided.RequeueAt.After(Now) {
			t.Fatalf("the next look is at %s", decided.RequeueAt)
		}
	})
}

func TestDecideLeavesTheSnapshotAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := AnyScene(t)
		before := dump.ForHash(s.Snapshot)
		if rollout.Decide(s.Snapshot); dump.ForHash(s.Snapshot) != before {
			t.Fatal("the snapshot changed")
		}
	})
}

func TestPlansComeToRestAndEveryStatusObeysTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := AnyScene(t)
		var stored v1alpha1.WorkerDeploymentStatus
		for range 8 {
			intent := rollout.Decide(s.Snapshot)
			plan.Apply(s.Snapshot, Succeed(intent.Actions))
			decided := rollout.Decide(s.Snapshot)
			for _, action := range decided.FinalActions {
				if save, ok := action.(plan.SaveRevision); ok {
					v := s.Version(save.Build)
					v.Record = state.Record{}
					if err := json.Unmarshal([]byte(save.Record.Encode()), &v.Record); err != nil {
						t.Fatal(err)
					}
					for _, g := range v.Groups {
						g.Saved = g.LastSeen()
					}
				} else {
					s.Versions = slices.DeleteFunc(s.Versions, func(v *state.Version) bool { return v.Build == action.Version() })
				}
			}
			status := report.Status(stored, report.Input{Snapshot: s.Snapshot, Plan: decided, IntendedRoute: intent.Route})
			if err := report.Conditions.Check(status.Conditions, 1); err != nil {
				t.Fatal(err)
			}
			if len(intent.Actions)+len(decided.FinalActions) == 0 && equality.Semantic.DeepEqual(stored, status) {
				if events := report.Events(stored, status); len(events) > 0 {
					t.Fatalf("a settled object has the events %v", events)
				}
				return
			}
			stored = status
		}
		t.Fatalf("still at work: %s", ActionsOf(rollout.Decide(s.Snapshot)))
	})
}
