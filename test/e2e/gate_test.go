package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

var gateFailed = stalled(v1alpha1.ReasonGateWorkflowFailed)

// gateFromSecret creates the Secret "input", and returns a change that makes the gate read its input from
// there.
func (w *world) gateFromSecret(input string) change {
	w.create(&corev1.Secret{ObjectMeta: w.meta("input"), StringData: map[string]string{"order": input}})
	return func(s *spec) {
		s.Rollout.Gate = &v1alpha1.Gate{WorkflowType: "SmokeTest", InputFrom: &v1alpha1.GateInputSource{
			SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "input"}, Key: "order",
			},
		}}
	}
}

func TestGateWhoseActivityKeepsFailing(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", image("v1-activitiesfail"), gate(""), func(s *spec) { s.Rollout.Gate.Timeout = "20s" })
	f.await(messageHas(`its activity "Pack" keeps failing: the warehouse does not answer`))
	f.await(gateFailed, messageHas("the warehouse does not answer")) // Only the timeout ends its retries.
}

func TestGateOnAGoWorkerThatHasOnlyActivities(t *testing.T) {
	w := newWorld(t)
	// A worker registers its queues one by one. Manual keeps the version from being promoted before the last one.
	f := w.apply("orders", w.groups("flows", "v1", "gpu", "v1-noworkflows"), gate(""), strategy(v1alpha1.StrategyManual))
	f.await(messageHas("DisableWorkflowWorker"), messageHas(w.queue("gpu")))
	f.release(strategy(v1alpha1.StrategyAllAtOnce), func(s *spec) {
		s.Rollout.Gate.TaskQueues = &[]string{w.queue("orders")}
	})
}

func TestReadingTheGateInputIsForbidden(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	allow := w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Resource == "secrets" {
			return intercept.ErrorResponse(http.StatusForbidden, "not for you")
		}
		return forward()
	})
	f.write(image("v2"), w.gateFromSecret("{}"), deadline(20))
	f.await(notReady(v1alpha1.ReasonPlanGenerationFailed), messageHas("the gate's input"), messageHas("not for you"))
	f.await(stalled(v1alpha1.ReasonProgressDeadlineExceeded), messageHas("not for you"))
	f.expectEvents(v1alpha1.ReasonPlanGenerationFailed, 1)

	// A retry clears Stalled, even though the input still cannot be read.
	w.expectCLI(0, "abort orders")
	f.edit(deadline(600))
	f.await(aborted)
	w.expectCLI(0, "retry orders")
	f.await(notReady(v1alpha1.ReasonPlanGenerationFailed), messageHas("not for you"))
	allow()
	f.await(ready)
}

func TestRunningGateQuotesNothingOnceItsInputHasChanged(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", image("v1-activitiesfail"), w.gateFromSecret(`{"note": "warehouse"}`))
	f.await(messageHas("the [redacted] does not answer"))
	w.promises.forbidInOutput("warehouse")
	f.edit(gate(""))
	f.stays(messageHas("is running"))
}

func TestFailedGateRunsAgainOnlyForAnotherValueInItsSecret(t *testing.T) {
	w := newWorld(t)
	starts := w.counting("StartWorkflowExecution")
	f := w.apply("orders", w.gateFromSecret(`{"fail": "first"}`))
	f.await(gateFailed)
	w.kubectl("", "annotate", "secret/input", "example.test/synced=now")
	w.kubectl("", "patch", "secret/input", "--patch", `{"stringData": {"another": "key"}}`)
	w.restartController()
	f.stays(gateFailed)
	equal(t, "runs", starts.Load(), 1)
	w.kubectl("", "patch", "secret/input", "--patch", `{"stringData": {"order": "{}"}}`)
	f.await(ready)
}

// stepGate gives the first step a gate.
func stepGate(of change) change {
	return func(s *spec) {
		var other spec
		of(&other)
		s.Rollout.Steps[0].Gate = other.Rollout.Gate
	}
}

func TestFailedStepGateWithdrawsTheVersionUntilARetry(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	starts := w.counting("StartWorkflowExecution")
	w.promises.forbidInOutput("hunter2")
	v2 := f.edit(image("v2"), steps("1h", 10), stepGate(w.gateFromSecret(`{"fail": "hunter2"}`)))
	f.await(gateFailed, messageHas("failed: [redacted]"), messageHas("/step-10:"+v2))
	equal(t, "the ramping version", f.rampingBuild(), "")

	w.kubectl("", "patch", "secret/input", "--patch", `{"stringData": {"order": "{}"}}`)
	w.expectCLI(0, "retry orders")
	f.await(notReady(v1alpha1.ReasonRamping))
	w.expectCLI(0, "promote orders")
	f.await(ready)
	equal(t, "runs", starts.Load(), 2)
}

func TestAbortEndsTheGateOfAStep(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running()
	f.write(image("v2-activitiesfail"), steps("1h", 10), stepGate(gate("")), func(s *spec) {
		s.Health = &v1alpha1.Health{OmitErrorMessages: true}
	})
	w.promises.forbidInOutput("warehouse")
	seen := f.await(notReady(v1alpha1.ReasonRamping), messageHas(`its activity "Pack" keeps failing: [omitted]`))
	w.expectCLI(0, "abort orders")
	w.eventually("the gate to be terminated", func() bool {
		id := seen.TargetVersion.TestWorkflows[0].WorkflowID
		return f.workflowStatus(id) == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED
	})
	f.await(aborted)
}
