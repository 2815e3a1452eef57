package e2e

import (
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func reasonsOf(warnings []v1alpha1.Warning) (reasons string) {
	for _, warning := range warnings {
		reasons += string(warning.Reason) + " "
	}
	return reasons
}

func TestWarningsStayInTheStatusUntilTheSpecIsCorrected(t *testing.T) {
	w := newWorld(t)
	f, _ := w.running(image("latest"), env("TEMPORAL_ADDRESS", "secret.example.test:7233"))
	w.promises.forbidInOutput("secret.example.test")
	equal(t, "warnings", reasonsOf(f.await(ready, notDegraded).Warnings), "MutableImageTag VariableOverridden ")
	w.expectCLI(0, "get orders", "spec.template.spec.containers[0].image: The image uses the tag latest")
	w.restartController()
	f.stays(ready)
	f.expectEvents(v1alpha1.ReasonMutableImageTag, 1)

	awaitWarnings := func(want string) {
		t.Helper()
		w.eventually("the template's warnings to be "+want, func() bool {
			var template v1alpha1.WorkerResourceTemplate
			w.check(local.Client.Get(w.ctx, w.key("scaler"), &template))
			return reasonsOf(template.Status.Warnings) == want
		})
	}
	w.template("scaler", `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler,
metadata: {annotations: {build: "{{ build }}"}}, spec: {scaleTargetRef: {}, maxReplicas: 9}}`, "")
	awaitWarnings("ReplicasAndAutoscaler UnknownToken ")
	f.release(image("v2"), env("TEMPORAL_ADDRESS", w.temporal.Address), autoscaled)
	awaitWarnings("UnknownToken ")
	equal(t, "warnings", reasonsOf(f.status().Warnings), "")
}
