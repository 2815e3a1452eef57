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

func TestWhatHoldsTrafficBack(t *testing.T) {
	elsewhere := func(s Scene, q state.Queue) {
		reading := s.Queues[q]
		reading.Value.RoutedTo = "billing/refunds"
		s.Queues[q] = reading
	}
	Run(t, []Case{
		{
			Name: "a dependency is unready, which holds the gate too",
			Arrange: func(s Scene) {
				s.AddGate()
				s.Dependencies = []state.Dependency{{Readiness: metav1.Condition{Status: "Unknown", Message: "The Job runs."}}}
			},
			Holds: Held(v1alpha1.HoldDependency, v1alpha1.HoldGate), Says: "The Job runs.",
		},
		{
			Name: "no pod is ready", Arrange: func(s Scene) { s.V("v2").Pods(0, 1) }, Holds: Held(v1alpha1.HoldPods),
			Says: "no ready pods yet",
		},
		{
			Name: "one queue's last poll is stale",
			Arrange: func(s Scene) {
				s.V("v2").Polls(Ago(86*time.Second), OrdersQueues[0]).Polls(Ago(86*time.Second), OrdersQueues[1])
			},
			Holds: Held(v1alpha1.HoldPollers), Says: `no worker of it polls "orders" (activity, workflow)`,
		},
		{
			Name: "the pollers were not read in this reconcile",
			Arrange: func(s Scene) {
				s.Queues[OrdersQueues[0]] = state.Found(s.Queues[OrdersQueues[0]].Value, Ago(time.Second))
			},
			Holds: Held(v1alpha1.HoldUnknown),
		},
		{
			Name:    "the current version's workers are dead, which the new one may be the fix for",
			Arrange: func(s Scene) { s.V("v1").Polls(Ago(time.Hour), OrdersQueues...) },
			Does:    "make v2 current",
		},
		{
			Name: "a worker registers its queues seconds apart",
			Arrange: func(s Scene) {
				s.V("v1").Polls(Now, RefundsQueue)
				s.V("v2").Registration.Value.Created = Ago(29 * time.Second)
			},
			Holds: Held(v1alpha1.HoldPollers), Says: `does not poll "refunds" (activity) yet`, RequeueIn: time.Second,
		},
		{
			Name:    "a queue is still missing after 30 s",
			Arrange: func(s Scene) { s.V("v1").Polls(Now, RefundsQueue) },
			Does:    `make v2 current, which does not poll "refunds" (activity)`,
		},
		{
			Name:    "a release claims, for the first time, a queue of another deployment",
			Arrange: func(s Scene) { s.V("v2").Polls(Now, RefundsQueue); elsewhere(s, RefundsQueue) },
			Holds:   Held(v1alpha1.HoldTaskQueueConflict), Says: `"billing/refunds"`,
		},
		{
			Name:    "a queue that we had is lost to another deployment, and no release takes it back unasked",
			Arrange: func(s Scene) { elsewhere(s, OrdersQueues[0]) },
			Holds:   Held(v1alpha1.HoldTaskQueueConflict), Says: "TaskQueueLost",
		},
		{
			Name:    "nor does the next step of a ramp",
			Arrange: func(s Scene) { s.Steps(10); s.V("v2").Ramps(10, time.Hour); elsewhere(s, OrdersQueues[0]) },
			Holds:   Held(v1alpha1.HoldTaskQueueConflict), Says: "rollcall promote",
		},
		{
			Name:    "nor a rollback",
			Arrange: func(s Scene) { RevertTo(s, time.Minute); elsewhere(s, OrdersQueues[0]) },
			Holds:   Held(v1alpha1.HoldTaskQueueConflict), Says: "rollcall promote",
		},
		{
			Name: "nor a full promotion from before the queue was known",
			Arrange: func(s Scene) {
				s.V("v2").Polls(Now, RefundsQueue).Record.Steering.Promotion = &state.Promotion{Full: true}
				elsewhere(s, RefundsQueue)
			},
			Holds: Held(v1alpha1.HoldTaskQueueConflict),
		},
		{
			Name: "one promotion lets all steps take it",
			Arrange: func(s Scene) {
				s.Steps(10)
				s.V("v2").Ramps(10, time.Hour).Polls(Now, RefundsQueue).Record.TakesQueuesFrom = []string{"billing/refunds"}
				elsewhere(s, RefundsQueue)
			},
			Does: "make v2 current",
		},
		{
			Name:      "a queue that we have just taken still shows its last owner",
			Arrange:   func(s Scene) { s.V("v2").BecameCurrent(time.Second); elsewhere(s, OrdersQueues[0]) },
			RequeueIn: 4 * time.Second,
		},
		{
			Name: "a target that serves Nexus is sized for all the work, at any step",
			Arrange: func(s Scene) {
				s.AddAutoscaler()
				s.Steps(5)
				s.V("v1").Pods(40, 40)
				s.V("v2").Polls(Now, state.Queue{Name: "orders", Type: state.Nexus})
			},
			Does: "scale Deployment orders-v2 to 40", Holds: Held(v1alpha1.HoldCapacity), Says: "all Nexus tasks",
		},
		{
			Name:    "replicas is omitted, and the current version has 40 pods",
			Arrange: func(s Scene) { s.AddAutoscaler(); s.Steps(25); s.V("v1").Pods(40, 40) },
			Does:    "scale Deployment orders-v2 to 10", Holds: Held(v1alpha1.HoldCapacity), Says: "needs 10 ready pods",
		},
		{
			Name:    "the target has been raised, and one pod is missing",
			Arrange: func(s Scene) { s.AddAutoscaler(); s.Steps(25); s.V("v1").Pods(40, 40); s.V("v2").Pods(9, 10) },
			Holds:   Held(v1alpha1.HoldCapacity),
		},
		{
			Name: "the autoscaler has lowered the target again, and is not fought",
			Arrange: func(s Scene) {
				s.AddAutoscaler()
				s.Steps(25)
				s.V("v1").Pods(40, 40)
				s.V("v2").Pods(3, 3).Record.SizedFor = 25
			},
			Does: "ramp v2 to 25%",
		},
		{
			Name: "one pod of eight is no place for all the traffic",
			Arrange: func(s Scene) {
				s.Spec.Groups[0].Spec.Replicas = new(int32(8))
				s.V("v1").Pods(8, 8)
				s.V("v2").Pods(1, 8)
			},
			Holds: Held(v1alpha1.HoldCapacity), Says: "needs 6 ready pods",
		},
	})
}

