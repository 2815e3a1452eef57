package rollout_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/dump"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	. "github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// anyScene draws a spec, up to four versions in any state, and failed reads.
func anyScene(t *rapid.T) scene {
	sometimes := func(what string) bool { return rapid.IntRange(0, 3).Draw(t, what) == 3 }
	age := func(what string) time.Duration {
		return rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 2 * time.Minute, 2 * time.Hour, 48 * time.Hour}).Draw(t, what)
	}
	s := newScene()
	s.Spec.Strategy = rapid.SampledFrom([]v1alpha1.Strategy{v1alpha1.StrategyAllAtOnce, v1alpha1.StrategyManual}).Draw(t, "strategy")
	for what, arrange := range []func(){
		func() { s.steps(10, 50) }, s.gated, s.autoscaled,
		func() { s.Routing.Value.Manager = "a-person" },
		func() { s.Dependencies = []Dependency{{Readiness: conditions.False("Ready", "Broken", "")}} },
		func() { s.add("v3", age("v3")) },
		func() { s.add("v4", age("v4")).becameCurrent(age("current")) },
		func() { s.v("v2").ramps(10, age("ramp")) },
	} {
		if sometimes(fmt.Sprint("arrangement ", what)) {
			arrange()
		}
	}
	s.Target = rapid.SampledFrom(s.Versions).Draw(t, "target").Build
	for _, each := range s.Versions {
		v, wanted := s.v(each.Build), rapid.Int32Range(0, 3).Draw(t, "wanted")
		v.pods(wanted-rapid.Int32Range(0, wanted).Draw(t, "unready"), wanted).polls(ago(age("poll")), ordersQueues...)
		v.Pinned.Value.Any = sometimes("pinned")
		if v.Status() == v1alpha1.VersionDraining && sometimes("drained") {
			v.drained(age("drained"))
		}
		if sometimes("gate ran") {
			v.gate(rapid.SampledFrom([]v1alpha1.WorkflowStatus{v1alpha1.WorkflowCompleted, v1alpha1.WorkflowRunning, v1alpha1.WorkflowFailed}).Draw(t, "gate"))
		}
		if sometimes("deleted") {
			v.withoutDeployment()
		}
		if sometimes("pinned unknown") {
			v.Pinned = Failed[Pinned](outage)
		}
	}
	if sometimes("pollers unknown") {
		s.Queues[ordersQueues[0]], s.Queues[ordersQueues[1]] = Failed[QueueState](outage), Failed[QueueState](outage)
	}
	if sometimes("routing unknown") && sometimes("really") {
		s.Routing = Failed[Routing](outage)
		for _, v := range s.Versions {
			v.Registration, v.Details, v.Pinned = Reading[Registration]{}, Reading[Details]{}, Reading[Pinned]{}
		}
	}
	return s
}

func checkGrowth(t *rapid.T, s scene, a Grow) {
	v := s.Version(a.Build)
	polled := now.Sub(s.Queues[ordersQueues[1]].Value.LastPoll[v.Build]) < s.Settings.PollerFreshness
	if v.Ready() == 0 || !polled || !s.Routing.Present() || v.Build != s.Target {
		t.Fatalf("traffic grows toward a version that cannot be seen to serve it: %s", a)
	}
	if len(s.Dependencies) > 0 && !a.Rollback {
		t.Fatalf("traffic grows past a dependency: %s", a)
	}
	if s.Spec.Gate != nil && !a.Rollback && v.Gates["orders"].Value.Status != v1alpha1.WorkflowCompleted {
		t.Fatalf("traffic grows past the gate: %s", a)
	}
}

func TestNoPlanBreaksAPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScene(t)
		plan, routing := Decide(s.Snapshot), s.Routing.Value
		for _, action := range plan.Actions {
			v := s.Version(action.Version())
			var removes bool
			switch a := action.(type) {
			case Grow:
				checkGrowth(t, s, a)
			case ScaleDeployment:
				removes = a.Replicas == 0
			case DeleteDeployment, DeleteVersion:
				removes = true
			}
			if removes && (!s.Routing.Known() || !v.Pinned.Known() || v.Pinned.Value.Any || slices.Contains([]BuildID{s.Target, routing.Current, routing.Ramping}, v.Build)) {
				t.Fatalf("a version that may be needed loses its workers: %s", action)
			}
			if action.Stage() == StageRoute && (s.Spec.Strategy == v1alpha1.StrategyManual || routing.Manager != "us") {
				t.Fatalf("the routing is not ours to change: %s", action)
			}
		}
		stray := routing.Ramping != "" && routing.Ramping != s.Target && routing.Manager == "us" && s.Spec.Strategy != v1alpha1.StrategyManual
		if stray && !slices.Contains(plan.Actions, Action(ClearRamp{Subject{s.Target}})) {
			t.Fatalf("something holds back clearing a ramp: %s", actionsOf(plan))
		}
		if !plan.RequeueAt.After(now) {
			t.Fatalf("the next look is at %s", plan.RequeueAt)
		}
	})
}

func TestDecideLeavesTheSnapshotAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScene(t)
		before := dump.ForHash(s.Snapshot)
		if Decide(s.Snapshot); dump.ForHash(s.Snapshot) != before {
			t.Fatal("the snapshot changed")
		}
	})
}

// succeed answers each action as the servers would.
func succeed(actions []Action) (outcomes []Outcome) {
	for _, action := range actions {
		o := Outcome{Action: action, At: now, RunID: "new"}
		switch a := action.(type) {
		case CreateDeployment:
			o.Deployment = a.Deployment
		case UpdateDeployment:
			o.Deployment = a.To
		case ScaleDeployment:
			o.Deployment = a.Deployment.DeepCopy()
			o.Deployment.Spec.Replicas = &a.Replicas
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func TestPlansComeToRestAndEveryStatusObeysTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScene(t)
		var stored v1alpha1.WorkerDeploymentStatus
		for range 8 {
			intent := Decide(s.Snapshot)
			s.Apply(succeed(intent.Actions))
			plan := Decide(s.Snapshot)
			for _, memo := range plan.FinalActions {
				if remember, ok := memo.(SaveRevision); ok {
					v := s.Version(remember.Build)
					v.Record = Record{}
					if err := json.Unmarshal([]byte(remember.Record.Encode()), &v.Record); err != nil {
						t.Fatal(err)
					}
					for _, g := range v.Groups {
						g.Saved = g.LastSeen()
					}
				} else {
					s.Versions = slices.DeleteFunc(s.Versions, func(v *Version) bool { return v.Build == memo.Version() })
				}
			}
			status := report.Status(stored, report.Input{Snapshot: s.Snapshot, Plan: plan, IntendedRoute: intent.Route})
			if err := report.Conditions.Check(status.Conditions, 1); err != nil {
				t.Fatal(err)
			}
			if len(intent.Actions)+len(plan.FinalActions) == 0 && equality.Semantic.DeepEqual(stored, status) {
				if events := report.Events(stored, status); len(events) > 0 {
					t.Fatalf("a settled object has the events %v", events)
				}
				return
			}
			stored = status
		}
		t.Fatalf("still at work: %s", actionsOf(Decide(s.Snapshot)))
	})
}
