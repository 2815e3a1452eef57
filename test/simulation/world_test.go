package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	enumspb "go.temporal.io/api/enums/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/pkg/dependency"
	"github.com/rollcall/rollcall/test/model"
)

const (
	namespace, name, neighbour = "shop", "orders", "neighbour"
	deploymentName             = namespace + "/" + name
	ourIdentity                = "rollcall/shop/0b7e5c1a-1111-4222-8333-123456789abc"
	freshness                  = 85 * time.Second
)

// world is all that one seed makes.
type world struct {
	kubernetes
	random   *rand.Rand
	ctx      context.Context
	began    time.Time
	temporal *model.Temporal

	spec v1alpha1.WorkerDeploymentSpec
	// specified is the build that it describes.
	specified string
	// images counts the releases so far, and pods the pods.
	images, pods int
	// workers are by pod. One that is cut off stays here, dead.
	workers         map[string]*model.Worker
	heartbeats      bool
	dependencyReady bool

	controller reconcile.Reconciler
	pool       *temporal.Pool
	shareFrom  int
	nextLook   time.Duration
	// faults is the chance that a call fails in some way. A dead controller's calls all do.
	faults                             float64
	dead, temporalDown, kubernetesDown bool

	ledger
	transcript []string
	failed     bool
}

func newWorld(seed uint64) *world {
	w := &world{
		kubernetes: kubernetes{live: store{}, cached: store{}},
		random:     rand.New(rand.NewPCG(seed, 0)), ctx: log.IntoContext(context.Background(), logr.Discard()), began: time.Now(),
		temporal: &model.Temporal{Timings: model.DefaultTimings}, workers: map[string]*model.Worker{}, dependencyReady: true,
		ledger: ledger{wasCurrent: map[string]bool{}, shortcuts: map[string]int{}},
	}
	w.heartbeats = w.chance(0.7)
	w.spec = v1alpha1.WorkerDeploymentSpec{
		Template:      &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "orders:v0"}}}},
		WorkerOptions: v1alpha1.WorkerOptions{ConnectionRef: v1alpha1.ConnectionReference{Name: name}, TemporalNamespace: "default"},
		Rollout:       v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce},
		Sunset:        v1alpha1.Sunset{ScaledownDelay: pick[v1alpha1.Duration](w, "0s", "1m"), DeleteDelay: pick[v1alpha1.Duration](w, "0s", "10m")},
		Replicas:      pick(w, nil, new(int32(1)), new(int32(2))),
		DependsOn:     []v1alpha1.DependencyReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "database"}},
	}
	for _, each := range []string{name, neighbour} {
		spec := w.spec
		spec.WorkerOptions.ConnectionRef.Name = each
		w.put(&v1alpha1.Connection{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: each}, Spec: v1alpha1.ConnectionSpec{HostPort: each + ":7233"}})
		w.put(&controller.Stored{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: each, Generation: 1}, Spec: encode(spec)})
	}
	w.apply()
	w.restart()
	return w
}

func encode(spec v1alpha1.WorkerDeploymentSpec) []byte {
	data, _ := json.Marshal(spec) // It holds only plain data.
	return data
}

func (w *world) chance(p float64) bool { return p > 0 && w.random.Float64() < p }

func pick[T any](w *world, among ...T) (one T) {
	if len(among) > 0 {
		one = among[w.random.IntN(len(among))]
	}
	return one
}

