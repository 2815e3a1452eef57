package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
)

func polling(count int) predicate {
	return predicate{"all queues of the current version", func(s status) bool {
		return len(s.CurrentVersion.TaskQueues) == count
	}}
}

// fromPod adds an environment variable from a field of the pod. Later variables can refer to it as $(NAME).
func fromPod(name, field string) change {
	return func(s *spec) {
		c := &s.Template.Spec.Containers[0]
		c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{
			Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}},
		})
	}
}

func (f *fixture) replacePod(build string) {
	f.Helper()
	old := f.pods(build)[0]
	f.check(f.cluster.Client.Delete(f.ctx, &old))
	f.eventually("a new pod", func() bool {
		pods := f.pods(build)
		return len(pods) == 1 && pods[0].UID != old.UID && isReady(pods[0])
	})
}

func TestEachPodPollsAQueueOfItsOwn(t *testing.T) {
	t.Parallel()
	for name, own := range map[string][]change{
		"named after the pod": {fromPod("POD", "metadata.name")},
		"ignored by pattern": {fromPod("POD", "metadata.uid"), func(s *spec) {
			s.WorkerOptions.IgnoreTaskQueues = &[]string{"*.host-*"}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f, v1 := w.running(append(own, w.queues("orders", "host-$(POD)"))...)
			var queues []sdk.WorkerDeploymentTaskQueueInfo
			awaitQueues := func(count int) {
				w.eventually("the pod's queue", func() bool {
					options := sdk.WorkerDeploymentDescribeVersionOptions{BuildID: v1}
					queues = must(f.handle().DescribeVersion(w.ctx, options))(t).Info.TaskQueuesInfos
					return len(queues) == count
				})
			}
			awaitQueues(4)
			f.awaitReconciles(1)
			since := f.statusCount()
			f.replacePod(v1)
			awaitQueues(6)
			w.throughout(2*cluster.FastPollerFreshness, "no alarm", func() bool { return f.status().shows(ready, notDegraded) })

			// By default, Temporal rejects the promotion of a version that does not poll a task queue that is in use.
			for _, queue := range queues {
				options := sdk.StartWorkflowOptions{TaskQueue: queue.Name}
				must(w.direct.ExecuteWorkflow(w.ctx, options, "Order", order{AwaitApproval: true}))(t)
			}
			f.write(image("v2"), steps("1h", 25))
			f.await(ramping(25))
			w.expectCLI(0, "promote orders --full")
			f.await(ready, notDegraded)
			f.always(since, predicate{"no wait for a pod's queue", func(s status) bool {
				return !strings.Contains(s.message(), "host-")
			}})
			equal(t, "warnings", strings.Join(f.warnings(), " "), "")
		})
	}
}

func TestQueueChangesOwnerOnlyByPromoteAndTheOldOwnerReportsIt(t *testing.T) {
	w := newWorld(t)
	orders, _ := w.running()
	copied := w.apply("copied", w.queues("orders"))
	conflict, lost := notReady(v1alpha1.ReasonTaskQueueConflict), degraded(v1alpha1.ReasonTaskQueueLost)
	copied.await(conflict)
	since := copied.statusCount()
	w.expectCLI(0, "promote copied")
	copied.await(ready)
	w.contains(orders.await(lost).problem(v1alpha1.ReasonTaskQueueLost), copied.temporalName())
	copied.always(since, notDegraded)

	orders.write(image("v2"))
	orders.await(conflict, messageHas(copied.temporalName()))
	orders.stays(conflict)
	w.expectCLI(0, "promote orders")
	orders.await(ready, notDegraded)
	copied.await(lost)

	// The earlier promote does not allow a later version to take the queue again.
	copied.write(image("v2"))
	copied.await(conflict)
}

func TestCurrentVersionIsUnsetInMidRampWithNoUnversionedWorker(t *testing.T) {
	w := newWorld(t, flags("--manager-identity=a-person"))
	f, _ := w.running(steps("1h", 10))
	f.write(image("v2"))
	f.await(ramping(10), available)
	must(f.handle().SetCurrentVersion(w.ctx, sdk.WorkerDeploymentSetCurrentVersionOptions{
		IgnoreMissingTaskQueues: true,
	}))(t)
	f.await(noPollers, messageHas("90% of new workflows go to unversioned workers"))
}

func TestDrainingVersionsOwnBacklogIsNotStranded(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(w.queues("orders", "refunds"), env("ACTIVITY_SLOTS", "1"), env("HEARTBEAT_INTERVAL", "2s"))
	f.await(polling(2))
	f.pin(v1)
	f.release(image("v2"), w.queues("orders"))
	since := f.statusCount()
	for range 3 {
		must(w.direct.ExecuteWorkflow(w.ctx, sdk.StartWorkflowOptions{
			TaskQueue: w.queue("refunds"),
			VersioningOverride: &sdk.PinnedVersioningOverride{
				Version: worker.WorkerDeploymentVersion{DeploymentName: f.temporalName(), BuildID: v1},
			},
		}, "Order", order{PackingSeconds: 600}))(t)
	}
	w.throughout(2*cluster.FastPollerFreshness, "no alarm", func() bool { return f.status().shows(notDegraded) })
	f.always(since, notDegraded)

	f.start("refunds", order{})
	w.contains(f.await(degraded(v1alpha1.ReasonTaskQueueStranded)).problem(v1alpha1.ReasonTaskQueueStranded),
		w.queue("refunds")+`" (workflow)`)
}

func TestMistypedQueueIsHeldUnderAnalysis(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 25), analysed(v1alpha1.Analysis{}))
	f.write(image("v2"), w.queues("ordres"))
	held := notReady(v1alpha1.ReasonTaskQueueMismatch)
	w.contains(f.await(held).message(), w.queue("ordres"), w.queue("orders"))
	f.expectWhy("rollcall promote orders", "none of the queues")
	w.throughout(state.RegistrationTime+5*time.Second, "no ramp", func() bool { return f.rampingBuild() == "" })
	f.expectEvents(v1alpha1.ReasonTaskQueueMismatch, 1)
	w.expectCLI(0, "promote orders")
	f.await(ramping(25))
}

func TestNamesThatTemporalCannotSearchForAreRefused(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(w.queues("orders", `say "hello"`), steps("1h", 25), analysed(v1alpha1.Analysis{}))
	f.await(polling(2))
	invalid := stalled(v1alpha1.ReasonInvalidSpec)
	f.write(image("v2"))
	f.await(invalid, messageHas(`say \"hello\"`), messageHas("ignoreTaskQueues"))
	equal(t, "the ramping version", f.rampingBuild(), "")
	f.write(func(s *spec) { s.WorkerOptions.IgnoreTaskQueues = &[]string{"*.say *"} })
	f.await(ramping(25))
}

func TestWorkflowTypeWithANulIsRefused(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(steps("1h", 25))
	f.write(image("v2"), analysed(v1alpha1.Analysis{IgnoreWorkflowTypes: []string{"Or\x00der"}}))
	f.await(stalled(v1alpha1.ReasonInvalidSpec), messageHas("ignoreWorkflowTypes"))
}

func TestVersionThatServesNexusIsSizedForAllTasks(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(autoscaled, env("SERVE_NEXUS", "1"), steps("1h", 10))
	f.scale(v1, 3)
	f.await(podsOf(v1, 3))
	v2 := f.edit(image("v2"))
	f.await(ramping(10), podsOf(v2, 3), messageHas("all Nexus tasks"))
}
