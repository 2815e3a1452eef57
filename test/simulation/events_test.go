package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	api "go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/model"
)

// events returns the events that the simulation picks from. Each event appears as often as its weight says.
func events() (weighted []func(*world)) {
	for _, event := range []struct {
		weight int
		happen func(*world)
	}{
		{8, (*world).release}, {3, (*world).revert}, {3, (*world).changeStrategy},
		{8, (*world).steer}, {1, (*world).breakSpec},
		{16, (*world).wait}, {5, (*world).traffic}, {3, (*world).pin}, {2, (*world).finishWorkflows},
		{3, (*world).disruptPods}, {2, (*world).disruptDeployment}, {2, (*world).interfere},
		{1, (*world).takeQueue}, {2, (*world).toggleDependency},
		{2, (*world).changeConnection}, {2, (*world).changeTemplate}, {2, (*world).restore},
		{3, (*world).toggleOutage}, {1, (*world).crash}, {1, (*world).maybeDelete},
		{4, (*world).move}, {1, (*world).wake}, {3, (*world).changeAutoscaling}, {3, (*world).sendTasks},
	} {
		weighted = append(weighted, slices.Repeat([]func(*world){event.happen}, event.weight)...)
	}
	return weighted
}

func (w *world) release() {
	w.setImage(fmt.Sprint("v", len(w.queuesOf),
		pick(w, "", "", "", "", "", "-silent", "-unready", "-gatefails", "-stepgatefails", "-ordersfail",
			"-replaybreaks")))
}

func (w *world) revert() {
	if build := pick(w, w.builds()...); build != "" {
		w.setImage(tagOf(build))
	}
}

func (w *world) changeStrategy() {
	r := v1alpha1.Rollout{Strategy: pick(w,
		v1alpha1.StrategyProgressive, v1alpha1.StrategyProgressive, v1alpha1.StrategyProgressive,
		v1alpha1.StrategyAllAtOnce, v1alpha1.StrategyManual,
	)}
	if r.Strategy == v1alpha1.StrategyProgressive {
		r.Steps = []v1alpha1.Step{{RampPercentage: 10, PauseDuration: "1m"}, {RampPercentage: 50, PauseDuration: "1m"}}
		for i := range r.Steps {
			if r.Steps[i].Gate = pick(w, nil, &v1alpha1.Gate{WorkflowType: "LoadTest"}); r.Steps[i].Gate != nil {
				w.note("the %d%% step gets a gate", r.Steps[i].RampPercentage)
			}
			r.Steps[i].Approval = pick(w, nil, nil, nil, nil, &v1alpha1.Approval{},
				&v1alpha1.Approval{Groups: []string{approvers}})
			if r.Steps[i].Approval != nil {
				w.note("the %d%% step needs the approval of %q", r.Steps[i].RampPercentage, r.Steps[i].Approval.Groups)
			}
		}
	}
	after := analysisAfterPromotion(pick(w, v1alpha1.FailureRollBack, v1alpha1.FailureRollBack, v1alpha1.FailureReport))
	switch r.Strategy {
	case v1alpha1.StrategyProgressive:
		r.Analysis = pick(w, nil, nil, &v1alpha1.Analysis{}, after)
	case v1alpha1.StrategyAllAtOnce:
		r.Analysis = pick(w, nil, after)
	default:
	}
	r.Gate = pick(w, nil, &v1alpha1.Gate{WorkflowType: "SmokeTest"})
	w.note("strategy %s, gate %t, analysis %t, after the promotion %t",
		r.Strategy, r.Gate != nil, r.Analysis != nil, r.Analysis == after)
	w.spec.Rollout = r
	w.apply()
}

// breakSpec makes the spec invalid until the next change of the spec.
func (w *world) breakSpec() {
	w.note("the spec gets a quantity that cannot be decoded")
	w.invalid = true
	w.edit(func(object *kube.WorkerDeployment) {
		object.Spec = bytes.Replace(object.Spec, []byte(`"resources":{}`),
			[]byte(`"resources":{"limits":{"cpu":"1e-2000000000"}}`), 1)
		object.Generation++
	})
}

func (w *world) target() string {
	if w.object() == nil || w.object().Status.TargetVersion == nil {
		return ""
	}
	return w.object().Status.TargetVersion.BuildID
}

func (w *world) steer() {
	verbs := slices.DeleteFunc(slices.Clone(steering.Verbs), func(verb steering.Verb) bool { return verb.AnyVersion })
	request := steering.Request{Verb: pick(w, verbs...).Name}
	if request.Verb == v1alpha1.VerbPromote && w.chance(0.5) {
		request = w.approval()
	}
	request.Full = request.Verb == v1alpha1.VerbPromote && w.chance(0.2)
	if request.Verb == v1alpha1.VerbRollback && w.chance(0.5) {
		request.To = state.BuildID(pick(w, w.builds()...))
	}
	w.ask(request)
}

func (w *world) ask(request steering.Request) {
	request.Build, request.At = state.BuildID(w.target()), fmt.Sprintf("%06d", w.version)
	if request.Build != "" {
		w.note("%s %s", request.Verb, request.Value())
		w.requests = append(w.requests, request)
		w.annotate(request)
	}
}

func (w *world) wait() {
	length := pick(w, time.Second, 20*time.Second, 61*time.Second, 61*time.Second, 200*time.Second, 11*time.Minute)
	w.note("%s pass", length)
	time.Sleep(length)
}

