package rollout_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
)

func TestSteps(t *testing.T) {
	decideAll(t, []situation{
		{name: "AllAtOnce promotes a version that polls", arrange: func(scene) {}, does: "make v2 current"},
		{
			name:    "the routing is claimed just before a write",
			arrange: func(s scene) { s.Routing.Value.Manager = "" },
			does:    "claim the manager identity; make v2 current",
		},
		{name: "Progressive begins with its first step", arrange: func(s scene) { s.steps(10, 50) }, does: "ramp v2 to 10%"},
		{
			name:    "the controller dies during a step, which is timed from Temporal's timestamps",
			arrange: func(s scene) { s.steps(10, 50); s.v("v2").ramps(10, 53*time.Second) },
			holds:   held(HoldStep), says: "step 1 of 2", looksIn: 7 * time.Second,
		},
		{name: "a step ends", arrange: func(s scene) { s.steps(10, 50); s.v("v2").ramps(10, time.Minute) }, does: "ramp v2 to 50%"},
		{name: "the last step ends", arrange: func(s scene) { s.steps(10, 50); s.v("v2").ramps(50, time.Minute) }, does: "make v2 current"},
		{
			name:    "the steps are edited during a ramp, and one has the live share",
			arrange: func(s scene) { s.steps(5, 25, 50); s.v("v2").ramps(25, time.Second) },
			holds:   held(HoldStep), says: "step 2 of 3",
		},
		{
			name:    "the steps are edited during a ramp, and none has the live share",
			arrange: func(s scene) { s.steps(5, 40, 50); s.v("v2").ramps(25, time.Second) },
			does:    "ramp v2 to 40%",
		},
		{
			name:    "the first version has nobody to share with",
			arrange: func(s scene) { s.steps(10); s.Routing.Value.Current, s.Versions = "", s.Versions[1:] },
			does:    "make v2 current",
		},
		{
			name: "the first version ramps up from unversioned workers on every queue",
			arrange: func(s scene) {
				s.steps(10)
				s.Routing.Value.Current, s.Versions = "", s.Versions[1:]
				for _, q := range ordersQueues {
					reading := s.Queues[q]
					reading.Value.LastUnversionedPoll = ago(time.Minute)
					s.Queues[q] = reading
				}
			},
			does: "ramp v2 to 10%",
		},
	})
}

func TestTakingTrafficAway(t *testing.T) {
	decideAll(t, []situation{
		{
			name:    "the spec goes back to the current version in the middle of a ramp",
			arrange: func(s scene) { s.gated(); s.v("v2").ramps(25, time.Second); s.Target = "v1" },
			does:    "clear the ramp",
		},
		{
			name: "a third version arrives in the middle of a ramp",
			arrange: func(s scene) {
				s.gated()
				s.v("v2").ramps(25, time.Second)
				s.Target = s.add("v3", time.Minute).Build
			},
			does: `start the gate of v3 on "orders"; clear the ramp`, holds: held(HoldGate),
		},
		{
			name:    "somebody left a ramp to unversioned workers",
			arrange: func(s scene) { s.finished(); s.Routing.Value.Share = 10 },
			does:    "clear the ramp",
		},
		{
			name: "the strategy is Manual, and a ramp is left on some other version",
			arrange: func(s scene) {
				s.Spec.Strategy, s.Target = v1alpha1.StrategyManual, "v1"
				s.v("v2").ramps(25, time.Hour)
			},
			says: "25% of new workflows go to v2, which is not the target",
		},
		{
			name:    "a person takes the manager identity, and what is routed keeps its pods",
			arrange: func(s scene) { s.Routing.Value.Manager = "a-person"; s.add("v0", time.Hour).ramps(5, time.Hour) },
			holds:   held(HoldManager), says: `managed by "a-person", and this controller is "us". We would make v2 current`,
		},
		{
			name:    "a rebuilt cluster gives us a new identity",
			arrange: func(s scene) { s.finished(); s.Routing.Value.Manager = "us-before" },
			says:    "manager-identity unset --deployment-name shop/orders --namespace default",
		},
	})
}

// back has v2 replace v1 a while ago, and the spec go back to v1 with a gate and steps.
func back(s scene, since time.Duration) {
	s.v("v2").Registration.Value.Created = ago(since + time.Hour)
	s.v("v2").becameCurrent(since)
	s.Target = "v1"
	s.gated()
	s.steps(10)
}

