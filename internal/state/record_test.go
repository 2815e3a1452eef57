package state_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// The parts of a Record are embedded, and encoding/json silently drops two fields with the same name.
func TestRecordKeepsItsStoredFormat(t *testing.T) {
	const stored = `{"connection":{"name":"temporal","cluster":true},"registered":true,"current":true,
"firstCurrent":"2026-01-05T10:00:00.000000Z","lastCurrent":"2026-01-05T11:00:00.000000Z","rolledBack":true,
"wait":{"since":"2026-01-05T11:00:00.000000Z","generation":3},
"gates":[{"queue":"orders","runID":"r","status":"Failed","error":"no","activity":"A","definition":"d"}],"retries":2,
"stepGates":[{"step":5,"queue":"orders","runID":"r","status":"Running"}],
"windows":[{"share":5,"since":"2026-01-05T11:00:00.000000Z"}],
"verdict":{"message":"Bad.","gateID":"g","counts":{"target":{"started":9,"bad":8},"current":{"started":7,"bad":1}}},
"replaces":"v1","outageSeen":true,
"reportedVerdict":{"message":"Bad.","counts":{"target":{"started":9,"bad":8},"current":{"started":7,"bad":1}}},
"lastOutage":"2026-01-05T11:00:00.000000Z","takesQueuesFrom":["shop/mail"],
"steering":{"paused":true,"promotion":{"from":5,"full":true},"aborted":true,"rollbackTo":"v1"},
"answers":[{"verb":"pause","value":"v2","accepted":true,"message":"Paused.","time":"2026-01-05T11:00:00Z"}],
"finishedJobs":["Job.batch/migrate"],"deadPollsUntil":"2026-01-05T11:00:00.000000Z","sizedFor":5,"replicas":{"gpu":3},
"droppedQueues":[{"name":"mail","type":"activity"}],"joinedGroups":["gpu"],
"abandonedQueues":[{"name":"old","type":"workflow"}],"labels":["team"],"patched":{"gpu":"abc"},
"wakeUntil":"2026-01-05T11:00:00.000000Z","queriedUntil":"2026-01-05T11:00:00.000000Z",
"pinnedUntil":"2026-01-05T11:00:00.000000Z",
"sources":{"v1":{"since":"2026-01-05T11:00:00.000000Z","until":"2026-01-05T11:00:00.000000Z"}},
"move":{"request":{"value":"v1","selection":{"from":"v1","types":["A"],"workflowIDs":["a"],"stuck":true},
"to":"v2","reset":true,"unchecked":true,"dryRun":true},
"owner":"uid","phase":"Restoring","outcome":"Failed","why":"Bad.","workflowID":"a","harmful":true,
"found":{"workflows":{"open":2,"countedAt":"2026-01-05T11:00:00Z"},"examples":["a"]},"moved":1,"restored":1,
"trial":[{"run":{"workflowID":"a","runID":"r"},"type":"A","wasPinned":true,"wasMoved":true,"wasStuck":true}],
"trialSince":"2026-01-05T11:00:00.000000Z","checkedTypes":["B"],"usesPins":true,
"startedAt":"2026-01-05T11:00:00.000000Z","progressAt":"2026-01-05T11:00:00.000000Z",
"endedAt":"2026-01-05T11:00:00.000000Z"},
"approvals":[{"share":5,"groups":["release"],"approved":true}],
"fingerprints":{"Secret/a":"k:h"},
"restart":{"since":"2026-01-05T11:00:00.000000Z","sources":["Secret/a"],"failure":"no"},
"retiredAt":"2026-01-05T11:00:00.000000Z","unreadable":"?"}`
	record := state.RecordOf(&metav1.ObjectMeta{Annotations: map[string]string{workload.AnnotationRecord: stored}})
	var want, got map[string]any
	if err := errors.Join(json.Unmarshal([]byte(stored), &want),
		json.Unmarshal([]byte(record.Encode()), &got)); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	fields := 0
	for part := range reflect.TypeFor[state.Record]().Fields() {
		fields += part.Type.NumField()
	}
	if fields != len(want) {
		t.Errorf("a Record has %d fields, and this test has %d: add the new field to the JSON above", fields, len(want))
	}
}
