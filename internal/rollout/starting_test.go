package rollout_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestPodsThatAreOnlyStartingRaiseNoAlarm(t *testing.T) {
	const alarm = "cannot make progress"
	replaced := func(s scene, since time.Duration) version {
		v := s.finished().pods(0, 1)
		v.Groups[0].Pods[0].CreationTimestamp.Time = ago(since)
		return v
	}
	decideAll(t, []situation{
		{name: "a draining version's pod is new", arrange: func(s scene) { replaced(s, time.Second) }},
		{name: "it has yet to be created", arrange: func(s scene) { replaced(s, 0).Groups[0].Pods = nil }},
		{name: "it is as old as a poll may be", says: alarm, arrange: func(s scene) { replaced(s, 85*time.Second) }},
		{name: "it is one of many in a row", says: alarm, arrange: func(s scene) { replaced(s, time.Second).FirstSeenStarting = ago(85 * time.Second) }},
		{name: "it has crashed", says: alarm, arrange: func(s scene) { replaced(s, time.Second).besideSidecar(now) }},
		{name: "the alarm was raised before", says: alarm, arrange: func(s scene) {
			replaced(s, time.Second)
			s.StoredStatus.Problems = []v1alpha1.Problem{{Reason: v1alpha1.ReasonVersionWithoutWorkers, BuildID: "v1"}}
		}},
	})
}

func TestMissingConfigurationIsReportedBeforeAPodFails(t *testing.T) {
	lacks := func(v version) {
		v.Record.Registered, v.Groups[0].Missing = true, []workload.Source{{Kind: workload.Secret, Name: "database", Key: "password"}}
	}
	const says = `does not exist: key "password" of Secret "database"`
	decideAll(t, []situation{
		{name: "of a version that runs", says: says, arrange: func(s scene) { lacks(s.finished()) }},
		{name: "of one that is stopped", says: says, arrange: func(s scene) { lacks(s.finished().drained(2*time.Hour).pods(0, 0)) }},
		{name: "but not of one that never ran", holds: held(HoldPods), arrange: func(s scene) { lacks(s.v("v2").pods(0, 1)); s.v("v2").Record.Registered = false }},
	})
}
