package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/test/browser"
)

// dashboard shows 1,000 objects that each have the status of a real rollout. No controller changes them, so the
// benchmark knows when each change was made. It runs as a user who may not see that there is no controller.
func dashboard(b *bench) {
	const count, rounds = 1000, 10
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	for _, tag := range []string{"v1", "v2", "v3"} {
		r.release(manifest(nameOf(0), tag))
	}
	r.controller.Stop(0)
	status := r.seen(nameOf(0)).Status
	objects := make([]*v1alpha1.WorkerDeployment, count)
	each(count-1, func(i int) error {
		objects[i] = manifest(nameOf(i+1), "v3")
		r.create(objects[i])
		objects[i].Status = *status.DeepCopy()
		objects[i].Status.ObservedGeneration = 1
		return r.Client.Status().Update(r.ctx, objects[i])
	})
	must(r.Kubectl(r.ctx, "", "create", "rolebinding", "viewer", "--clusterrole=rollcall-view", "--user=viewer"))
	chromium, stop, err := browser.Start(r.Dir)
	check(err)
	defer stop()
	page := must(chromium.Page(proto.TargetCreateTarget{}))
	// A frame has been drawn when the callback of the next one runs.
	shows := func(condition string) {
		r.until(condition, 10*time.Millisecond, func() bool {
			result, err := page.Eval("async () => (" + condition + ") && " +
				"await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))")
			return err == nil && result.Value.Bool()
		})
	}
	allRows := fmt.Sprint("document.querySelectorAll('li').length == ", count)
	began := time.Now()
	_, address, err := r.StartDashboard(r.ctx, "--as=viewer")
	check(err)
	check(page.Navigate(address))
	shows(allRows)
	b.info("Dashboard: from the command's start to 1,000 rows", time.Since(began).Seconds(), "s")

	origin, _, _ := strings.Cut(address, "?")
	var loads, changes []time.Duration
	for i := range rounds {
		check(page.Navigate("about:blank"))
		began = time.Now()
		check(page.Navigate(origin))
		shows(allRows)
		loads = append(loads, time.Since(began))

		shows("document.getElementById('connection').textContent == 'Live'")
		object := objects[i*90]
		meta.SetStatusCondition(&object.Status.Conditions, conditions.False(
			v1alpha1.ConditionReady, v1alpha1.ReasonNoActivePollers, "No worker polls."))
		began = time.Now()
		check(r.Client.Status().Update(r.ctx, object))
		shows(fmt.Sprint("document.querySelectorAll('#waiting li').length == ", i+1))
		changes = append(changes, time.Since(began))
	}
	b.figure("Dashboard: loading 1,000 rows, worst of 10", "", slices.Max(loads).Seconds(), 1, "s")
	b.figure("Dashboard: showing a change, worst of 10", "", slices.Max(changes).Seconds(), 1, "s")
}
