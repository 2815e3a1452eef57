package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func approvalSteps(groups []string, shares ...int32) change {
	return func(s *spec) {
		steps("", shares...)(s)
		for i := range s.Rollout.Steps {
			s.Rollout.Steps[i].Approval = &v1alpha1.Approval{Groups: groups}
		}
	}
}

var awaitsApproval = notReady(v1alpha1.ReasonWaitingForApproval)

// editor returns the flags with which kubectl and rollcall act as a user who may edit WorkerDeployments.
func (w *world) editor(name string, groups ...string) []string {
	w.kubectl("", "create", "role", name, "--verb=get,list,watch,patch", "--resource=workerdeployments.temporal.io")
	w.kubectl("", "create", "rolebinding", name, "--role="+name, "--user="+name)
	as := []string{"--as=" + name}
	for _, group := range groups {
		as = append(as, "--as-group="+group)
	}
	return as
}

func TestApprovalHoldsAStepAndTwoAtOncePassOnlyThatStep(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	v2 := f.edit(image("v2"), approvalSteps(nil, 10, 30, 50))
	w.expectCLI(0, "status orders --until=approval", "needs the approval of a person")
	f.await(awaitsApproval, ramping(10))
	f.expectWhy("rollcall promote orders", "needs the approval")
	w.expectCLI(0, "get orders", "10%, until a person approves")

	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { w.rollcall("", "promote", "orders", "--step=10") })
	}
	both.Wait()
	f.await(awaitsApproval, ramping(30))
	w.expectCLI(1, "promote orders --step=10", "is not at that step")
	f.stays(awaitsApproval, ramping(30))

	w.kubectl("", "annotate", "--overwrite", "wd/orders", "rollcall.dev/promote="+v2) // It has no name and no step.
	f.await(awaitsApproval, ramping(50))
	w.expectCLI(0, "promote orders")
	f.await(ready)
}

func TestForgedApproverIsRefused(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	v2 := f.edit(image("v2"), approvalSteps([]string{"release managers"}, 20))
	s := f.await(awaitsApproval, ramping(20))
	w.contains(s.message(), `needs the approval of a member of "release managers". The ramp stays at 20%.`)
	developer, manager := w.editor("developer", "developers"), w.editor("manager", "release managers")
	annotate := func(value string) error {
		_, err := local.Kubectl(w.ctx, "", append([]string{
			"annotate", "--overwrite", "-n", w.namespace, "wd/orders", "rollcall.dev/promote=" + v2 + " step=20" + value,
		}, developer...)...)
		return err
	}
	for forged, want := range map[string]string{
		" group=release managers by=manager":                    "end it with by=developer",
		" group=release managers by=developer":                  "only a group that you are in",
		" group=release managers by=manager by=developer":       "end it with by=developer",
		" group=release managers group=developers by=developer": "only a group that you are in",
		" group=release managers by=":                           "end it with by=developer",
	} {
		w.contains(fmt.Sprint(annotate(forged)), want)
	}
	// The policy lets these pass, because they name nobody, so the controller must refuse them.
	for _, unchecked := range []string{"", " group=release managers", "\tgroup=release managers\tby=manager"} {
		w.check(annotate(unchecked))
		f.await(predicate{"a refusal", func(s status) bool {
			return slices.ContainsFunc(s.Answers, func(a v1alpha1.Answer) bool {
				return a.Value == v2+" step=20"+unchecked && !a.Accepted
			})
		}})
	}
	output, code := w.rollcall("", append([]string{"promote", "orders", "--full"}, developer...)...)
	equal(t, "the exit code of "+output, code, 1)
	f.edit(strategy(v1alpha1.StrategyAllAtOnce), func(s *spec) { s.Rollout.Steps = nil })
	w.restartController()
	f.stays(awaitsApproval, ramping(20))

	output, code = w.rollcall("", append([]string{"promote", "orders"}, manager...)...)
	equal(t, "the exit code of "+output, code, 0)
	f.await(ready)
	w.expectCLI(0, "history orders", `Requested by "manager".`)
}

func TestNamesAreUnverifiedIfTheControllerSeesNoPolicy(t *testing.T) {
	w := newWorld(t)
	w.forbid("validatingadmissionpolicies/rollcall-requester")
	f, _ := w.running()
	f.edit(image("v2"), approvalSteps([]string{"release"}, 20))
	f.await(awaitsApproval, messageHas("cannot be enforced"))
	output, code := w.rollcall("", append([]string{"promote", "orders"}, w.editor("manager", "release")...)...)
	equal(t, "the exit code of "+output, code, 0)
	f.await(ready)
	w.expectCLI(0, "history orders", `Requested by "manager" (unverified).`)
}
