package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/dev/process"
	"github.com/rollcall/rollcall/test/intercept"
)

const namespace, home = "default", "rollcall-system"

// rig is a cluster, a controller with its default settings, and a proxy that counts its calls to Temporal.
type rig struct {
	*bench
	*cluster.Cluster
	proxy      *intercept.Temporal
	account    cluster.Controller
	controller *process.Process
	metrics    string
	calls      atomic.Int64

	// objects has the newest of each WorkerDeployment, by name.
	objects sync.Map
	cancel  context.CancelFunc
	// sdk is a client that bypasses the proxy.
	sdk func() sdk.Client
}

// newRig leaves Temporal its default timings, but for that of drainage, unless options say otherwise.
func (b *bench) newRig(options cluster.Options) *rig {
	if options.TemporalSettings == nil {
		options.TemporalSettings = []string{`matching.wv.VersionDrainageStatusRefreshInterval="2s"`}
	}
	r := &rig{bench: b, Cluster: must(cluster.Start(b.ctx, b.programs, options))}
	r.proxy = must(intercept.NewTemporal(r.Temporal, nil))
	r.proxy.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.FromController {
			r.calls.Add(1)
		}
		return forward()
	})
	r.metrics = "127.0.0.1:" + must(cluster.FreePort())
	r.account = cluster.Controller{Namespace: home, Config: must(r.ControllerAccount(b.ctx, home)), Args: []string{"--poller-freshness=85s", "--metrics-bind-address=" + r.metrics}}
	r.create(&v1alpha1.Connection{ObjectMeta: named("temporal"), Spec: v1alpha1.ConnectionSpec{HostPort: r.proxy.Address}})
	var watching context.Context
	watching, r.cancel = context.WithCancel(b.ctx)
	r.sdk = sync.OnceValue(func() sdk.Client {
		direct := must(sdk.Dial(sdk.Options{HostPort: r.Temporal, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))}))
		context.AfterFunc(watching, direct.Close)
		return direct
	})
	go wait.UntilWithContext(watching, r.watch, 100*time.Millisecond)
	return r
}

func (r *rig) watch(ctx context.Context) {
	changes, err := r.Client.Watch(ctx, &v1alpha1.WorkerDeploymentList{}, client.InNamespace(namespace))
	if err != nil {
		return // It is tried again.
	}
	for change := range changes.ResultChan() {
		if object, ok := change.Object.(*v1alpha1.WorkerDeployment); ok && change.Type == "DELETED" {
			r.objects.Delete(object.Name)
		} else if ok {
			r.objects.Store(object.Name, object)
		}
	}
}

func (r *rig) stop() {
	r.cancel()
	r.Stop()
	r.proxy.Close()
}

// start replaces the controller, giving the last no chance to finish anything.
func (r *rig) start(args ...string) {
	if r.controller != nil {
		r.controller.Stop(0)
	}
	account := r.account
	account.Args = slices.Concat(account.Args, args)
	r.controller = must(r.StartController(account))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func (r *rig) create(object client.Object) { check(r.Client.Create(r.ctx, object)) }

func nameOf(i int) string { return fmt.Sprint("worker-", i) }

// manifest is one pod that polls a queue of the object's name, rolled out at once.
func manifest(name, tag string, env ...corev1.EnvVar) *v1alpha1.WorkerDeployment {
	return &v1alpha1.WorkerDeployment{ObjectMeta: named(name), Spec: v1alpha1.WorkerDeploymentSpec{
		Replicas: new(int32(1)), Rollout: v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce},
		WorkerOptions: v1alpha1.WorkerOptions{ConnectionRef: v1alpha1.ConnectionReference{Name: "temporal"}, TemporalNamespace: "default"},
		Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "worker", Image: "example.test/orders:" + tag, Env: append(env, corev1.EnvVar{Name: "TASK_QUEUES", Value: name})},
		}}},
	}}
}

func (r *rig) createWorkers(n int) {
	each(n, func(i int) error { return r.Client.Create(r.ctx, manifest(nameOf(i), "v1")) })
}

// release creates an object or replaces its spec, and returns once that is Ready.
func (r *rig) release(object *v1alpha1.WorkerDeployment) {
	if err := r.respecify(object); apierrors.IsNotFound(err) {
		r.create(object)
	} else {
		check(err)
	}
	r.until(object.Name+" to be Ready", 5*time.Millisecond, func() bool {
		seen := r.seen(object.Name)
		return seen.Generation == object.Generation && shows(seen, "RolloutComplete")
	})
}

// seen is empty until the watch has told of the object.
func (r *rig) seen(name string) *v1alpha1.WorkerDeployment {
	if object, found := r.objects.Load(name); found {
		return object.(*v1alpha1.WorkerDeployment)
	}
	return &v1alpha1.WorkerDeployment{}
}

func (r *rig) respecify(object *v1alpha1.WorkerDeployment) error {
	return r.Client.Patch(r.ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": %s}`, must(json.Marshal(object.Spec)))))
}

// shows reports whether Ready has a reason, for the present generation.
func shows(object *v1alpha1.WorkerDeployment, reason string) bool {
	ready := meta.FindStatusCondition(object.Status.Conditions, "Ready")
	return ready != nil && ready.ObservedGeneration == object.Generation && ready.Reason == reason
}

// untilAll waits until Ready has a reason in so many objects.
func (r *rig) untilAll(n int, reason string) time.Duration {
	return r.until(fmt.Sprint(n, " times ", reason), 100*time.Millisecond, func() bool {
		count := 0
		for _, seen := range r.objects.Range {
			if shows(seen.(*v1alpha1.WorkerDeployment), reason) {
				count++
			}
		}
		return count == n
	})
}

// writes counts the controller's in the API server's audit log, which leaves Leases out.
func (r *rig) writes() float64 { return r.writesTo(regexp.MustCompile("")) }

func (r *rig) writesTo(named *regexp.Regexp) (count float64) {
	for line := range bytes.Lines(must(os.ReadFile(r.AuditLog))) {
		if bytes.Contains(line, []byte(`"username":"system:serviceaccount:`+home+`:rollcall"`)) && named.Match(line) {
			count++
		}
	}
	return count
}

// peakMemory is the most that the controller's process has had resident, in MiB. It needs Linux.
func (r *rig) peakMemory() float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.controller.PID())))), "VmHWM:")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// scrape returns each of the controller's series; none while it does not answer.
func (r *rig) scrape() map[string]float64 {
	response, err := http.Get("http://" + r.metrics + "/metrics")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	series := map[string]float64{}
	for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
		if at := strings.LastIndex(line, " "); line[0] != '#' {
			series[line[:at]] = must(strconv.ParseFloat(strings.TrimSpace(line[at:]), 64))
		}
	}
	return series
}

// refuse makes Temporal unavailable to the controller, or to the workers.
func (r *rig) refuse(controller bool) (heal func()) {
	return r.proxy.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.FromController == controller {
			return nil, status.Error(codes.Unavailable, "the network is down")
		}
		return forward()
	})
}
