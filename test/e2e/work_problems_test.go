package e2e

import (
	"slices"
	"strings"
	"testing"

	sdk "go.temporal.io/sdk/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func problemSays(reason v1alpha1.Reason, build, words string) predicate {
	return predicate{string(reason) + " on " + build + " to say " + words, func(s status) bool {
		return slices.ContainsFunc(s.Problems, func(p v1alpha1.Problem) bool {
			return p.Reason == reason && p.BuildID == build && strings.Contains(p.Message, words)
		})
	}}
}

func TestStuckWorkflowsAreReportedWithoutAnAnalysis(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(image("v1-orderspanic"))
	var runs []sdk.WorkflowRun
	for range 3 {
		runs = append(runs, f.start("orders", order{}))
	}
	stuck := problemSays(v1alpha1.ReasonWorkflowsStuck, v1, "the tax table is nil")
	f.await(ready, stuck)
	f.expectWhy("temporal workflow show", "WorkflowsStuck", v1, "stuck workflow")
	w.expectCLI(0, "status orders", "WorkflowsStuck")

	// A pinned workflow stays stuck after the next release.
	pinned := f.startPinned(v1)
	for _, run := range runs {
		w.check(f.direct.TerminateWorkflow(w.ctx, run.GetID(), "", "done"))
	}
	f.release(image("v2"))
	f.await(ready, stuck, versionIs(v1, v1alpha1.VersionDraining), predicate{"a count of one", func(s status) bool {
		return len(s.Problems) == 1 && s.Problems[0].Count == 1
	}})
	w.check(f.direct.TerminateWorkflow(w.ctx, pinned.GetID(), "", "done"))
	f.await(ready, notDegraded)
}

func TestFailingActivitiesOfAnotherDeploymentsWorkflowsAreReported(t *testing.T) {
	w := newWorld(t)
	packing := w.apply("packing", image("v1-activitiesfail"), env("HEARTBEAT_INTERVAL", "2s"))
	orders, _ := w.running()
	build := packing.await(ready).TargetVersion.BuildID
	// Other tests have open workflows in this Temporal namespace too, so these must be a large part of the newest.
	stop := orders.traffic(order{PackingQueue: w.queue("packing")})
	packing.await(ready, problemSays(v1alpha1.ReasonActivitiesFailing, build, "the warehouse does not answer"))
	stop()
	w.expectCLI(0, "list", "ActivitiesFailing")
	equal(t, "a problem of the callers", orders.status().problem(v1alpha1.ReasonActivitiesFailing), "")

	packing.write(func(s *spec) { s.Health = &v1alpha1.Health{IgnoreActivityTypes: []string{"Pack"}} })
	packing.await(ready, notDegraded)
}