func TestRollback(t *testing.T) {
	const runsItsGate = `start the gate of v1 on "orders"`
	decideAll(t, []situation{
		{name: "within the window it skips gate and steps", arrange: func(s scene) { back(s, 59*time.Minute) }, does: "make v1 current"},
		{name: "after the window it does not", arrange: func(s scene) { back(s, 61*time.Minute) }, does: runsItsGate, holds: held(HoldGate)},
		{
			name:    "the window runs from the successor, not from the latest version",
			arrange: func(s scene) { back(s, 2*time.Hour); s.add("v3", time.Hour).becameCurrent(time.Minute) },
			does:    runsItsGate, holds: held(HoldGate),
		},
		{
			name: "the window does not close while the pods start",
			arrange: func(s scene) {
				back(s, 61*time.Minute)
				s.v("v1").Record.Wait = Wait{Since: metav1.NewMicroTime(ago(2 * time.Minute)), Generation: 1}
			},
			does: "make v1 current",
		},
		{
			name:    "a version that only ramped is no rollback",
			arrange: func(s scene) { back(s, time.Minute); s.v("v1").Registration.Value.BecameCurrent = time.Time{} },
			does:    runsItsGate, holds: held(HoldGate),
		},
		{
			name: "a version that was rolled back from is no rollback, even after a third",
			arrange: func(s scene) {
				back(s, 5*time.Minute)
				s.v("v1").becameCurrent(4 * time.Minute)
				s.add("v3", 3*time.Minute).becameCurrent(2 * time.Minute)
				s.Target = "v2"
			},
			does: `start the gate of v2 on "orders"`, holds: held(HoldGate),
		},
		{
			name: "a server before 1.30 does not say when a version was current, and our record does",
			arrange: func(s scene) {
				back(s, time.Minute)
				v1 := s.v("v1")
				v1.Record.LastCurrent.Time, v1.Registration.Value.BecameCurrent = v1.Registration.Value.BecameCurrent, time.Time{}
			},
			does: "make v1 current",
		},
		{
			name:    "it waits for no queue that the newer version added, and names it",
			arrange: func(s scene) { back(s, time.Minute); s.v("v2").polls(now, refundsQueue) },
			does:    `make v1 current, which does not poll "refunds" (activity)`,
		},
		{
			name:    "the older version was scaled to zero, so pods come first",
			arrange: func(s scene) { back(s, time.Minute); s.v("v1").pods(0, 0) },
			does:    "scale Deployment orders-v1 to 1", holds: held(HoldPods),
		},
		{
			name: "its dead pollers are still listed as fresh",
			arrange: func(s scene) {
				back(s, time.Minute)
				s.v("v1").Record.DeadPollsUntil = metav1.NewMicroTime(ago(time.Second))
			},
			holds: held(HoldPollers), looksIn: 100 * time.Millisecond,
		},
		{
			name: "its dead pollers are older than its pods, and nobody looked in between",
			arrange: func(s scene) {
				back(s, time.Minute)
				s.v("v1").polls(ago(time.Minute), ordersQueues...).Groups[0].Pods[0].CreationTimestamp.Time = ago(10 * time.Second)
			},
			holds: held(HoldPollers),
		},
		{
			name:    "an autoscaled version is raised, and not waited for",
			arrange: func(s scene) { back(s, time.Minute); s.autoscaled(); s.v("v2").pods(40, 40) },
			does:    "scale Deployment orders-v1 to 40; make v1 current",
		},
	})
}

