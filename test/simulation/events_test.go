package simulation

import (
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	api "go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// events are what may happen next, each as often as its weight says.
var events = []struct {
	weight int
	happen func(*world)
}{
	{8, (*world).release}, {2, (*world).revert}, {3, (*world).changeStrategy}, {7, (*world).steer},
	{16, (*world).wait}, {5, (*world).traffic}, {3, (*world).pin}, {2, (*world).finishWorkflows},
	{3, (*world).harmPod}, {2, (*world).harmDeployment}, {2, (*world).interfere}, {2, (*world).toggleDependency},
	{3, (*world).toggleOutage}, {1, (*world).crash}, {1, (*world).lookAtNeighbour}, {1, (*world).maybeDelete},
}

func (w *world) happen() {
	var lots []func(*world)
	for _, event := range events {
		for range event.weight {
			lots = append(lots, event.happen)
		}
	}
	pick(w, lots...)(w)
}

func (w *world) setImage(tag string) {
	w.note("release %s", tag)
	w.spec.Template.Spec.Containers[0].Image = "orders:" + tag
	w.apply()
}

func (w *world) release() {
	w.images++
	w.setImage(fmt.Sprint("v", w.images, pick(w, "", "", "", "", "", "-silent", "-unready", "-gatefails", "-ordersfail")))
}

func (w *world) builds() []string {
	_, builds := w.temporal.Look("default", deploymentName)
	return builds
}

func (w *world) revert() {
	if build := pick(w, w.builds()...); build != "" {
		w.setImage(build[:strings.LastIndex(build, "-")])
	}
}

func (w *world) changeStrategy() {
	r := v1alpha1.Rollout{Strategy: pick(w, v1alpha1.StrategyProgressive, v1alpha1.StrategyProgressive, v1alpha1.StrategyProgressive, v1alpha1.StrategyAllAtOnce, v1alpha1.StrategyManual)}
	if r.Strategy == v1alpha1.StrategyProgressive {
		r.Steps = []v1alpha1.Step{{RampPercentage: 10, PauseDuration: "1m"}, {RampPercentage: 50, PauseDuration: "1m"}}
		r.Analysis = pick(w, nil, &v1alpha1.Analysis{})
	}
	r.Gate = pick(w, nil, &v1alpha1.Gate{WorkflowType: "SmokeTest"})
	w.note("strategy %s, gate %t, analysis %t", r.Strategy, r.Gate != nil, r.Analysis != nil)
	w.spec.Rollout = r
	w.apply()
}

func (w *world) target() string {
	if w.object() == nil || w.object().Status.TargetVersion == nil {
		return ""
	}
	return w.object().Status.TargetVersion.BuildID
}

func (w *world) steer() {
	request := rollout.Request{Verb: pick(w, rollout.Verbs...)}
	request.Full = request.Verb == v1alpha1.VerbPromote && w.chance(0.2)
	if request.Verb == v1alpha1.VerbRollback && w.chance(0.5) {
		request.To = rollout.BuildID(pick(w, w.builds()...))
	}
	w.ask(request)
}

func (w *world) ask(request rollout.Request) {
	if request.Build, request.At = rollout.BuildID(w.target()), fmt.Sprintf("%06d", w.version); request.Build != "" {
		w.note("%s %s", request.Verb, request.Value())
		w.requests = append(w.requests, request)
		w.edit(func(object *controller.Stored) {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, request.Verb.Annotation(), request.Value())
		})
	}
}

func (w *world) wait() {
	length := pick(w, time.Second, 20*time.Second, 61*time.Second, 61*time.Second, 200*time.Second, 11*time.Minute)
	w.note("%s pass", length)
	time.Sleep(length)
}

// traffic runs a hundred short workflows, where the routing sends them.
func (w *world) traffic() {
	routing := w.routing()
	if routing.Ramping == "" {
		return
	}
	w.note("traffic")
	for i := range 100 {
		build := routing.Current
		if float32(i) < routing.Share {
			build = routing.Ramping
		}
		workflow := w.temporal.Start(version(build), fmt.Sprint("order-", i), name)
		if workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED; flawOf(build) == "ordersfail" {
			workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
		}
	}
}

