package workload

import (
	"reflect"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func TestATrialReplacesOnePodAndLeavesNoTrace(t *testing.T) {
	rolling := func(surge intstr.IntOrString) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{
			Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge},
		}
	}
	strategies := []appsv1.DeploymentStrategy{
		rolling(intstr.FromString("25%")), rolling(intstr.FromInt32(5)),
		rolling(intstr.FromString("0%")), rolling(intstr.FromInt32(0)), {Type: appsv1.RecreateDeploymentStrategyType},
	}
	rapid.Check(t, func(t *rapid.T) {
		i := rapid.IntRange(0, len(strategies)-1).Draw(t, "strategy")
		before := Worker{Name: "orders"}.Render("v1", Group{Spec: appsv1.DeploymentSpec{
			Strategy: strategies[i], MinReadySeconds: rapid.Int32Range(0, 9).Draw(t, "minReadySeconds"),
		}}, v1alpha1.ConnectionSpec{})
		if rapid.Bool().Draw(t, "restarted before") {
			before.Spec.Template.Annotations[AnnotationRestart] = "earlier"
		}
		trial := before
		for _, restart := range rapid.SliceOfN(rapid.StringMatching(`[a-c]`), 1, 3).Draw(t, "changes") {
			trial = BeginTrial(trial, restart, time.Unix(0, 0))
		}
		surge, unavailable := trial.Spec.Strategy.RollingUpdate.MaxSurge, trial.Spec.Strategy.RollingUpdate.MaxUnavailable
		if !InTrial(trial) || surge.IntVal+unavailable.IntVal != 1 || (surge.IntVal == 1) != (i < 2) {
			t.Fatalf("the trial has the surge %v, and %v unavailable", surge, unavailable)
		}
		if got := CancelTrial(trial); !reflect.DeepEqual(got, before) {
			t.Fatalf("after cancelling: %v", got)
		}
		before.Spec.Template = trial.Spec.Template
		if got := PassTrial(trial); !reflect.DeepEqual(got, before) {
			t.Fatalf("after passing: %v", got)
		}
	})
}