func TestWhatHoldsTrafficBack(t *testing.T) {
	elsewhere := func(s scene, q Queue) {
		reading := s.Queues[q]
		reading.Value.RoutedTo = "billing/refunds"
		s.Queues[q] = reading
	}
	decideAll(t, []situation{
		{
			name: "a dependency is unready, which holds the gate too",
			arrange: func(s scene) {
				s.gated()
				s.Dependencies = []Dependency{{Readiness: metav1.Condition{Status: "Unknown", Message: "The Job runs."}}}
			},
			holds: held(HoldDependency, HoldGate), says: "The Job runs.",
		},
		{name: "no pod is ready", arrange: func(s scene) { s.v("v2").pods(0, 1) }, holds: held(HoldPods), says: "no ready pods yet"},
		{
			name: "one queue's last poll is stale",
			arrange: func(s scene) {
				s.v("v2").polls(ago(86*time.Second), ordersQueues[0]).polls(ago(86*time.Second), ordersQueues[1])
			},
			holds: held(HoldPollers), says: `no worker of it polls "orders" (activity, workflow)`,
		},
		{
			name: "the pollers were not read in this pass",
			arrange: func(s scene) {
				s.Queues[ordersQueues[0]] = Found(s.Queues[ordersQueues[0]].Value, ago(time.Second))
			},
			holds: held(HoldUnknown),
		},
		{
			name:    "the current version's workers are dead, which the new one may be the fix for",
			arrange: func(s scene) { s.v("v1").polls(ago(time.Hour), ordersQueues...) },
			does:    "make v2 current",
		},
		{
			name: "a worker registers its queues seconds apart",
			arrange: func(s scene) {
				s.v("v1").polls(now, refundsQueue)
				s.v("v2").Registration.Value.Created = ago(29 * time.Second)
			},
			holds: held(HoldPollers), says: `does not poll "refunds" (activity) yet`, looksIn: time.Second,
		},
		{
			name:    "a queue is still missing after 30 s",
			arrange: func(s scene) { s.v("v1").polls(now, refundsQueue) },
			does:    `make v2 current, which does not poll "refunds" (activity)`,
		},
		{
			name:    "a release claims, for the first time, a queue of another deployment",
			arrange: func(s scene) { s.v("v2").polls(now, refundsQueue); elsewhere(s, refundsQueue) },
			holds:   held(HoldConflict), says: `"billing/refunds"`,
		},
		{
			name:    "a queue that we had is lost to another deployment, and no release takes it back unasked",
			arrange: func(s scene) { elsewhere(s, ordersQueues[0]) },
			holds:   held(HoldConflict), says: "TaskQueueLost",
		},
		{
			name:    "nor does the next step of a ramp",
			arrange: func(s scene) { s.steps(10); s.v("v2").ramps(10, time.Hour); elsewhere(s, ordersQueues[0]) },
			holds:   held(HoldConflict), says: "rollcall promote",
		},
		{
			name:    "nor a rollback",
			arrange: func(s scene) { back(s, time.Minute); elsewhere(s, ordersQueues[0]) },
			holds:   held(HoldConflict), says: "rollcall promote",
		},
		{
			name: "nor a full promotion from before the queue was known",
			arrange: func(s scene) {
				s.v("v2").polls(now, refundsQueue).Record.Steering.Promotion = &Promotion{Full: true}
				elsewhere(s, refundsQueue)
			},
			holds: held(HoldConflict),
		},
		{
			name: "one promotion lets all steps take it",
			arrange: func(s scene) {
				s.steps(10)
				s.v("v2").ramps(10, time.Hour).polls(now, refundsQueue).Record.TakesQueuesFrom = []string{"billing/refunds"}
				elsewhere(s, refundsQueue)
			},
			does: "make v2 current",
		},
		{
			name:    "a queue that we have just taken still shows its last owner",
			arrange: func(s scene) { s.v("v2").becameCurrent(time.Second); elsewhere(s, ordersQueues[0]) },
			looksIn: 4 * time.Second,
		},
		{
			name: "a target that serves Nexus is sized for all the work, at any step",
			arrange: func(s scene) {
				s.autoscaled()
				s.steps(5)
				s.v("v1").pods(40, 40)
				s.v("v2").polls(now, Queue{"orders", Nexus})
			},
			does: "scale Deployment orders-v2 to 40", holds: held(HoldCapacity), says: "all Nexus tasks",
		},
		{
			name:    "replicas is omitted, and the current version has 40 pods",
			arrange: func(s scene) { s.autoscaled(); s.steps(25); s.v("v1").pods(40, 40) },
			does:    "scale Deployment orders-v2 to 10", holds: held(HoldCapacity), says: "needs 10 ready pods",
		},
		{
			name:    "the target has been raised, and one pod is missing",
			arrange: func(s scene) { s.autoscaled(); s.steps(25); s.v("v1").pods(40, 40); s.v("v2").pods(9, 10) },
			holds:   held(HoldCapacity),
		},
		{
			name: "the autoscaler has lowered the target again, and is not fought",
			arrange: func(s scene) {
				s.autoscaled()
				s.steps(25)
				s.v("v1").pods(40, 40)
				s.v("v2").pods(3, 3).Record.SizedFor = 25
			},
			does: "ramp v2 to 25%",
		},
		{
			name: "one pod of eight is no place for all the traffic",
			arrange: func(s scene) {
				s.Spec.Groups[0].Spec.Replicas = new(int32(8))
				s.v("v1").pods(8, 8)
				s.v("v2").pods(1, 8)
			},
			holds: held(HoldCapacity), says: "needs 6 ready pods",
		},
	})
}

