package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/autoscaling"
)

var arrivalSeed = flag.Uint64("seed", 2000, "the seed of the arrivals in the autoscaling benchmark")

// trial is one arm under one load.
type trial struct {
	load  autoscaling.Load
	arm   autoscaling.Arm
	tasks []autoscaling.Task
	// pods has the number of pods in each second.
	pods []int
	autoscaling.Result
}

func (t *trial) name() string { return t.load.Name + "-" + t.arm.Name }

const scalerTemplate = `---
{apiVersion: temporal.io/v1alpha1, kind: WorkerResourceTemplate, metadata: {name: %[1]s, namespace: default},
spec: {workerDeploymentRef: {name: %[1]s}, template: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler,
spec: {scaleTargetRef: {}, maxReplicas: %[2]d, metrics: [{type: External, external: {
metric: {name: %[3]s, selector: {matchLabels: {}}}, target: {type: AverageValue, averageValue: "%[4]g"}}}]}}}}`

// compareAutoscalers runs every arm under every load at the same time, and draws docs/autoscaling.svg.
func compareAutoscalers(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	check(r.StartAutoscaler(r.ctx, r.externalMetric, 15*time.Second))
	r.start()
	var trials []*trial
	for _, load := range autoscaling.Loads {
		for _, arm := range autoscaling.Arms {
			trials = append(trials, &trial{load: load, arm: arm, tasks: load.Tasks(*arrivalSeed)})
			r.createTrial(trials[len(trials)-1])
		}
	}
	r.until("a first heartbeat from every worker", time.Second, func() bool {
		return !slices.ContainsFunc(trials, func(t *trial) bool { return len(r.usedSlots(r.ctx, t.name())) == 0 })
	})

	var running sync.WaitGroup
	began := time.Now()
	for _, t := range trials {
		running.Go(func() { r.sendTasks(t, began) })
	}
	for second := range int(autoscaling.Length.Seconds()) {
		r.sleep(time.Until(began.Add(time.Duration(second) * time.Second)))
		r.countPods(trials)
	}
	running.Wait()
	for _, t := range trials {
		r.readResults(t)
	}
	b.reportTrials(trials)
	check(os.WriteFile(filepath.Join(b.programs.Root, "docs", "autoscaling.svg"), plotTrials(trials), 0o644))
}

func (r *testbed) createTrial(t *trial) {
	object := manifest(t.name(), "v1",
		corev1.EnvVar{Name: "ACTIVITY_SLOTS", Value: fmt.Sprint(autoscaling.SlotsPerPod)},
		corev1.EnvVar{Name: "START_DELAY", Value: autoscaling.StartDelay.String()},
		corev1.EnvVar{Name: "STOP_TIMEOUT", Value: (autoscaling.GracePeriod - 2*time.Second).String()})
	// The workers call Temporal directly, because the proxy would cost a core.
	object.Spec.Replicas, object.Spec.WorkerOptions.ConnectionRef.Name = nil, t.name()
	r.create(&v1alpha1.Connection{ObjectMeta: named(t.name()), Spec: v1alpha1.ConnectionSpec{HostPort: r.Temporal}})
	if t.arm == autoscaling.Rollcall {
		object.Spec.Autoscaling = &v1alpha1.Autoscaling{MaxReplicas: autoscaling.MaxReplicas}
	} else {
		must(r.Kubectl(r.ctx, fmt.Sprintf(scalerTemplate, t.name(), autoscaling.MaxReplicas, t.arm.Metric, t.arm.Target),
			"apply", "-f", "-"))
	}
	r.create(object)
}

// externalMetric does the work of KEDA's Temporal scaler, and of Prometheus with an adapter.
func (r *testbed) externalMetric(ctx context.Context, metric string, selector labels.Set) (sum float64, err error) {
	name := strings.TrimPrefix(selector[string(v1alpha1.MetricLabelDeploymentName)], namespace+"_")
	if metric == autoscaling.UsedSlots {
		for _, used := range r.usedSlots(ctx, name) {
			sum += float64(used)
		}
		return sum, nil
	}
	reply, err := r.sdk().WorkflowService().DescribeWorkerDeploymentVersion(ctx,
		&workflowservice.DescribeWorkerDeploymentVersionRequest{
			Namespace: "default", ReportTaskQueueStats: true,
			DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{
				DeploymentName: namespace + "/" + name, BuildId: selector[string(v1alpha1.MetricLabelBuildID)],
			},
		})
	for _, queue := range reply.GetVersionTaskQueues() {
		sum += float64(queue.GetStats().GetApproximateBacklogCount())
	}
	return sum, err
}