// pin opens a workflow on any version, as an override does.
func (w *world) pin() {
	if build := pick(w, w.builds()...); build != "" {
		w.note("a workflow is pinned to %s", build)
		w.pinned = append(w.pinned, w.temporal.Start(version(build), fmt.Sprint("pinned-", w.version), name))
		time.Sleep(time.Millisecond)
	}
}

func (w *world) finishWorkflows() {
	w.note("the pinned workflows finish")
	for _, workflow := range w.pinned {
		workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	}
	w.pinned = nil
}

func (w *world) harmPod() {
	build := pick(w, w.builds()...)
	dies := w.chance(0.5)
	w.note("the pods of %s die: %t, or else are cut off", build, dies)
	for _, pod := range all[*corev1.Pod](w.live) {
		if pod.Labels[workload.LabelBuildID] == build && dies {
			w.kill(pod)
		} else if worker := w.workers[pod.Name]; worker != nil && worker.Build == build {
			worker.Kill()
		}
	}
}

func (w *world) harmDeployment() {
	deployment := pick(w, all[*appsv1.Deployment](w.live)...)
	if replicas := pick[int32](w, -1, 0, 3); deployment != nil && replicas < 0 {
		w.note("somebody deletes %s", deployment.Name)
		w.remove(deployment)
	} else if deployment != nil {
		w.note("somebody scales %s to %d", deployment.Name, replicas)
		deployment = clone(deployment)
		deployment.Spec.Replicas = &replicas
		w.put(deployment)
	}
}

func (w *world) setManager(identity string) {
	// It fails only if there is no deployment yet.
	_, _ = w.temporal.SetWorkerDeploymentManager(w.ctx, &api.SetWorkerDeploymentManagerRequest{
		Namespace: "default", DeploymentName: deploymentName, NewManagerIdentity: &api.SetWorkerDeploymentManagerRequest_ManagerIdentity{ManagerIdentity: identity},
	})
}

// interfere is a person with the Temporal CLI, who may be refused like anybody.
func (w *world) interfere() {
	w.troubled = true
	build, as := pick(w, w.builds()...), w.routing().Manager
	switch what := pick(w, "a-person", "", "", incumbent.Name, "ramps", "promotes"); what {
	case "ramps":
		w.note("a person ramps %s", build)
		_, _ = w.temporal.SetWorkerDeploymentRampingVersion(w.ctx, &api.SetWorkerDeploymentRampingVersionRequest{
			Namespace: "default", DeploymentName: deploymentName, Identity: as, BuildId: build, Percentage: 30,
		})
	case "promotes":
		w.note("a person promotes %s", build)
		_, _ = w.temporal.SetWorkerDeploymentCurrentVersion(w.ctx, &api.SetWorkerDeploymentCurrentVersionRequest{
			Namespace: "default", DeploymentName: deploymentName, Identity: as, BuildId: build,
		})
		w.wasCurrent[build] = true
	default:
		w.note("a person sets the manager to %q", what)
		w.setManager(what)
	}
}

func (w *world) toggleDependency() {
	w.dependencyReady = !w.dependencyReady || w.chance(0.3)
	w.note("the dependency is ready: %t", w.dependencyReady)
}

func (w *world) toggleOutage() {
	w.temporalDown, w.kubernetesDown = w.chance(0.25), w.chance(0.15)
	w.faults = pick(w, 0, 0.03, 0.15)
	w.note("Temporal is down: %t, Kubernetes is down: %t, faults: %g", w.temporalDown, w.kubernetesDown, w.faults)
}

func (w *world) crash() {
	w.note("the controller restarts")
	w.restart()
}

func (w *world) lookAtNeighbour() {
	// Its failures are its own, and it is not this pass that the promises are about.
	_, _ = w.controller.Reconcile(w.ctx, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: neighbour}})
	if w.dead {
		w.restart()
	}
}

func (w *world) maybeDelete() {
	if w.chance(0.25) && w.object() != nil && w.object().DeletionTimestamp == nil && len(w.object().Finalizers) > 0 {
		w.note("the object is deleted")
		w.edit(func(object *controller.Stored) {
			object.DeletionTimestamp, object.Generation = new(metav1.Now()), object.Generation+1
		})
	}
}