func TestGates(t *testing.T) {
	const starts = `start the gate of v2 on "orders"`
	recorded := func(s scene, status v1alpha1.WorkflowStatus) {
		s.gated()
		s.v("v2").Record.Gates = []GateRun{{Queue: "orders", RunID: "run", Status: status, Definition: "first", Error: "wrong total"}}
	}
	decideAll(t, []situation{
		{name: "it starts once the version polls", arrange: scene.gated, does: starts, holds: held(HoldGate)},
		{name: "it waits for pods", arrange: func(s scene) { s.gated(); s.v("v2").pods(0, 1) }, holds: held(HoldPods, HoldGate)},
		{
			name:    "it is watched closely while it runs",
			arrange: func(s scene) { s.gated(); s.v("v2").gate(v1alpha1.WorkflowRunning) },
			holds:   held(HoldGate), looksIn: 100 * time.Millisecond,
		},
		{name: "it passes", arrange: func(s scene) { s.gated(); s.v("v2").gate(v1alpha1.WorkflowCompleted) }, does: "make v2 current"},
		{
			name: "it must pass on every workflow queue",
			arrange: func(s scene) {
				s.gated()
				s.v("v2").gate(v1alpha1.WorkflowCompleted).polls(now, Queue{"refunds", Workflow}).Gates["refunds"] = NotFound[GateRun](now)
			},
			does: `start the gate of v2 on "refunds"`, holds: held(HoldGate),
		},
		{name: "it passed, and has left retention", arrange: func(s scene) { recorded(s, v1alpha1.WorkflowCompleted) }, does: "make v2 current"},
		{
			name:    "it failed, and has left retention",
			arrange: func(s scene) { recorded(s, v1alpha1.WorkflowFailed) },
			holds:   held(HoldGateFailed), says: `"test-shop/orders:v2-orders" of version v2 failed: wrong total`,
		},
		{
			name:    "it failed, and its input has changed since",
			arrange: func(s scene) { recorded(s, v1alpha1.WorkflowFailed); s.GateInput.Value.Definition = "second" },
			does:    starts, holds: held(HoldGate),
		},
		{
			name: "a build returns after we ended its gate",
			arrange: func(s scene) {
				s.gated()
				s.v("v2").Gates["orders"] = Found(GateRun{Status: v1alpha1.WorkflowTerminated, EndedByUs: true}, now)
			},
			does: starts, holds: held(HoldGate),
		},
		{
			name:    "it cannot be read, so it is not started again",
			arrange: func(s scene) { s.gated(); s.v("v2").Gates["orders"] = Failed[GateRun](outage) },
			holds:   held(HoldUnknown),
		},
		{
			name: "the new version has only activity queues",
			arrange: func(s scene) {
				s.gated()
				s.v("v2").Details.Value.Queues = ordersQueues[:1]
			},
			holds: held(HoldInvalid), says: "needs a workflow queue",
		},
		{
			name: "it runs only on the queues that it lists",
			arrange: func(s scene) {
				s.gated()
				s.Spec.GateQueues = []string{"orders"}
				s.v("v2").gate(v1alpha1.WorkflowCompleted).polls(now, Queue{"packing", Workflow})
			},
			does: "make v2 current",
		},
		{
			name: "and does not pass for one that the version does not poll",
			arrange: func(s scene) {
				recorded(s, v1alpha1.WorkflowCompleted)
				s.Spec.GateQueues = []string{"orders", "refnuds"}
			},
			holds: held(HoldInvalid), says: `gate.taskQueues has "refnuds"`,
		},
		{
			name: "a failure that the first release recorded stands",
			arrange: func(s scene) {
				recorded(s, v1alpha1.WorkflowFailed)
				s.GateInput.Value = GateInput{Definition: "keyed", FormerDefinition: "first"}
			},
			holds: held(HoldGateFailed),
		},
	})
}
