package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	api "go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/test/model"
)

// moveChecker is what the checks know about moves.
type moveChecker struct {
	moves []steering.Request
	// resets counts the resets of each workflow since the last request.
	resets map[string]int
	// harmed are the workflows that a move has made stuck.
	harmed map[string]bool
}

// move asks to move the workflows of a random version.
func (w *world) move() {
	request := steering.Request{Build: state.BuildID(pick(w, w.builds()...))}
	if workflow := pick(w, w.pinned...); workflow != nil {
		request.Build, workflow.HasTask = state.BuildID(workflow.RoutedTo()), w.chance(0.5)
	}
	if w.chance(0.3) {
		request.To = state.BuildID(pick(w, w.builds()...))
	}
	request.Reset, request.Unchecked, request.DryRun = w.chance(0.3), w.chance(0.5), w.chance(0.1)
	if request.Build != "" {
		w.askMove(request)
	}
}

func (w *world) askMove(request steering.Request) {
	request.Verb, request.At = v1alpha1.VerbMove, time.Now().UTC().Format(time.RFC3339Nano)
	w.note("move %s", request.Value())
	w.moves, w.resets = append(w.moves, request), map[string]int{}
	w.annotate(request)
}

func (w *world) annotate(request steering.Request) {
	w.edit(func(object *kube.WorkerDeployment) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, request.Verb.Annotation(), request.Value())
	})
}

func (w *world) wake() {
	if build := pick(w, w.builds()...); build != "" {
		w.note("wake %s", build)
		w.annotate(steering.Request{
			Verb: v1alpha1.VerbWake, Build: state.BuildID(build), For: "5m", At: fmt.Sprint(w.version),
		})
	}
}

// runWorkflows lets the workers take the pending tasks. An activity or a task that fails on one build works on any
// other.
func (w *world) runWorkflows() {
	for _, workflow := range w.pinned {
		moved := workflow.RoutedTo() != workflow.Build
		pending := workflow.HasTask || workflow.TaskError == replayError ||
			moved && (len(workflow.Activities) > 0 || workflow.TaskError != "")
		switch {
		case !workflow.Running() || !pending ||
			time.Since(w.temporal.LastPoll(w.versionOf(workflow.RoutedTo()))) > time.Minute:
		case !moved || defectOf(workflow.RoutedTo()) != "replaybreaks":
			workflow.CompleteTask()
		case workflow.TaskError != replayError:
			w.harmed[workflow.ID] = true
			workflow.TaskError, workflow.StuckSince = replayError, time.Now()
		}
	}
}

const replayError = "the history does not match the code"

// workflowOf returns the run that a call changes, or nil.
func (w *world) workflowOf(request any) *model.Workflow {
	if call, ok := request.(interface {
		GetWorkflowExecution() *commonpb.WorkflowExecution
	}); ok {
		return w.temporal.Run("default", call.GetWorkflowExecution())
	}
	return nil
}

// checkWorkflowWrite checks a call that has changed a run. before is a copy of the run from before the call.
func (w *world) checkWorkflowWrite(request any, before model.Workflow) {
	after := w.temporal.Run("default", &commonpb.WorkflowExecution{WorkflowId: before.ID})
	_, reset := request.(*api.ResetWorkflowExecutionRequest)
	_, updated := request.(*api.UpdateWorkflowExecutionOptionsRequest)
	if !reset && !updated {
		return
	}
	w.note("  sends %s from %s to %s, with a reset: %t", before.ID, before.RoutedTo(), after.RoutedTo(), reset)
	asked := func(from string) bool {
		return slices.ContainsFunc(w.moves, func(r steering.Request) bool {
			return string(r.Build) == from && !r.DryRun && (r.Reset || !reset)
		})
	}
	switch {
	case before.Deployment != w.deploymentName():
		w.require(false, 8, "%s belongs to another worker deployment", before.ID)
	case reset:
		w.resets[before.ID]++
		w.require(asked(before.RoutedTo()) && before.Running(), 7, "%s is reset unasked, or after its end", before.ID)
		w.require(w.resets[before.ID] == 1, 7, "%s is reset twice", before.ID)
		w.pinned = append(slices.DeleteFunc(w.pinned, func(old *model.Workflow) bool { return old.ID == before.ID }), after)
	case after.RoutedTo() == before.RoutedTo():
		w.require(before.StartOverride.To != before.RoutedTo(), 9, "%s loses the pin that its client gave it", before.ID)
	default:
		putBack := before.RoutedTo() != before.Build && asked(after.RoutedTo())
		w.require(putBack || asked(before.RoutedTo()), 7, "%s is moved unasked", before.ID)
	}
}