func (w *world) note(format string, args ...any) {
	w.transcript = append(w.transcript, fmt.Sprintf("%8.1fs  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

// object is nil once it is gone.
func (w *world) object() *controller.Stored {
	object, _ := w.live[id{reflect.TypeFor[*controller.Stored](), name}].(*controller.Stored)
	return object
}

func (w *world) edit(change func(*controller.Stored)) {
	if w.object() != nil {
		object := clone(w.object())
		change(object)
		w.put(object)
	}
}

func (w *world) apply() {
	w.specified = string(workload.ComputeBuildID([]workload.Group{{Spec: appsv1.DeploymentSpec{Template: *w.spec.Template}}}))
	w.edit(func(object *controller.Stored) { object.Spec, object.Generation = encode(w.spec), object.Generation+1 })
}

func (w *world) routing() model.Routing {
	routing, _ := w.temporal.Look("default", deploymentName)
	return routing
}

func version(build string) model.Version {
	return model.Version{Namespace: "default", Deployment: deploymentName, Build: build}
}

// restart starts a controller that remembers nothing. Its caches are full when it begins.
func (w *world) restart() {
	w.dead = false
	w.catchUp(len(w.news))
	w.shareFrom = pick(w, 1, 1, controller.DefaultShareFrom)
	w.pool = temporal.NewPool(func(e temporal.Endpoint) (temporal.Conn, error) { return line{w, e.HostPort}, nil }, temporal.DefaultBudget, prometheus.NewRegistry())
	w.controller = controller.Loop{
		Cached: access{world: w}, Live: access{world: w, isLive: true}, Dependencies: dependencies{w}, ShareFrom: w.shareFrom,
		Pool:     w.pool,
		Settings: rollout.Settings{Identity: ourIdentity, FormerIdentities: incumbent.FormerIdentities(ourIdentity), VersionLimit: 75, PollerFreshness: freshness},
	}.Reconciler()
}

func (w *world) pass() {
	w.beforePass()
	result, err := w.controller.Reconcile(w.ctx, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
	w.nextLook = result.RequeueAfter
	w.afterPass(err)
	if w.dead {
		w.restart()
	}
}

func (w *world) kubernetesFault() error {
	if w.dead || w.kubernetesDown || w.chance(w.faults/2) {
		w.troubled = true
		return errUnreachable
	}
	return nil
}

// afterWrite may kill the controller, and reports whether the reply is lost.
func (w *world) afterWrite() bool {
	w.writes++
	lost := w.chance(w.faults)
	if w.dead = w.chance(w.faults); w.dead {
		w.note("  the controller dies")
	} else if lost {
		w.note("  the reply is lost")
	}
	w.troubled = w.troubled || lost || w.dead
	return lost || w.dead
}

// line is the controller's connection to Temporal.
type line struct {
	*world
	address string
}

var errDown = status.Error(codes.Unavailable, "connection refused")

func (line) Close() error { return nil }

func (l line) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) (err error) {
	time.Sleep(time.Millisecond)
	verb := path.Base(method)
	writes := !strings.HasPrefix(verb, "Describe") && !strings.HasPrefix(verb, "List") && !strings.HasPrefix(verb, "Count") && !strings.HasPrefix(verb, "Get")
	switch {
	case strings.HasPrefix(l.address, neighbour):
		return errDown
	case l.dead, l.temporalDown:
		err = errDown
	case l.chance(l.faults):
		err = pick(l.world, errDown, model.ErrThrottled, status.Error(codes.Internal, "oops"))
	}
	if err != nil {
		l.troubled, l.blind = true, l.blind || verb == "DescribeWorkerDeployment"
		return err
	}
	if writes && l.chance(l.faults) {
		l.interfere()
	}
	before := l.routing()
	if err = l.temporal.Invoke(ctx, method, request, reply); verb == "DescribeWorkerDeployment" {
		l.blind, l.described = false, true
	}
	if writes && err == nil {
		if l.checkTemporalWrite(request, before); l.afterWrite() {
			return errDown
		}
	}
	return err
}

type dependencies struct{ *world }

func (dependencies) Forget(client.ObjectKey) {}

func (d dependencies) Check(_ context.Context, _ client.ObjectKey, refs ...dependency.Reference) []dependency.Readiness {
	readiness := dependency.Readiness{Reference: refs[0], Status: metav1.ConditionTrue, Reason: "Ready"}
	if !d.dependencyReady {
		readiness.Status, readiness.Reason, readiness.Message = metav1.ConditionFalse, "Down", "The database is down."
	}
	return []dependency.Readiness{readiness}
}

// flawOf is how a release is broken, which its build ID tells.
func flawOf(build string) string { return append(strings.Split(build, "-"), "")[1] }

// runPods is one turn of the Deployment controller and the kubelet, and of the workers at the gate.
func (w *world) runPods() {
	pods := all[*corev1.Pod](w.live)
	for _, deployment := range all[*appsv1.Deployment](w.live) {
		if deployment.Labels[workload.LabelName] != name {
			continue
		}
		build, ready, count := deployment.Labels[workload.LabelBuildID], int32(0), int32(0)
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			if pod.Labels[workload.LabelBuildID] != build || count == *deployment.Spec.Replicas {
				return false
			}
			if count++; w.start(pod, build) {
				ready++
			}
			return true
		})
		for ; count < *deployment.Spec.Replicas; count++ {
			w.pods++
			pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Status: corev1.PodStatus{Phase: corev1.PodPending}}
			pod.Namespace, pod.Name = namespace, fmt.Sprint(deployment.Name, "-", w.pods)
			w.put(pod)
		}
		if deployment.Status.AvailableReplicas != ready {
			deployment = clone(deployment)
			deployment.Status.AvailableReplicas = ready
			w.put(deployment)
		}
	}
	for _, pod := range pods {
		w.kill(pod)
	}
	for _, gate := range w.temporal.Workflows("default") {
		if gate.Running() && strings.HasPrefix(gate.ID, "test-") && time.Since(w.temporal.LastPoll(gate.Version)) < time.Minute {
			if gate.Status = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED; flawOf(gate.Build) == "gatefails" {
				gate.Status = enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
			}
		}
	}
}

// start reports whether the pod is ready. The worker of one that stays unready polls all the same.
func (w *world) start(pod *corev1.Pod, build string) bool {
	flaw := flawOf(build)
	if pod.Status.Phase == corev1.PodPending {
		pod = clone(pod)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}}
		if flaw != "unready" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		}
		if w.put(pod); flaw != "silent" {
			w.workers[pod.Name] = w.temporal.StartWorker(version(build), name, "1@"+pod.Name, w.heartbeats)
		}
	}
	return flaw != "unready"
}

func (w *world) kill(pod *corev1.Pod) {
	if worker := w.workers[pod.Name]; worker != nil {
		worker.Kill()
	}
	w.remove(pod)
}