// traffic runs a hundred short workflows if an analysis may count them, and splits them between the versions as the
// routing says.
func (w *world) traffic() {
	routing := w.routing()
	if routing.Ramping == "" && !w.analysesAfterPromotion() {
		return
	}
	w.note("traffic")
	for i := range 100 {
		build := routing.Current
		if float32(i) < routing.Share {
			build = routing.Ramping
		}
		workflow := w.temporal.Start(w.versionOf(build), fmt.Sprint("order-", i), name)
		if workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED; defectOf(build) == "ordersfail" {
			workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
		}
	}
}

// pin starts a workflow that is pinned to a random version, as an override does. Sometimes the workflow is
// paused.
func (w *world) pin() {
	if build := pick(w, w.builds()...); build != "" {
		workflow := w.temporal.Start(w.versionOf(build), fmt.Sprint("pinned-", w.version, "-", len(w.pinned)), name)
		if w.pinned = append(w.pinned, workflow); w.chance(0.2) {
			workflow.Status = enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED
		}
		w.note("a workflow is pinned to %s, and is %s", build, workflow.Status)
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

func (w *world) disruptPods() {
	build, dies := pick(w, w.builds()...), w.chance(0.5)
	w.note("the pods of %s die: %t, or else are cut off", build, dies)
	for _, pod := range all[*corev1.Pod](w.live) {
		if pod.Labels[workload.LabelBuildID] == build && dies {
			w.kill(pod)
		} else if pod.Labels[workload.LabelBuildID] == build {
			w.disconnect(pod)
		}
	}
}

func (w *world) disruptDeployment() {
	deployment := pick(w, all[*appsv1.Deployment](w.live)...)
	if replicas := pick[int32](w, -1, 0, 3); deployment != nil && replicas < 0 {
		w.note("somebody deletes %s", deployment.Name)
		w.noteDeletion(deployment)
		w.remove(deployment)
	} else if deployment != nil {
		w.note("somebody scales %s to %d", deployment.Name, replicas)
		deployment = clone(deployment)
		deployment.Spec.Replicas = &replicas
		w.put(deployment)
	}
}

func (w *world) setManager(identity string) {
	// The call fails only if the worker deployment does not exist yet.
	_, _ = w.temporal.SetWorkerDeploymentManager(w.ctx, &api.SetWorkerDeploymentManagerRequest{
		Namespace: "default", DeploymentName: w.deploymentName(),
		NewManagerIdentity: &api.SetWorkerDeploymentManagerRequest_ManagerIdentity{ManagerIdentity: identity},
	})
}

// interfere changes the routing or the manager, as a person with the Temporal CLI would. Temporal may reject
// the change.
func (w *world) interfere() {
	w.sawFault = true
	build, as := pick(w, w.builds()...), w.routing().Manager
	switch what := pick(w, "a-person", "", "", incumbent.Name, "ramps", "promotes"); what {
	case "ramps":
		w.note("a person ramps %s", build)
		_, _ = w.temporal.SetWorkerDeploymentRampingVersion(w.ctx, &api.SetWorkerDeploymentRampingVersionRequest{
			Namespace: "default", DeploymentName: w.deploymentName(), Identity: as, BuildId: build, Percentage: 30,
		})
	case "promotes":
		w.note("a person promotes %s", build)
		_, _ = w.temporal.SetWorkerDeploymentCurrentVersion(w.ctx, &api.SetWorkerDeploymentCurrentVersionRequest{
			Namespace: "default", DeploymentName: w.deploymentName(), Identity: as, BuildId: build,
		})
		w.becameCurrent(build)
	default:
		w.note("a person sets the manager to %q", what)
		w.setManager(what)
	}
}

var billing = model.Version{Namespace: "default", Deployment: "billing/refunds", Build: "v1"}

func (w *world) takeQueue() {
	w.note("another worker deployment takes the queue refunds")
	w.temporal.StartWorker(billing, "refunds", "billing", false).Kill()
	// The call cannot fail, because the version has just registered.
	_, _ = w.temporal.SetWorkerDeploymentCurrentVersion(w.ctx, &api.SetWorkerDeploymentCurrentVersionRequest{
		Namespace: billing.Namespace, DeploymentName: billing.Deployment, BuildId: billing.Build,
	})
	time.Sleep(time.Millisecond)
}

// changeConnection points the spec at a random Connection, or gives a Connection a new address.
func (w *world) changeConnection() {
	connection := clone(pick(w, all[*v1alpha1.Connection](w.live)...))
	if w.chance(0.5) {
		w.note("the spec uses the Connection %s", connection.Name)
		w.spec.WorkerOptions.ConnectionRef.Name = connection.Name
		w.apply()
		return
	}
	w.note("the Connection %s gets a new address", connection.Name)
	connection.Spec.HostPort = "a" + connection.Spec.HostPort
	w.put(connection)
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

// deletable reports whether the object exists, has a finalizer, and is not being deleted yet.
func (w *world) deletable() bool {
	return w.object() != nil && w.object().DeletionTimestamp == nil && len(w.object().Finalizers) > 0
}

func (w *world) delete() {
	w.edit(func(object *kube.WorkerDeployment) {
		object.DeletionTimestamp, object.Generation = new(metav1.Now()), object.Generation+1
	})
}

// maybeDelete sometimes deletes the object. It does nothing until all orphaned Deployments are adopted, because
// a deletion would leave those behind.
func (w *world) maybeDelete() {
	hasOrphans := func(s store) bool {
		return slices.ContainsFunc(all[*appsv1.Deployment](s), func(d *appsv1.Deployment) bool {
			return len(d.OwnerReferences) == 0
		})
	}
	if w.chance(0.25) && w.deletable() && !hasOrphans(w.live) && !hasOrphans(w.cached) {
		w.note("the object is deleted")
		w.delete()
	}
}
