package scenario

import (
	"fmt"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// AnyScene draws a spec, up to four versions in any state, and failed reads.
func AnyScene(t *rapid.T) Scene {
	sometimes := func(what string) bool { return rapid.IntRange(0, 3).Draw(t, what) == 3 }
	age := func(what string) time.Duration {
		return rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 2 * time.Minute, 2 * time.Hour,
			48 * time.Hour}).Draw(t, what)
	}
	s := NewScene()
	s.Spec.Strategy = rapid.SampledFrom([]v1alpha1.Strategy{v1alpha1.StrategyAllAtOnce, v1alpha1.StrategyManual}).Draw(t,
		"strategy")
	for what, arrange := range []func(){
		func() { s.Steps(10, 50) }, s.AddGate, s.AddAutoscaler,
		func() { s.Routing.Value.Manager = "a-person" },
		func() {
			s.Dependencies = []state.Dependency{{Readiness: conditions.False("Ready", "Broken", "It is broken.")}}
		},
		func() { s.Add("v3", age("v3")) },
		func() { s.Add("v4", age("v4")).BecameCurrent(age("current")) },
		func() { s.V("v2").Ramps(10, age("ramp")) },
		func() { s.GatedStep(age("gated step")) },
		func() { s.Promoted(age("promoted"), rapid.Int64Range(0, 20).Draw(t, "bad")) },
	} {
		if sometimes(fmt.Sprint("arrangement ", what)) {
			arrange()
		}
	}
	s.Target = rapid.SampledFrom(s.Versions).Draw(t, "target").Build
	for _, each := range s.Versions {
		v, wanted := s.V(each.Build), rapid.Int32Range(0, 3).Draw(t, "wanted")
		v.Pods(wanted-rapid.Int32Range(0, wanted).Draw(t, "unready"), wanted).Polls(Ago(age("poll")), OrdersQueues...)
		v.Pinned.Value.Any = sometimes("pinned")
		if v.Status() == v1alpha1.VersionDraining && sometimes("drained") {
			v.Drained(age("drained"))
		}
		if sometimes("gate ran") {
			v.Gate(rapid.SampledFrom([]v1alpha1.WorkflowStatus{v1alpha1.WorkflowCompleted, v1alpha1.WorkflowRunning,
				v1alpha1.WorkflowFailed}).Draw(t, "gate"))
		}
		if sometimes("deleted") {
			v.WithoutDeployment()
		}
		if sometimes("pinned unknown") {
			v.Pinned = state.Failed[state.Pinned](Outage)
		}
	}
	if sometimes("pollers unknown") {
		s.Queues[OrdersQueues[0]], s.Queues[OrdersQueues[1]] = state.Failed[state.QueueState](Outage),
			state.Failed[state.QueueState](Outage)
	}
	if sometimes("routing unknown") && sometimes("really") {
		s.Routing = state.Failed[state.Routing](Outage)
		for _, v := range s.Versions {
			v.Registration, v.Details, v.Pinned = state.Reading[state.Registration]{}, state.Reading[state.Details]{},
				state.Reading[state.Pinned]{}
		}
	}
	return s
}
