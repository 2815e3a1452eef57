package main

import (
	"fmt"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	api "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/intercept"
	"github.com/rollcall/rollcall/test/model"
)

const versionsEach = 10

// scaleResult holds the measurements for one number of objects.
type scaleResult struct {
	// rollout and rolloutAtStart are medians. restart is the time until every object has been read. All three are
	// in seconds.
	rollout, rolloutAtStart, restart float64
	// memory is the peak in MiB. cpu, calls and writes are for one idle minute.
	memory, cpu, calls, writes float64
	throttled                  int64
}

// scale uses the real API server, and the model of Temporal with the default rate limits. This program acts as
// the Deployment controller and the kubelet.
func scale(b *bench) {
	alone, hundred := b.measureFleet(1, 1), b.measureFleet(100, 1)
	b.info("A rollout, alone", alone.rollout, "s")
	b.info("100 objects of 10 versions: peak memory", hundred.memory, "MiB")
	b.info("The same: processor time for each idle minute", hundred.cpu, "s")
	b.info("The same: from a restart until all are read", hundred.restart, "s")
	for _, namespaces := range []int{10, 1} {
		got := b.measureFleet(1000, namespaces)
		b.figure(fmt.Sprintf("1,000 objects of 10 versions, Temporal namespaces %d: peak memory", namespaces),
			"", got.memory, min(300, 10*hundred.memory), "MiB")
		b.figure("The same: a rollout", "", got.rollout, 2*alone.rollout, "s")
		b.figure("The same: a rollout just after a restart", "", got.rolloutAtStart, 2*alone.rollout, "s")
		b.figure("The same: processor time for each idle minute", "", got.cpu, 10*hundred.cpu, "s")
		b.figure("The same: from a restart until all are read", "", got.restart, 10*hundred.restart, "s")
		b.figure("The same: Temporal calls for each object and idle minute", "", got.calls/1000, 0.5, "")
		b.figure("The same: Kubernetes writes in an idle minute", "", got.writes, 0, "")
		b.figure("The same: calls that Temporal throttled", "", float64(got.throttled), 0, "")
	}
}

type modelTestbed struct {
	*testbed
	temporal   *model.Temporal
	namespaces int
}

func (b *bench) measureFleet(size, namespaces int) (got scaleResult) {
	m := &modelTestbed{temporal: &model.Temporal{Timings: model.DefaultTimings}, namespaces: namespaces}
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(grpc.UnaryInterceptor(m.temporal.Intercept))
	api.RegisterWorkflowServiceServer(server, m.temporal)
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is stopped.
	defer server.Stop()
	m.testbed = b.newTestbed(cluster.Options{NoPods: true, Temporal: listener.Addr().String()})
	defer m.stop()

	// The adoption of the seeded objects is not measured, so it runs with a very high limit on Temporal calls.
	each(size, m.seed)
	m.start("--temporal-budget=10000")
	m.untilAll(size, "RolloutComplete")
	m.controller.Stop(10 * time.Second)

	var read sync.Map
	var unread atomic.Int64
	unread.Store(int64(size))
	m.proxy.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if request, ok := call.Request.(*api.DescribeWorkerDeploymentRequest); ok {
			if _, before := read.LoadOrStore(request.DeploymentName, true); !before {
				unread.Add(-1)
			}
		}
		return forward()
	})
	m.temporal.Limited.Store(true)
	began := time.Now()
	m.start()
	m.until("the first read", 10*time.Millisecond, func() bool { return unread.Load() < int64(size) })
	var reading sync.WaitGroup
	reading.Go(func() {
		m.until("all to be read", 50*time.Millisecond, func() bool { return unread.Load() == 0 })
		got.restart = time.Since(began).Seconds()
	})
	got.rolloutAtStart = m.rollOut(0, "a", 3)
	if reading.Wait(); size > 1 {
		m.sleep(20 * time.Second)
		// The first object is not idle: three minutes after its rollouts, their versions drain and are stopped.
		first := regexp.MustCompile(`"name":"` + nameOf(0) + `[-."]`)
		idleWrites := func() float64 { return m.writes() - m.writesTo(first) }
		cpu, calls, writes := m.scrape()["process_cpu_seconds_total"], m.calls.Load(), idleWrites()
		m.sleep(time.Minute)
		got.cpu = m.scrape()["process_cpu_seconds_total"] - cpu
		got.calls = float64(m.calls.Load() - calls)
		got.writes = idleWrites() - writes
	}
	got.rollout, got.memory, got.throttled = m.rollOut(size-1, "b", 5), m.peakMemory(), m.temporal.Throttled.Load()
	return got
}

