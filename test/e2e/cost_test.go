package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	sdk "go.temporal.io/sdk/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
)

// writes counts the entries of this world's controller in the API server's audit log.
func (w *world) writes() int {
	return strings.Count(string(must(os.ReadFile(local.AuditLog))(w)),
		`"username":"system:serviceaccount:`+w.namespace+`:rollcall"`)
}

func TestSettledObjectWith21DeprecatedVersionsCostsAlmostNothing(t *testing.T) {
	w := newWorld(t, longRunning.option, alone, productionTimings)
	f, _ := w.running(sunset("0s", "24h"))
	for i := 2; i <= 22; i++ {
		f.release(image(fmt.Sprintf("v%d", i)))
	}
	f.await(predicate{"all 21 to be stopped", func(s status) bool {
		stopped := 0
		for _, v := range s.DeprecatedVersions {
			if v.EligibleForDeletion && v.Status == v1alpha1.VersionDrained {
				stopped++
			}
		}
		return stopped == 21
	}})
	// After a rollout, the controller checks once more for task queues that the new version registered late. That
	// check is part of the rollout, so wait for it before counting.
	created := f.deployment(f.status().TargetVersion.BuildID).CreationTimestamp
	w.eventually("the rollout's last check for task queues", func() bool {
		return time.Since(created.Time) > 40*time.Second
	})

	writes, events, log := w.writes(), len(f.events()), w.controllerLog()
	if writes == 0 {
		t.Fatal("the audit log does not show the controller")
	}
	calls, queries := w.counting(), w.counting("ListWorkflowExecutions", "CountWorkflowExecutions")
	reads := w.promises.readCount(f.temporalName())
	w.throughout(time.Minute, "no write", func() bool { return len(f.events()) == events })
	reads = w.promises.readCount(f.temporalName()) - reads

	equal(t, "writes in a minute", w.writes()-writes, 0)
	equal(t, "log in a minute", strings.TrimPrefix(w.controllerLog(), log), "")
	t.Logf("%d calls to Temporal in a minute, in %d reconciles with %d visibility queries",
		calls.Load(), reads, queries.Load())
	// A minute has one or two health checks. Each lists the stuck workflows and the heartbeats.
	if calls.Load() > 12+4 || reads < 3 || int(queries.Load()) > reads+2 {
		t.Error("want at most 16 calls, a reconcile every 20 s, and at most one query for each reconcile or health check")
	}
}

func TestSettledObjectsShareTheirReadsAndDeadWorkersAreStillFound(t *testing.T) {
	w := newWorld(t, alone)
	var fixtures []*fixture
	for i := range 5 {
		fixtures = append(fixtures, w.apply(fmt.Sprint("worker", i), env("HEARTBEAT_INTERVAL", "2s"), sunset("0s", "1h")))
	}
	f := fixtures[0]
	v1 := f.await(ready).TargetVersion.BuildID
	v2 := f.release(image("v2"))
	f.await(podsOf(v1, 0), predicate{"v1 to have no pods left", func(s status) bool {
		return s.version(v1).EligibleForDeletion
	}})
	direct := w.counting("DescribeWorkerDeployment", "DescribeWorkerDeploymentVersion", "DescribeTaskQueue")
	lists := w.counting("ListWorkers")
	quietSince := time.Now()
	w.eventually("twice the pollers' freshness without a direct read", func() bool {
		if direct.Swap(0) > 0 {
			quietSince = time.Now()
			lists.Store(0)
		}
		return time.Since(quietSince) > 2*cluster.FastPollerFreshness
	})
	if lists.Load() == 0 {
		t.Error("the controller did not call ListWorkers")
	}

	// None of the following changes causes a watch event in Kubernetes.
	pinned := f.pin(v1)
	equal(t, "a workflow that is pinned to a stopped version finishes on", f.approve(pinned), v1)
	f.setManager("a-person")
	must(f.handle().SetRampingVersion(w.ctx, sdk.WorkerDeploymentSetRampingVersionOptions{BuildID: v1, Percentage: 5}))(t)
	f.await(stalled(v1alpha1.ReasonManagedElsewhere), versionIs(v2, v1alpha1.VersionCurrent))
	disconnectWorkers(w.temporal)
	for _, each := range fixtures[1:] {
		each.await(noPollers)
	}
}

func TestTwoInstallationsSplitTheNamespaces(t *testing.T) {
	w := newWorld(t, alone, scoped, flags("--leader-elect"))
	f, other := w.apply("orders"), w.newNamespace()
	config := must(local.ControllerAccount(w.ctx, other, fmt.Sprintf(`rbac.restrictWatchNamespaces=[%q]`, other)))(t)
	second := must(local.StartController(cluster.Controller{
		Namespace: other, Config: config, Args: []string{"--leader-elect", "--watch-namespaces=" + other},
	}))(t)
	defer second.Stop(0)
	defer w.stopPods(other)
	theirs := &fixture{w, client.ObjectKey{Namespace: other, Name: "mail"}}
	object := w.manifest("mail")
	object.Namespace = other
	w.create(&v1alpha1.Connection{
		ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "temporal"},
		Spec:       v1alpha1.ConnectionSpec{HostPort: local.Temporal},
	})
	w.create(object)
	if a, b := f.await(ready).ManagerIdentity, theirs.await(ready).ManagerIdentity; a == b {
		t.Errorf("both have the identity %s", a)
	}
	second.Stop(0)
	theirs.write(image("v2"))
	f.release(image("v2"))
	equal(t, "the generation seen while its own controller is down", theirs.status().ObservedGeneration, 1)
	if log := string(must(os.ReadFile(second.Log))(t)); strings.Contains(log, `"level":"error"`) {
		t.Errorf("with rights in one namespace only, the controller logged:\n%s", log)
	}
}
