package conditions_test

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/pkg/conditions"
)

func ExampleSet_Derive() {
	set := conditions.Set{Parts: []string{"BrokerReady", "SinkReady"}, ReadyReason: "Delivering"}
	derived := set.Derive(nil, []metav1.Condition{
		conditions.Unknown("BrokerReady", "Starting", "The broker is starting."),
		conditions.False("SinkReady", "Sink not found", "There is no Service orders."),
	}, 1, time.Now())
	for _, c := range derived {
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	// Output:
	// BrokerReady Unknown Starting
	// Ready False SinkNotFound
	// Reconciling True SinkNotFound
	// SinkReady False SinkNotFound
}

func ExampleAll() {
	all := conditions.All("DependenciesReady", "AllReady", []metav1.Condition{
		conditions.Unknown("Ready", "Running", "The Job is running."),
		conditions.True("Ready", "Bound", ""),
		conditions.False("Ready", "DiskFull", "The database is full."),
	})
	fmt.Println(all.Status, all.Reason, all.Message)
	// Output: False DiskFull The database is full. The Job is running.
}

func ExampleUnion() {
	inputs := []metav1.Condition{
		conditions.True("StoreDegraded", "Unreachable", "It does not answer."),
		conditions.Unknown("CacheDegraded", "Starting", "It is filling."),
		conditions.True("CacheAvailable", "Synced", ""),
	}
	for _, union := range []metav1.Condition{
		conditions.Union("Degraded", metav1.ConditionFalse, inputs),
		conditions.Union("Available", metav1.ConditionTrue, inputs),
		conditions.Union("Progressing", metav1.ConditionFalse, inputs),
	} {
		fmt.Printf("%s %s %q\n", union.Status, union.Reason, union.Message)
	}
	// Output:
	// True Cache_Starting::Store_Unreachable "CacheDegraded: It is filling.\nStoreDegraded: It does not answer."
	// True AsExpected ""
	// Unknown NoData ""
}
