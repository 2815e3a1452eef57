package traffic_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

func TestTakingTrafficAway(t *testing.T) {
	Run(t, []Case{
		{
			Name:    "the spec goes back to the current version in the middle of a ramp",
			Arrange: func(s Scene) { s.AddGate(); s.V("v2").Ramps(25, time.Second); s.Target = "v1" },
			Does:    "clear the ramp",
		},
		{
			Name: "a third version arrives in the middle of a ramp",
			Arrange: func(s Scene) {
				s.AddGate()
				s.V("v2").Ramps(25, time.Second)
				s.Target = s.Add("v3", time.Minute).Build
			},
			Does: `start the gate of v3 on "orders"; clear the ramp`, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name:    "somebody left a ramp to unversioned workers",
			Arrange: func(s Scene) { s.Finished(); s.Routing.Value.Share = 10 },
			Does:    "clear the ramp",
		},
		{
			Name: "the strategy is Manual, and a ramp is left on some other version",
			Arrange: func(s Scene) {
				s.Spec.Strategy, s.Target = v1alpha1.StrategyManual, "v1"
				s.V("v2").Ramps(25, time.Hour)
			},
			Says: "25% of new workflows go to v2, which is not the target",
		},
		{
			Name:    "a person takes the manager identity, and what is routed keeps its pods",
			Arrange: func(s Scene) { s.Routing.Value.Manager = "a-person"; s.Add("v0", time.Hour).Ramps(5, time.Hour) },
			Holds:   Held(v1alpha1.HoldManagedElsewhere),
			Says:    `managed by "a-person", and this controller is "us". We would make v2 current`,
		},
		{
			Name:    "a rebuilt cluster gives us a new identity",
			Arrange: func(s Scene) { s.Finished(); s.Routing.Value.Manager = "us-before" },
			Says:    "manager-identity unset --deployment-name shop/orders --namespace default",
		},
	})
}

func TestRollback(t *testing.T) {
	const runsItsGate = `start the gate of v1 on "orders"`
	Run(t, []Case{
		{
			Name: "within the window it skips gate and steps", Arrange: func(s Scene) { RevertTo(s, 59*time.Minute) },
			Does: "make v1 current",
		},
		{
			Name: "after the window it does not", Arrange: func(s Scene) { RevertTo(s, 61*time.Minute) }, Does: runsItsGate,
			Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name:    "the window runs from the successor, not from the latest version",
			Arrange: func(s Scene) { RevertTo(s, 2*time.Hour); s.Add("v3", time.Hour).BecameCurrent(time.Minute) },
			Does:    runsItsGate, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name: "the window does not close while the pods start",
			Arrange: func(s Scene) {
				RevertTo(s, 61*time.Minute)
				s.V("v1").Record.Wait = state.Wait{Since: metav1.NewMicroTime(Ago(2 * time.Minute)), Generation: 1}
			},
			Does: "make v1 current",
		},
		{
			Name:    "a version that only ramped is no rollback",
			Arrange: func(s Scene) { RevertTo(s, time.Minute); s.V("v1").Registration.Value.BecameCurrent = time.Time{} },
			Does:    runsItsGate, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name: "a version that was rolled back from is no rollback, even after a third",
			Arrange: func(s Scene) {
				RevertTo(s, 5*time.Minute)
				s.V("v1").BecameCurrent(4 * time.Minute)
				s.Add("v3", 3*time.Minute).BecameCurrent(2 * time.Minute)
				s.Target = "v2"
			},
			Does: `start the gate of v2 on "orders"`, Holds: Held(v1alpha1.HoldGate),
		},
		{
			Name: "a server before 1.30 does not say when a version was current, and our record does",
			Arrange: func(s Scene) {
				RevertTo(s, time.Minute)
				v1 := s.V("v1")
				v1.Record.LastCurrent.Time, v1.Registration.Value.BecameCurrent = v1.Registration.Value.BecameCurrent, time.Time{}
			},
			Does: "make v1 current",
		},
		{
			Name:    "it waits for no queue that the newer version added, and names it",
			Arrange: func(s Scene) { RevertTo(s, time.Minute); s.V("v2").Polls(Now, RefundsQueue) },
			Does:    `make v1 current, which does not poll "refunds" (activity)`,
		},
		{
			Name:    "the older version was scaled to zero, so pods come first",
			Arrange: func(s Scene) { RevertTo(s, time.Minute); s.V("v1").Pods(0, 0) },
			Does:    "scale Deployment orders-v1 to 1", Holds: Held(v1alpha1.HoldPods),
		},
		{
			Name: "its dead pollers are still listed as fresh",
			Arrange: func(s Scene) {
				RevertTo(s, time.Minute)
				s.V("v1").Record.DeadPollsUntil = metav1.NewMicroTime(Ago(time.Second))
			},
			Holds: Held(v1alpha1.HoldPollers), RequeueIn: 100 * time.Millisecond,
		},
		{
			Name: "its dead pollers are older than its pods, and nobody looked in between",
			Arrange: func(s Scene) {
				RevertTo(s, time.Minute)
				s.V("v1").Polls(Ago(time.Minute), OrdersQueues...).Groups[0].Pods[0].CreationTimestamp.Time = Ago(10 * time.Second)
			},
			Holds: Held(v1alpha1.HoldPollers),
		},
		{
			Name:    "an autoscaled version is raised, and not waited for",
			Arrange: func(s Scene) { RevertTo(s, time.Minute); s.AddAutoscaler(); s.V("v2").Pods(40, 40) },
			Does:    "scale Deployment orders-v1 to 40; make v1 current",
		},
	})
}

func TestRecordOfTheFirstReleaseIsBroughtUpToDate(t *testing.T) {
	s := NewScene()
	s.Add("v0", 10*time.Hour).Drained(time.Minute).HasRevision = true
	s.StoredStatus.History = []v1alpha1.RolloutRecord{
		{BuildID: "v0", Outcome: v1alpha1.RolloutCompleted, EndedAt: new(metav1.NewTime(Ago(9 * time.Hour)))},
	}
	s.V("v1").Record.DroppedQueues = []state.Queue{
		{Name: "host/orders-v0-5d9c7b4f6-qq7zw", Type: state.Activity}, {Name: "orders-batch-queue", Type: state.Activity},
	}
	s.Save()
	if got := s.V("v0").Record.LastCurrent.Time; !got.Equal(Ago(9 * time.Hour)) {
		t.Errorf("on a server that does not say so, v0 was last current at %s", got)
	}
	if got := s.V("v1").Record.DroppedQueues; len(got) != 1 || got[0].Name != "orders-batch-queue" {
		t.Errorf("the dropped queues are %v", got)
	}
}
