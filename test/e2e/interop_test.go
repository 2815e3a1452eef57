//go:build interop

package e2e

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/dev/node"
)

// The tests in the files interop_*_test.go run the main scenarios against programs that "make test" does not need.

var findPeers = sync.OnceValues(func() (cluster.Peers, error) {
	return cluster.FindPeers(context.Background(), os.Stderr)
})

// peers builds the programs before t starts to run in parallel, so that the compiler does not slow other tests.
func peers(t *testing.T) cluster.Peers { return must(findPeers())(t) }

// runScenarios runs each scenario in parallel, in a world of its own.
func runScenarios(t *testing.T, scenarios map[string]func(*world), options ...option) {
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) { scenarios[name](newWorld(t, options...)) })
	}
}

// onRelease starts a Temporal server that ends with the test.
func onRelease(t *testing.T, release cluster.TemporalRelease, store cluster.VisibilityStore) option {
	server := must(local.StartTemporalRelease(t.Context(), peers(t).TemporalServers[release], store))(t)
	t.Cleanup(func() { server.Process.Stop(0) })
	return on(func() (string, error) { return server.Address, nil })
}

// onTypeScript runs every worker on the TypeScript SDK.
func onTypeScript(t *testing.T) option {
	command := peers(t).TypeScriptWorker
	typeScript := func(s *spec) {
		s.Template.Spec.Containers[0].Command = command
		metav1.SetMetaDataAnnotation(&s.Template.ObjectMeta, node.AnnotationRunCommand, "true")
	}
	return func(s *setup) { s.defaults = []change{typeScript} }
}

func TestInteropTypeScriptWorker(t *testing.T) {
	typeScript := onTypeScript(t)
	t.Parallel()
	runScenarios(t, map[string]func(*world){
		"rollout": gatedRollout, "dead pollers": deadPollers, "no version": (*world).expectUnversionedPodsToBeNamed,
		"failing workflows": failingWorkflows, "failing first task": failingFirstTask,
		"failing activity": failingActivity, "broken replay": brokenReplay, "activity-only worker": failingActivityWorker,
		"slow workflows": slowWorkflows, "move": moveStuckWorkflows,
	}, typeScript)
}

func TestInteropOlderTemporal(t *testing.T) {
	peers(t)
	t.Parallel()
	for release, own := range map[cluster.TemporalRelease]map[string]func(*world){
		cluster.Temporal129: {"missing features": missingFeaturesOf129},
		cluster.Temporal130: {"missing features": noMissingFeatures, "activity-only worker": failingActivityWorker},
	} {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			maps.Copy(own, map[string]func(*world){
				"rollout": gatedRollout, "rollback": rollback, "dead pollers": deadPollers,
				"failing workflows": failingWorkflows, "failing first task": failingFirstTask,
				"failing activity": failingActivity, "broken replay": brokenReplay, "slow workflows": slowWorkflows,
				"move": moveStuckWorkflows,
			})
			runScenarios(t, own, onRelease(t, release, cluster.SQLite))
		})
	}
}

func missingFeaturesOf129(w *world) {
	f, _ := w.running(analysedStep)
	w.awaitMissingFeatures("ReportedProblems WorkerHeartbeats")
	w.contains(w.kubectl("", "get", "connection/temporal", "-o", "jsonpath={.status.serverVersion}"), "1.29.1")
	doctor, _ := w.rollcall("", "doctor", "-o", "json") // The exit code depends on the other tests' Connections.
	w.contains(doctor, "does not report stuck workflows", "keeps no worker heartbeats")
	f.write(image("v2"))
	f.await(ramping(50))
	f.traffic(order{AwaitApproval: true})
	f.await(signalSays("workflows", "does not report stuck workflows"), signalSays("activityTasks", "heartbeats"))
}

func noMissingFeatures(w *world) {
	f, _ := w.running()
	w.restartController() // The first check of a Connection then knows the Temporal namespace.
	f.stays(ready)
	var connection v1alpha1.Connection
	w.check(local.Client.Get(w.ctx, w.key("temporal"), &connection))
	w.contains(connection.Status.ServerVersion, "1.30.")
	equal(w, "missing features", len(connection.Status.MissingFeatures), 0)
}