// checkSourceRemoval checks that a build keeps its pods for an hour while a workflow may have to be put back on it.
func (w *world) checkSourceRemoval(build string) {
	for _, workflow := range w.pinned {
		unconfirmed := workflow.Build == build && workflow.RoutedTo() != build && time.Since(workflow.Override.At) < time.Hour
		w.require(!unconfirmed || w.object() == nil || w.object().DeletionTimestamp != nil || w.lost[workflow.RoutedTo()],
			2, "%s is stopped before %s has completed a task on its new version", build, workflow.ID)
	}
}

// moveScenario has 40 workflows of two types on an old version, and one of another worker deployment.
func (w *world) moveScenario(tag string) (from string) {
	w.spec.Sunset = v1alpha1.Sunset{ScaledownDelay: "0s", DeleteDelay: "24h"}
	w.queuesOf["v0"], w.queuesOf[tag], w.queuesOf["v2"] = []string{name}, []string{name}, []string{name}
	w.setImage("v0")
	w.run(time.Minute)
	from = w.specBuild
	w.temporal.Start(model.Version{Namespace: "default", Deployment: "other/orders", Build: from}, "foreign", name)
	for i := range 40 {
		workflow := w.temporal.Start(w.versionOf(from), fmt.Sprint("order-", i), name)
		workflow.Type, w.pinned = []string{"Order", "Refund"}[i%2], append(w.pinned, workflow)
		if i%4 < 2 || w.chance(0.5) {
			workflow.Activities = []model.Activity{
				{Type: "Pack", Error: "no boxes", RanOn: workflow.Version, Since: time.Now(), Retry: time.Second},
			}
		}
		if w.chance(0.2) {
			workflow.Override = model.Override{To: from}
			workflow.StartOverride = workflow.Override
		}
	}
	w.setImage(tag)
	w.run(time.Minute)
	return from
}

// finishMove runs a move to its end. Meanwhile calls fail, replies are lost and the controller dies.
func (w *world) finishMove(request steering.Request) *v1alpha1.MoveStatus {
	w.askMove(request)
	w.faults = pick(w, 0, 0.03, 0.1)
	for range 600 {
		if w.step(0.2); w.chance(w.faults) {
			w.crash()
		}
		if status := w.object().Status.Move; status != nil && status.EndedAt != nil || w.failed {
			break
		}
	}
	w.faults = 0
	w.run(30 * time.Second)
	return w.object().Status.Move
}

func (w *world) routedTo(build string) (count int) {
	for _, workflow := range w.pinned {
		if workflow.RoutedTo() == build {
			count++
		}
	}
	return count
}

// skip lets much time pass, with a few reconciles.
func (w *world) skip(length time.Duration) {
	for range 10 {
		time.Sleep(length / 10)
		w.run(6 * time.Second)
	}
}

func eachMoveSeed(t *testing.T, script func(*testing.T, *world)) {
	for seed := *from; seed < *from+max(*seeds/20, 1); seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed)
			if script(t, w); w.failed || t.Failed() {
				t.Fatalf("seed %d:\n%s", seed, strings.Join(w.transcript[max(0, len(w.transcript)-60):], "\n"))
			}
		})
	}
}

func TestMovesAndResetsSurviveTheControllersDeath(t *testing.T) {
	eachMoveSeed(t, func(t *testing.T, w *world) {
		old := w.moveScenario("v1")
		request, to := steering.Request{Build: state.BuildID(old)}, w.specBuild
		request.Reset = w.chance(0.5)
		status := w.finishMove(request)
		if status.Phase != v1alpha1.MoveCompleted || w.routedTo(to) != 40 || status.Moved > 40 {
			t.Fatalf("%d workflows have moved, and the status is %+v", w.routedTo(to), status)
		}
		if request.Reset && len(w.resets) != 40 {
			t.Errorf("%d workflows were reset", len(w.resets))
		}
		w.skip(2 * time.Hour)
		if pods := state.ListedVersions(w.object().Status)[state.BuildID(old)].Pods; pods == nil || pods.Wanted > 0 {
			t.Errorf("the old version has the pods %+v", pods)
		}

		// After the next release, no override of the move may be left on a workflow that has had a task.
		own := w.temporal.Start(w.versionOf(to), "pinned-by-its-client", name)
		own.Override = model.Override{To: to}
		own.StartOverride = own.Override
		w.setImage("v2")
		for _, workflow := range w.pinned {
			workflow.HasTask = true
		}
		w.crash()
		w.skip(time.Hour)
		for _, workflow := range w.pinned {
			if workflow.Override.To != "" || workflow.Build != to {
				t.Errorf("%s is on %s, with the override %+v", workflow.ID, workflow.Build, workflow.Override)
			}
		}
	})
}

