package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

func openOn(build string, open, stuck int64) predicate {
	return predicate{"a summary of the workflows of " + build, func(s status) bool {
		summary := s.version(build).OpenWorkflows
		return summary != nil && summary.Open == open && summary.Stuck == stuck
	}}
}

// awaitFailingActivities waits until a build has so many workflows with an activity that keeps failing.
func (f *fixture) awaitFailingActivities(build string, count int) {
	f.Helper()
	f.eventually("workflows with failing activities", func() bool {
		return count == len(slices.DeleteFunc(must(f.pinnedTo(f.temporalName(), build))(f), func(id string) bool {
			pending := f.pendingActivities(id)
			return len(pending) == 0 || pending[0].GetAttempt() < 3
		}))
	})
}

// afterBadRelease has workflows that are stuck on the failing activity of an old version. A fix is current.
func (w *world) afterBadRelease(count int, request order, fix string) (f *fixture, ids []string, bad, fixed string) {
	w.Helper()
	f, bad = w.running(image("v1-activitiesfail"), sunset("0s", "1h"))
	ids = f.batch("stuck", count, "Order", request)
	f.awaitFailingActivities(bad, count)
	return f, ids, bad, f.release(image(fix))
}

func (f *fixture) expectResults(ids []string, build string) {
	f.Helper()
	for _, id := range ids {
		equal(f, "the build that packed "+id, f.result(f.direct.GetWorkflow(f.ctx, id, "")), build)
	}
}

func (f *fixture) hasOverride(id string) bool {
	return f.workflowInfo(id).GetVersioningInfo().GetVersioningOverride() != nil
}

// withoutOneTimeOverrides makes the server answer as those before 1.32 do.
func (w *world) withoutOneTimeOverrides() {
	w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		request, _ := call.Request.(*workflowservice.UpdateWorkflowExecutionOptionsRequest)
		if request.GetWorkflowExecutionOptions().GetVersioningOverride().GetOneTime() != nil {
			return nil, grpcstatus.Error(codes.InvalidArgument, "override behavior is required")
		}
		return forward()
	})
}

func TestMoveRepairsStuckWorkflowsAndTheOldVersionStops(t *testing.T) {
	w := newWorld(t)
	f, ids, bad, fixed := w.afterBadRelease(20, order{}, "v2")
	f.await(openOn(bad, 20, 20))
	for _, command := range []string{"get", "why", "status"} {
		w.expectCLI(0, command+" orders", bad+" has 20 open workflows (Order), 20 stuck, the oldest", "--from "+bad)
	}
	move := "move orders --from " + bad
	w.expectCLI(0, move+" --dry-run --stuck", "This would move about 20 of 20", t.Name()+"-stuck-")
	w.expectCLI(0, move+" --dry-run --type Refund", "No open workflow")
	w.expectCLI(1, move+" --yes --reset", "move.allowReset")
	w.expectCLI(1, "move orders --yes --from "+fixed, "still gets new workflows")
	w.expectCLI(2, move, "--yes")
	_, code := w.rollcall("n\n", strings.Fields(move)...)
	equal(t, "the exit code after a no", code, 1)
	equal(t, "workflows on the old version", len(must(w.pinnedTo(f.temporalName(), bad))(t)), 20)

	output, code := w.rollcall("y\n", strings.Fields(move+" -o json")...)
	var result struct{ Move v1alpha1.MoveStatus }
	if err := json.Unmarshal([]byte(output), &result); err != nil || code != 0 || result.Move.Moved != 20 {
		t.Fatalf("the move exits with %d: %s", code, output)
	}
	f.expectResults(ids, fixed)
	f.await(ready, podsOf(bad, 0))
	f.expectEvents(v1alpha1.ReasonMoveCompleted, 1)
	w.expectCLI(0, "history orders", "Moved 20 workflows from "+bad+" to "+fixed)
}

func TestMoveRepairsChildrenAndContinuedRuns(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{"one-time": "", "pinned": "--stuck", "reset": "--stuck --reset"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, flags("--allow-reset"))
			if name == "pinned" {
				w.withoutOneTimeOverrides()
			}
			f, bad := w.running(image("v1-activitiesfail"), sunset("0s", "1h"))
			ids := slices.Concat(f.batch("parent", 4, "Order", order{InChild: true}),
				f.batch("continued", 4, "Order", order{InNewRun: true}))
			f.awaitFailingActivities(bad, 8)
			fixed := f.release(image("v2"))
			w.expectCLI(0, "move orders --yes --from "+bad+" "+options, "workflows from "+bad+" to "+fixed)
			f.expectResults(ids, fixed)
			f.await(ready, podsOf(bad, 0))
		})
	}
}

