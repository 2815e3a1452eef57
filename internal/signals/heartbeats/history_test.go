package heartbeats

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
)

func TestHistoryTurnsTotalsIntoIntervals(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2026, 1, 5, 12, minute, 0, 0, time.UTC) }
	var h history
	see := func(minute int, total, last int64) {
		counters := state.TaskCounters{Total: state.Attempts{Processed: total}, LastInterval: state.Attempts{Processed: last}}
		h.add([]state.Heartbeat{
			{Build: "v1", Worker: "a", At: at(minute), Interval: time.Minute, Activities: counters},
			{Build: "v1", Worker: "shutting down"},
		}, at(minute))
	}
	see(1, 1000, 10)
	see(1, 1000, 10)
	see(3, 1050, 20) // We missed a heartbeat.
	see(4, 5, 30)    // The total has overflowed.
	want := []analysis.Interval{
		{From: at(0), Until: at(1), Processed: 10}, {From: at(1), Until: at(3), Processed: 50},
		{From: at(3), Until: at(4), Processed: 30},
	}
	if got := h.workers("v1", state.Activity); len(got) != 1 || !got[0].Alive || !slices.Equal(got[0].Recent, want) {
		t.Errorf("got %+v", got)
	}
	if h.neverUsed(state.Activity, "v1") || !h.neverUsed(state.Nexus, "v1") || h.neverUsed(state.Nexus, "v2") {
		t.Error("only the Nexus handlers of v1 are known to be unused")
	}
	if h.add(nil, at(6)); h.workers("v1", state.Activity)[0].Alive {
		t.Error("a worker is alive two minutes after its last heartbeat")
	}
	if h.add(nil, at(15)); len(h.byWorker) > 0 {
		t.Error("a worker that is gone is never forgotten")
	}
}
