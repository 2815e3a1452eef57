package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
)

// telling measures how soon the status reports a fault. Each of the first three figures is the slowest of three
// tries, and each try starts from a settled object.
func telling(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	var image, gate, dependency time.Duration
	for round := range 3 {
		name := nameOf(round)
		settings, object := &corev1.ConfigMap{ObjectMeta: named(name)}, manifest(name, "v1")
		object.Spec.DependsOn = []v1alpha1.DependencyReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name}}
		r.create(settings.DeepCopy())
		r.settle(object)

		check(r.Client.Delete(r.ctx, settings))
		dependency = max(dependency, r.untilMessage(name, "does not exist"))
		r.create(settings)

		check(r.patchSpec(manifest(name, "v2-unpullable")))
		image = max(image, r.untilMessage(name, "cannot pull"))

		object = manifest(name, "v3-gatefails")
		object.Spec.Rollout.Gate = &v1alpha1.Gate{WorkflowType: "SmokeTest"}
		check(r.patchSpec(object))
		r.untilMessage(name, "the wrong total")
		reported := time.Now()
		gateID := r.seen(name).Status.TargetVersion.TestWorkflows[0].WorkflowID
		request := &workflowservice.DescribeWorkflowExecutionRequest{
			Namespace: "default", Execution: &commonpb.WorkflowExecution{WorkflowId: gateID},
		}
		run := must(r.sdk().WorkflowService().DescribeWorkflowExecution(r.ctx, request))
		gate = max(gate, reported.Sub(run.GetWorkflowExecutionInfo().GetCloseTime().AsTime()))
	}
	b.figure("From a change of a dependency until status says so", "", dependency.Seconds(), 2, "s")
	b.figure("From applying an image that cannot be pulled", "", image.Seconds(), 5, "s")
	b.figure("From the failure of a gate", "", gate.Seconds(), 5, "s")
	b.figure("20 stuck workflows are reported within", "never", r.untilStuckReported(20).Seconds(), 150, "s")
}

// untilStuckReported starts workflows that panic, on an idle object. With the objects before it, there are enough for
// the shared lists.
func (r *testbed) untilStuckReported(workflows int) time.Duration {
	const name = "panicking"
	r.settle(manifest(name, "v1-orderspanic"))
	r.sleep(state.RegistrationTime) // Until then, a new version is read more often.
	began := time.Now()
	for range workflows {
		must(r.sdk().ExecuteWorkflow(r.ctx, sdk.StartWorkflowOptions{TaskQueue: name}, "Order", struct{}{}))
	}
	r.until(name+" to report stuck workflows", 100*time.Millisecond, func() bool {
		return slices.ContainsFunc(r.seen(name).Status.Problems, func(p v1alpha1.Problem) bool {
			return p.Reason == v1alpha1.ReasonWorkflowsStuck
		})
	})
	return time.Since(began)
}

// settle creates an object, and then waits until Temporal no longer delays reads, as it does just after a
// promotion.
func (r *testbed) settle(object *v1alpha1.WorkerDeployment) {
	r.release(object)
	r.sleep(5 * time.Second)
}

func (r *testbed) untilMessage(name, words string) time.Duration {
	return r.until(fmt.Sprintf("%s to say %q", name, words), 5*time.Millisecond, func() bool {
		return strings.Contains(meta.FindStatusCondition(r.seen(name).Status.Conditions, "Ready").Message, words)
	})
}