// usedSlots returns the used activity slots in the last heartbeat of each running worker.
func (r *testbed) usedSlots(ctx context.Context, name string) (used []int32) {
	// After an error there is no value, as after a failed scrape.
	reply, _ := r.sdk().WorkflowService().ListWorkers(ctx, &workflowservice.ListWorkersRequest{
		Namespace: "default", Query: fmt.Sprintf("DeploymentName = '%s/%s' AND WorkerStatus = 'Running'", namespace, name),
	})
	for _, worker := range reply.GetWorkersInfo() { //nolint:staticcheck // Only this field has the slots.
		used = append(used, worker.GetWorkerHeartbeat().GetActivityTaskSlotsInfo().GetCurrentUsedSlots())
	}
	return used
}

func (r *testbed) sendTasks(t *trial, began time.Time) {
	var starts sync.WaitGroup
	for i, task := range t.tasks {
		r.sleep(time.Until(began.Add(task.At)))
		starts.Go(func() {
			options := sdk.StartWorkflowOptions{ID: fmt.Sprint(t.name(), "-", i), TaskQueue: t.name()}
			must(r.sdk().ExecuteWorkflow(r.ctx, options, "Order", map[string]int{"packingSeconds": task.Seconds}))
		})
	}
	starts.Wait()
}

func (r *testbed) countPods(trials []*trial) {
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	check(r.Client.List(r.ctx, pods, client.InNamespace(namespace)))
	counts := map[string]int{}
	for _, pod := range pods.Items {
		counts[pod.Labels[workload.LabelName]]++
	}
	for _, t := range trials {
		t.pods, t.PodSeconds = append(t.pods, counts[t.name()]), t.PodSeconds+float64(counts[t.name()])
	}
}

// readResults waits for each workflow, and reads from its history when its activity last started.
func (r *testbed) readResults(t *trial) {
	var mu sync.Mutex
	each(len(t.tasks), func(i int) error {
		var began time.Time
		for events := r.sdk().GetWorkflowHistory(r.ctx, fmt.Sprint(t.name(), "-", i), "", true, 0); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return err
			}
			if began.IsZero() {
				began = event.GetEventTime().AsTime()
			}
			if started := event.GetActivityTaskStartedEventAttributes(); started != nil {
				mu.Lock()
				if t.Waits = append(t.Waits, event.GetEventTime().AsTime().Sub(began).Seconds()); started.GetAttempt() > 1 {
					t.Interrupt(t.tasks[i])
				}
				mu.Unlock()
			}
		}
		return nil
	})
}

func (b *bench) reportTrials(trials []*trial) {
	totals, beaten := map[autoscaling.Arm]*autoscaling.Result{}, 0
	describe := func(name string, r autoscaling.Result) {
		b.row("Autoscaling: "+name, "", fmt.Sprintf("%.0f pod-seconds, p95 %.1f s, interrupted %d short and %d long",
			r.PodSeconds, r.P95(), r.InterruptedShort, r.InterruptedLong), "", "")
	}
	for _, arm := range autoscaling.Arms {
		totals[arm] = &autoscaling.Result{}
	}
	for sameLoad := range slices.Chunk(trials, len(autoscaling.Arms)) {
		ours := sameLoad[slices.Index(autoscaling.Arms, autoscaling.Rollcall)]
		for _, t := range sameLoad {
			describe(t.name(), t.Result)
			if totals[t.arm].Add(t.Result); t.Beats(ours.Result) || t.InterruptedLong < ours.InterruptedLong {
				beaten++
			}
		}
	}
	for _, arm := range autoscaling.Arms {
		describe("all loads, "+arm.Name, *totals[arm])
	}
	ours, keda := totals[autoscaling.Rollcall], totals[autoscaling.KEDADefault]
	b.figure("Autoscaling: pod-seconds against KEDA's default", "", 100*ours.PodSeconds/keda.PodSeconds, 70, "%")
	b.figure("Autoscaling: p95 wait", "", ours.P95(), keda.P95(), "s")
	b.figure("Autoscaling: short activities interrupted", "", float64(ours.InterruptedShort), 0, "")
	b.figure("Autoscaling: arms that do better under some load", "", float64(beaten), 0, "")
}