func (m *modelTestbed) object(i int, tag string) *v1alpha1.WorkerDeployment {
	object := manifest(nameOf(i), tag)
	object.Spec.WorkerOptions.TemporalNamespace = fmt.Sprint("namespace-", i%m.namespaces)
	object.Spec.Sunset.ScaledownDelay = "0s"
	return object
}

func versionOf(spec state.Spec) model.Version {
	return model.Version{
		Namespace: spec.Worker.TemporalNamespace, Deployment: spec.Worker.TemporalName(),
		Build: string(workload.ComputeBuildID(spec.Groups)),
	}
}

// seed creates an object with one current version, and nine versions that are drained and scaled to zero.
func (m *modelTestbed) seed(i int) error {
	owner := m.object(i, fmt.Sprint("v", versionsEach))
	owner.Finalizers = []string{state.Finalizer}
	if err := m.Client.Create(m.ctx, owner); err != nil {
		return err
	}
	for n := 1; n <= versionsEach; n++ {
		spec := state.ParseSpec(m.object(i, fmt.Sprint("v", n)))
		spec.Worker.UID = owner.UID
		deployment := spec.Worker.Render(workload.ComputeBuildID(spec.Groups), spec.Groups[0],
			v1alpha1.ConnectionSpec{HostPort: m.proxy.Address})
		version := versionOf(spec)
		if n < versionsEach {
			deployment.Spec.Replicas = new(int32(0))
			m.temporal.AddDrained(version, owner.Name)
		}
		if err := m.Client.Create(m.ctx, deployment); err != nil {
			return err
		}
		if n == versionsEach {
			m.runPod(deployment, version)
			return m.temporal.Invoke(m.ctx, "SetWorkerDeploymentCurrentVersion", &api.SetWorkerDeploymentCurrentVersionRequest{
				Namespace: version.Namespace, DeploymentName: version.Deployment, BuildId: version.Build,
			}, &api.SetWorkerDeploymentCurrentVersionResponse{})
		}
	}
	return nil
}

func (m *modelTestbed) runPod(deployment *appsv1.Deployment, version model.Version) {
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Namespace, pod.Name = namespace, deployment.Name+"-pod"
	m.create(pod)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning,
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		},
		ContainerStatuses: []corev1.ContainerStatus{
			{Name: "worker", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		},
	}
	check(m.Client.Status().Update(m.ctx, pod))
	const ready = `{"status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`
	check(m.Client.Status().Patch(m.ctx, deployment, client.RawPatch(types.MergePatchType, []byte(ready))))
	m.temporal.StartWorker(version, deployment.Labels[workload.LabelName], pod.Name, true)
}

// rollOut returns the median time from a change of one object's image to Ready, with pods that take a
// second to start.
func (m *modelTestbed) rollOut(i int, series string, rounds int) float64 {
	var times []time.Duration
	for round := range rounds {
		object, began := m.object(i, fmt.Sprint(series, round)), time.Now()
		spec, deployment := state.ParseSpec(object), &appsv1.Deployment{}
		check(m.patchSpec(object))
		key := client.ObjectKey{
			Namespace: namespace, Name: spec.Worker.DeploymentName(workload.ComputeBuildID(spec.Groups), ""),
		}
		m.until("the Deployment", 20*time.Millisecond, func() bool { return m.Client.Get(m.ctx, key, deployment) == nil })
		m.sleep(time.Second)
		m.runPod(deployment, versionOf(spec))
		m.release(object)
		times = append(times, time.Since(began))
	}
	return median(times)
}