func TestMoveOntoAVersionThatCannotReplayHarmsOnlyAFew(t *testing.T) {
	eachMoveSeed(t, func(t *testing.T, w *world) {
		old := w.moveScenario("v1-replaybreaks")
		request := steering.Request{Build: state.BuildID(old)}
		request.Unchecked = w.chance(0.5)
		status := w.finishMove(request)
		if status.Phase != v1alpha1.MoveFailed || !strings.Contains(status.Message, replayError) {
			t.Errorf("the status is %+v", status)
		}
		if len(w.harmed) > 3 || w.routedTo(old) != 40 {
			t.Errorf("%d workflows were harmed, and %d are on the old version", len(w.harmed), w.routedTo(old))
		}
		for _, workflow := range w.pinned {
			if workflow.Override.To != workflow.StartOverride.To || workflow.TaskError != "" {
				t.Errorf("%s was not restored: %+v", workflow.ID, workflow)
			}
		}
	})
}

func TestIdleWorkflowThatGetsStuckAfterItsMoveIsPutBack(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		old := w.specBuild
		w.queuesOf["v1-replaybreaks"] = w.queuesOf["v0"]
		w.pinned = append(w.pinned, w.temporal.Start(w.versionOf(old), "idle", w.queuesOf["v0"][0]))
		w.setImage("v1-replaybreaks")
		w.run(time.Minute)
		request := steering.Request{Build: state.BuildID(old)}
		expect := func(phase v1alpha1.MovePhase, onOld int) {
			t.Helper()
			if w.run(2 * time.Minute); w.object().Status.Move.Phase != phase || w.routedTo(old) != onOld {
				t.Fatalf("%d are on the old version, and the status is %+v", w.routedTo(old), w.object().Status.Move)
			}
		}
		w.askMove(request)
		expect(v1alpha1.MoveStopped, 1)
		request.Unchecked = true
		w.askMove(request)
		expect(v1alpha1.MoveCompleted, 0)
		w.pinned[0].HasTask = true
		expect(v1alpha1.MoveFailed, 1)
	})
}

func TestLargeMoveKeepsItsPaceAndWatchesEveryWorkflow(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		old := w.specBuild
		w.queuesOf["v1-replaybreaks"] = w.queuesOf["v0"]
		for i := range 400 {
			w.pinned = append(w.pinned, w.temporal.Start(w.versionOf(old), fmt.Sprint("order-", i), w.queuesOf["v0"][0]))
		}
		w.setImage("v1-replaybreaks")
		w.run(time.Minute)
		request := steering.Request{Build: state.BuildID(old)}
		request.Unchecked = true
		w.askMove(request)
		if w.run(2 * time.Minute); w.object().Status.Move.Phase != v1alpha1.MoveCompleted {
			t.Fatalf("the status is %+v", w.object().Status.Move)
		}
		w.pinned[399].HasTask = true
		if w.run(5 * time.Minute); w.routedTo(old) != 1 {
			t.Errorf("%d workflows were put back", w.routedTo(old))
		}
	})
}

func TestRestoreFromBackupDoesNotGoOnWithAMove(t *testing.T) {
	eachMoveSeed(t, func(t *testing.T, w *world) {
		old := w.moveScenario("v1")
		request := steering.Request{Build: state.BuildID(old)}
		request.Reset = true
		w.askMove(request)
		for range w.random.IntN(8) {
			w.step(0)
		}
		w.restore()
		resets := len(w.resets)
		if w.run(5 * time.Minute); len(w.resets) != resets {
			t.Errorf("%d workflows were reset after the restore", len(w.resets)-resets)
		}
	})
}

func TestCountOfOpenWorkflowsIsWrittenOnlyWhenItChangesALot(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		old := w.specBuild
		for i := range 500 {
			w.pinned = append(w.pinned, w.temporal.Start(w.versionOf(old), fmt.Sprint("order-", i), name))
			time.Sleep(time.Second)
		}
		began := time.Now().Add(-500 * time.Second)
		w.setImage("v1")
		w.skip(10 * time.Minute)
		summary := func() *v1alpha1.OpenWorkflows {
			return state.ListedVersions(w.object().Status)[state.BuildID(old)].OpenWorkflows
		}
		if got := summary(); got.Open != 500 || got.OldestStartedAt.Sub(began).Abs() > time.Second ||
			got.Types[0] != "Order" {
			t.Fatalf("the summary is %+v", got)
		}
		finish := func(count int) {
			rest := w.pinned[count:]
			w.pinned = w.pinned[:count]
			w.finishWorkflows()
			w.pinned = rest
			w.skip(30 * time.Minute)
		}
		writes := w.writes
		if finish(100); w.writes != writes {
			t.Errorf("a count that drifted caused %d writes", w.writes-writes)
		}
		if finish(300); summary().Open != 100 {
			t.Errorf("the summary is %+v", summary())
		}
	})
}
