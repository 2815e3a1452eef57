package main

import (
	"slices"
	"sync"
	"time"

	sdk "go.temporal.io/sdk/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
)

// waking measures how long after a task a sleeping version gets a pod, while 20 versions sleep.
func waking(b *bench) {
	const count = 20
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	for i := range count {
		object := manifest(nameOf(i), "v1")
		object.Spec.Replicas = nil
		object.Spec.Autoscaling = &v1alpha1.Autoscaling{MinReplicas: new(int32(0)), MaxReplicas: 3, IdleTimeout: "30s"}
		r.create(object)
	}
	asleep := func(i int) bool {
		object, _ := r.objects.Load(nameOf(i))
		worker, _ := object.(*v1alpha1.WorkerDeployment)
		return worker != nil && worker.Status.CurrentVersion != nil && worker.Status.CurrentVersion.Pods.Wanted == 0
	}
	for i := range count {
		r.until(nameOf(i)+" to sleep", time.Second, func() bool { return asleep(i) })
	}
	calls := r.calls.Load()
	r.sleep(time.Minute)
	b.info("Temporal calls a minute for each sleeping version", float64(r.calls.Load()-calls)/count, "")

	// The tasks arrive 1.3 s apart, so that they fall at different times between two checks.
	var waiting sync.WaitGroup
	times := make([]time.Duration, count)
	for i := range count {
		waiting.Go(func() {
			must(r.sdk().ExecuteWorkflow(r.ctx, sdk.StartWorkflowOptions{TaskQueue: nameOf(i)}, "Order", struct{}{}))
			times[i] = r.until(nameOf(i)+" to wake", 50*time.Millisecond, func() bool { return !asleep(i) })
		})
		r.sleep(1300 * time.Millisecond)
	}
	waiting.Wait()
	b.info("From a task to a pod for a sleeping version, median", median(times), "s")
	b.figure("From a task to a pod for a sleeping version, worst", "", slices.Max(times).Seconds(), 15, "s")
}
