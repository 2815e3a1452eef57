package workload_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/workload"
)

func TestStepGateIDs(t *testing.T) {
	w := workload.Worker{Namespace: "shop", Name: "orders"}
	if id := w.StepGateID("v2", 10, "mail"); id != "test-shop/orders/step-10:v2-mail" {
		t.Errorf("the ID is %q", id)
	}
	for _, queue := range []string{"mail", "a/step-5:b", "$1"} {
		plain := w.GateID("v2", queue)
		for _, id := range []string{plain, w.StepGateID("v2", 1, queue), w.StepGateID("v2", 99, queue)} {
			if got := workload.WithoutStep(id); got != plain {
				t.Errorf("%q without its step is %q", id, got)
			}
		}
	}
}