func TestMovedWorkflowsLeaveNoOverridesOnAServerWithoutOneTimeOverrides(t *testing.T) {
	w := newWorld(t)
	w.withoutOneTimeOverrides()
	// The task that follows the move continues as new, and that run starts a child. Both inherit the override.
	f, ids, bad, fixed := w.afterBadRelease(4, order{Then: &order{InChild: true, AwaitApproval: true}}, "v2")
	own := f.pin(fixed)
	w.expectCLI(0, "move orders --yes --from "+bad, "Moved 4 workflows")
	var open []string
	w.eventually("the children", func() bool {
		open = must(w.pinnedTo(f.temporalName(), fixed))(t)
		return len(open) == 9
	})
	equal(t, "the new run has inherited an override", f.hasOverride(ids[0]), true)

	w.restartController()
	f.release(image("v3"))
	w.eventually("the overrides to go", func() bool {
		return !slices.ContainsFunc(open, func(id string) bool { return id != own.GetID() && f.hasOverride(id) })
	})
	f.awaitReconciles(2)
	equal(t, "a client's own override stays", f.hasOverride(own.GetID()), true)
	equal(t, "workflows that stay on their version", len(must(w.pinnedTo(f.temporalName(), fixed))(t)), 9)
}

func TestMoveOntoAVersionThatCannotReplayIsUndone(t *testing.T) {
	w := newWorld(t)
	f, ids, bad, _ := w.afterBadRelease(12, order{}, "v2-replaybreaks")
	w.expectCLI(1, "move orders --yes --from "+bad, "The move failed", "TMPRL1100", "Moved 0 workflows", "put 3 back")
	equal(t, "an override is left", slices.ContainsFunc(ids, f.hasOverride), false)
	f.expectEvents(v1alpha1.ReasonMoveFailed, 1)

	// The three have had their activity run on the new version, and now end on the old one.
	w.eventually("three workflows to complete", func() bool {
		return len(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return f.workflowStatus(id) != enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
		})) == 3
	})
	f.stays(podsOf(bad, 1))
}

func TestMoveOfIdleWorkflowsCanBeStoppedOrLeftUnchecked(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "1h"))
	run, other := f.start("orders", order{AwaitApproval: true}), f.start("orders", order{AwaitApproval: true})
	f.awaitPinned(v1, run)
	f.awaitPinned(v1, other)
	v2 := f.release(image("v2"))
	move := "move orders --yes --from " + v1

	w.kubectl("", "annotate", "workerdeployment", "orders",
		"rollcall.dev/move="+v1+" at="+time.Now().UTC().Format(time.RFC3339))
	w.eventually("the trial", func() bool { return f.hasOverride(run.GetID()) && f.hasOverride(other.GetID()) })
	w.expectCLI(1, move, "is running")
	w.restartController()
	w.expectCLI(0, "move orders --stop", "The move was stopped", "put 2 back")
	equal(t, "an override is left", f.hasOverride(run.GetID()), false)

	w.expectCLI(0, move+" --unchecked --workflow-id "+run.GetID(), "Moved 1 workflow")
	equal(t, "the workflow that was not selected ends on", f.approve(other), v1)
	f.await(versionIs(v1, v1alpha1.VersionDrained), predicate{"that the move keeps " + v1, func(s status) bool {
		return strings.Contains(s.version(v1).KeptBy, "until each moved workflow has completed a task")
	}})
	f.stays(podsOf(v1, 1))
	equal(t, "the moved workflow ends on", f.approve(run), v2)
}

func TestAdministratorCanRestrictMovesOrTurnThemOff(t *testing.T) {
	w := newWorld(t, flags("--disable-move"))
	_, v1 := w.running()
	w.expectCLI(1, "move orders --yes --from "+v1, "turned moves off")

	// The policy is for the whole cluster. The other tests move workflows as an administrator, who has every verb.
	must(w.cluster.Kubectl(w.ctx, "", "apply", "-f", "config/policy/optional"))(w)
	w.kubectl("", "create", "role", "editor", "--verb=get,watch,patch", "--resource=workerdeployments.temporal.io")
	w.kubectl("", "create", "rolebinding", "editor", "--role=editor", "--user=editor")
	move := strings.Fields("move orders --yes --as=editor --from " + v1)
	says := func(words string) func() bool {
		return func() bool { output, _ := w.rollcall("", move...); return strings.Contains(output, words) }
	}
	w.eventually("the policy to refuse", says(`needs the verb "move"`))
	w.expectCLI(0, "move orders --stop --as=editor", "No move is running")
	w.kubectl("", "patch", "role", "editor", "--type=json",
		"-p", `[{"op":"add","path":"/rules/0/verbs/-","value":"move"}]`)
	w.eventually("the request to reach the controller", says("turned moves off"))
}
