package traffic_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

func TestSteps(t *testing.T) {
	Run(t, []Case{
		{Name: "AllAtOnce promotes a version that polls", Arrange: func(Scene) {}, Does: "make v2 current"},
		{
			Name:    "the routing is claimed just before a write",
			Arrange: func(s Scene) { s.Routing.Value.Manager = "" },
			Does:    "claim the manager identity; make v2 current",
		},
		{Name: "Progressive begins with its first step", Arrange: func(s Scene) { s.Steps(10, 50) }, Does: "ramp v2 to 10%"},
		{
			Name:    "the controller dies during a step, which is timed from Temporal's timestamps",
			Arrange: func(s Scene) { s.Steps(10, 50); s.V("v2").Ramps(10, 53*time.Second) },
			Holds:   Held(v1alpha1.HoldStep), Says: "step 1 of 2", RequeueIn: 7 * time.Second,
		},
		{
			Name: "a step ends", Arrange: func(s Scene) { s.Steps(10, 50); s.V("v2").Ramps(10, time.Minute) },
			Does: "ramp v2 to 50%",
		},
		{
			Name: "the last step ends", Arrange: func(s Scene) { s.Steps(10, 50); s.V("v2").Ramps(50, time.Minute) },
			Does: "make v2 current",
		},
		{
			Name:    "the steps are edited during a ramp, and one has the live share",
			Arrange: func(s Scene) { s.Steps(5, 25, 50); s.V("v2").Ramps(25, time.Second) },
			Holds:   Held(v1alpha1.HoldStep), Says: "step 2 of 3",
		},
		{
			Name:    "the steps are edited during a ramp, and none has the live share",
			Arrange: func(s Scene) { s.Steps(5, 40, 50); s.V("v2").Ramps(25, time.Second) },
			Does:    "ramp v2 to 40%",
		},
		{
			Name:    "the first version has nobody to share with",
			Arrange: func(s Scene) { s.Steps(10); s.Routing.Value.Current, s.Versions = "", s.Versions[1:] },
			Does:    "make v2 current",
		},
		{
			Name: "the first version ramps up from unversioned workers on every queue",
			Arrange: func(s Scene) {
				s.Steps(10)
				s.Routing.Value.Current, s.Versions = "", s.Versions[1:]
				for _, q := range OrdersQueues {
					reading := s.Queues[q]
					reading.Value.LastUnversionedPoll = Ago(time.Minute)
					s.Queues[q] = reading
				}
			},
			Does: "ramp v2 to 10%",
		},
	})
}

func TestDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(Scene)
		overdue bool
	}{
		"pods that never start":    {func(s Scene) { s.V("v2").Pods(0, 1) }, true},
		"a gate that never ends":   {func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowRunning) }, true},
		"an outage in mid-rollout": {func(s Scene) { s.Routing = state.Failed[state.Routing](Outage) }, true},
		"an outage after the rollout": {func(s Scene) {
			s.Routing, s.V("v2").Record = state.Failed[state.Routing](Outage), state.Record{
				TrafficRecord: state.TrafficRecord{Current: true},
			}
		}, false},
		"a blip, while a current version waits": {
			func(s Scene) { s.Routing, s.V("v2").Record.Current = state.Failed[state.Routing](Outage), true }, true,
		},
		"a step's pause": {
			func(s Scene) { s.Steps(10); s.V("v2").Ramps(10, time.Second).Pods(0, 1) }, false,
		},
		"a Manual wait":                    {func(s Scene) { s.Spec.Strategy = v1alpha1.StrategyManual }, false},
		"a new generation":                 {func(s Scene) { s.V("v2").Pods(0, 1); s.Spec.Generation++ }, false},
		"a current version without a poll": {func(s Scene) { s.Finished(); s.V("v2").Pods(0, 1) }, false},
	} {
		s := NewScene()
		s.V("v2").Record.Wait = state.Wait{Since: metav1.NewMicroTime(Ago(10 * time.Minute)), Generation: 1}
		if c.arrange(s); rollout.Decide(s.Snapshot).Overdue != c.overdue {
			t.Errorf("after ten minutes of %s: overdue is not %t", name, c.overdue)
		}
	}
}
