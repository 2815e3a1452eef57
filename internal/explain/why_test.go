package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/state"
)

func TestMain(m *testing.M) { seeded.Main(m, 300) }

// workerOf returns the object with the status that the controller would write for a scene.
func workerOf(s Scene) explain.Worker {
	plan.Apply(s.Snapshot, Succeed(rollout.Decide(s.Snapshot).Actions))
	w := explain.Worker{
		WorkerDeployment: &v1alpha1.WorkerDeployment{Status: s.ReportStatus(v1alpha1.WorkerDeploymentStatus{})},
	}
	w.Namespace, w.Name, w.Generation = "shop", "orders", s.Spec.Generation
	w.Spec.WorkerOptions.TemporalNamespace, w.Spec.WorkerOptions.ConnectionRef.Name = "default", "temporal"
	if s.Spec.Deletion != nil {
		w.DeletionTimestamp = &metav1.Time{}
	}
	for _, v := range s.Versions {
		for _, pod := range v.ActivePods() {
			pod.Labels = s.Spec.Worker.Selector(v.Build, "")
			w.Pods = append(w.Pods, *pod)
		}
	}
	return w
}

func failWith(err *state.Error) func(Scene) {
	return func(s Scene) { s.Routing, s.FailingSince = state.Failed[state.Routing](err), Ago(time.Hour) }
}

var causes = map[string]struct {
	arrange     func(Scene)
	cause, next string
}{
	"a crashing pod": {
		func(s Scene) { s.V("v2").Pods(0, 1).CrashedBesideSidecar(Now) },
		"exits with code 1", "rollcall logs orders -n shop --version v2 --previous",
	},
	"no pollers": {
		func(s Scene) { s.V("v2").Polls(Ago(time.Hour), OrdersQueues...) },
		"no worker of it polls", "rollcall logs orders -n shop --version v2",
	},
	"the current version has none": {
		func(s Scene) {
			s.Spec.Strategy = v1alpha1.StrategyManual
			s.V("v1").Polls(Ago(time.Hour), OrdersQueues...)
		},
		"Version v1 has ready pods", "rollcall logs orders -n shop --version v1",
	},
	"a failed gate": {
		func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowFailed) },
		`The gate on "orders" of version v2 failed`,
		"temporal workflow show --namespace default --workflow-id 'test-shop/orders:v2-orders'; rollcall retry orders -n " +
			"shop",
	},
	"a pause": {
		func(s Scene) { s.V("v2").Record.Steering.Paused = true }, "is paused", "rollcall resume orders -n shop",
	},
	"an abort": {
		func(s Scene) { s.V("v2").Record.Steering.Aborted = true },
		"was aborted", "kubectl edit workerdeployment orders -n shop; rollcall retry orders -n shop",
	},
	"a step": {func(s Scene) { s.Steps(10) }, "step 1 of 1", "rollcall get orders -n shop --watch"},
	"another manager": {
		func(s Scene) { s.Routing.Value.Manager = "a-person" }, `managed by "a-person"`,
		"temporal worker deployment manager-identity unset --namespace default --deployment-name shop/orders",
	},
	"a dependency": {
		func(s Scene) {
			s.Dependencies = []state.Dependency{{
				Object:    &v1alpha1.HoldObject{APIVersion: "batch/v1", Kind: "Job", Name: "migrate"},
				Readiness: metav1.Condition{Status: metav1.ConditionFalse, Reason: "Failed", Message: "The Job failed."},
			}}
		},
		"The Job failed.", "kubectl describe job.batch migrate -n shop",
	},
	"a missing Connection": {
		failWith(&state.Error{Kind: state.ErrorNoConnection, Message: "It is missing"}),
		"It is missing", "kubectl get connections -n shop",
	},
	"an invalid Secret": {
		failWith(&state.Error{Kind: state.ErrorSecretInvalid, Message: "It is not PEM", Secret: "tls"}),
		"It is not PEM", "kubectl describe secret tls -n shop",
	},
	"an outage": {failWith(Outage), Outage.Message, "kubectl describe connection temporal -n shop"},
	"a deletion": {
		func(s Scene) { s.Unrouted(v1alpha1.DeletionDrain).Pinned.Value.Any = true }, "v1 is kept by open pinned workflows",
		"kubectl patch workerdeployment orders -n shop --type merge --patch " + state.ForceDeletionPatch,
	},
	"a problem beside the traffic": {
		func(s Scene) { s.CertificateExpiry = Now.Add(time.Hour) }, "certificate", "",
	},
}

func commandsOf(e explain.Explanation) string {
	var lines []string
	for _, command := range e.Next {
		lines = append(lines, strings.Join(command, " "))
	}
	return strings.Join(lines, "; ")
}

func TestWhyNamesEachCauseOnceAndTheNextCommand(t *testing.T) {
	for name, c := range causes {
		s := NewScene()
		c.arrange(s)
		e := explain.Why(workerOf(s), nil, Now)
		if !strings.Contains(e.Cause, c.cause) || strings.Count(fmt.Sprint(e), c.cause) != 1 || commandsOf(e) != c.next {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func TestWhyDoesNotDependOnTheWordsOfAMessage(t *testing.T) {
	for name, c := range causes {
		s := NewScene()
		c.arrange(s)
		w := workerOf(s)
		for i := range w.Status.Conditions {
			w.Status.Conditions[i].Message = "Reworded."
		}
		for i := range w.Status.Holds {
			w.Status.Holds[i].Message = "Reworded too."
		}
		if got := commandsOf(explain.Why(w, nil, Now)); got != c.next {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestWhyShowsEveryHoldAndProblemExactlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := workerOf(AnyScene(t))
		e := explain.Why(w, nil, Now)
		for _, hold := range w.Status.Holds {
			// The cause gives a failed connection in the words of its condition.
			n := strings.Count(fmt.Sprint(e), hold.Message)
			if n > 1 || n == 0 && w.Is(v1alpha1.ConditionConnectionHealthy) {
				t.Fatalf("%q is shown %d times in %+v", hold.Message, n, e)
			}
		}
		for _, problem := range w.Status.Problems {
			if n := strings.Count(fmt.Sprint(e), problem.Message); n != 1 {
				t.Fatalf("%q is shown %d times in %+v", problem.Message, n, e)
			}
		}
		if len(e.Next) == 0 && !w.Is(v1alpha1.ConditionReady) {
			t.Fatalf("there is no next command in %+v", e)
		}
	})
}

func TestWhyFollowsADependencyOnAnotherWorker(t *testing.T) {
	s := NewScene()
	s.Dependencies = []state.Dependency{{
		Object:    &v1alpha1.HoldObject{APIVersion: "temporal.io/v1alpha1", Kind: "WorkerDeployment", Name: "billing"},
		Readiness: metav1.Condition{Status: metav1.ConditionFalse, Reason: "Paused", Message: "It says: It is paused."},
	}}
	w := workerOf(s)
	e := explain.Why(w, &explain.Explanation{Cause: "It is paused.", Next: []explain.Command{{"resume"}}}, Now)
	if w.AwaitedWorker() != "billing" || strings.Count(fmt.Sprint(e), "It is paused.") != 1 || commandsOf(e) != "resume" {
		t.Errorf("it waits for %q, and says %+v", w.AwaitedWorker(), e)
	}
}