func TestQueuesOfOnePod(t *testing.T) {
	own := func(v Version, prefix string) state.Queue {
		return state.Queue{Name: prefix + v.Groups[0].Pods[0].Name, Type: state.Activity}
	}
	young := func(s Scene) { s.V("v2").Registration.Value.Created = Ago(time.Second) }
	Run(t, []Case{
		{Name: "the next release does not wait for the old one's", Does: "make v2 current", Arrange: func(s Scene) {
			young(s)
			s.V("v1").Polls(Now, own(s.V("v1"), "host/"))
		}},
		{Name: "that of a pod which is gone holds nothing", Does: "make v2 current", Arrange: func(s Scene) {
			s.V("v2").Polls(Ago(time.Hour), state.Queue{Name: "orders-v2-5d9c7b4f6-qq7zw", Type: state.Activity})
		}},
		{
			Name: "that of a pod which is there does", Holds: Held(v1alpha1.HoldPollers), Arrange: func(s Scene) {
				s.V("v2").Polls(Ago(time.Hour), own(s.V("v2"), ""))
			},
		},
		{Name: "and so does one that is only named after the Deployment", Holds: Held(v1alpha1.HoldPollers),
			Arrange: func(s Scene) {
				s.V("v2").Polls(Ago(time.Hour), state.Queue{Name: "orders-v2-batch-queue", Type: state.Activity})
			}},
	})

	s := NewScene()
	s.V("v1").Polls(Now, own(s.V("v1"), ""))
	if !rollout.Decide(s.Snapshot).Route.IgnoreMissingQueues {
		t.Error("Temporal would refuse the release while the old pod's queue is in use")
	}
	if s.V("v1").Polls(Now, RefundsQueue); rollout.Decide(s.Snapshot).Route.IgnoreMissingQueues {
		t.Error("Temporal must still check a queue that all pods share")
	}
}
