package operatorstatus_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

func TestMain(m *testing.M) { seeded.Main(m, 500) }

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func ExampleStatus_Next() {
	observed := operatorstatus.Observation{Version: "v1.2.0", Inputs: []metav1.Condition{
		conditions.True("StoreDegraded", "Unreachable", "The store does not answer."),
	}}
	var status operatorstatus.Status
	for _, elapsed := range []time.Duration{0, time.Minute, 3 * time.Minute} {
		status = status.Next(observed, noon.Add(elapsed))
		degraded := meta.FindStatusCondition(status.Conditions, operatorstatus.Degraded)
		fmt.Println(elapsed, degraded.Status, degraded.Reason)
	}
	fmt.Println(status.Versions, meta.FindStatusCondition(status.Conditions, operatorstatus.Available).Reason)
	// Output:
	// 0s False AsExpected
	// 1m0s False AsExpected
	// 3m0s True Store_Unreachable
	// [{operator v1.2.0}] NoData
}

func TestDegradedNeedsTwoUnbrokenMinutesAndOtherWritersSurvive(t *testing.T) {
	inputs := []metav1.Condition{
		conditions.True("StoreDegraded", "Unreachable", ""), conditions.False("StoreDegraded", "Fine", ""),
		conditions.Unknown("StoreDegraded", conditions.ReasonNoData, "As after a restart."),
	}
	foreign := metav1.Condition{Type: "TheirsDegraded", Status: "True", Reason: "Theirs"}
	rapid.Check(t, func(t *rapid.T) {
		healthy := operatorstatus.Observation{Inputs: inputs[1:2], Version: "v1"}
		status := operatorstatus.Status{Conditions: []metav1.Condition{foreign}}.Next(healthy, noon)
		now, badSince := noon, time.Time{}
		for _, pick := range rapid.SliceOf(rapid.SampledFrom([]int{0, 0, 0, 1, 2})).Draw(t, "inputs") {
			now = now.Add(time.Duration(rapid.IntRange(1, 100_000).Draw(t, "pause")) * time.Millisecond)
			if pick == 1 {
				badSince = time.Time{}
			} else if pick == 0 && badSince.IsZero() {
				badSince = now
			}
			observed := operatorstatus.Observation{Inputs: inputs[pick : pick+1]}
			status = status.Next(observed, now)
			degraded, lasted := meta.IsStatusConditionTrue(status.Conditions, operatorstatus.Degraded), now.Sub(badSince)
			if badSince.IsZero() {
				lasted = 0
			}
			if degraded && lasted < 2*time.Minute || !degraded && lasted > 2*time.Minute+time.Second {
				t.Fatalf("Degraded is %t after %s", degraded, lasted)
			}
			diff := cmp.Diff(status, status.Next(observed, now))
			if diff != "" || !slices.Contains(status.Conditions, foreign) || status.Versions[0].Version != "v1" {
				t.Fatalf("not settled, or something is lost: %+v\n%s", status, diff)
			}
		}
	})
}
