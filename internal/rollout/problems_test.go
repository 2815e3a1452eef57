package rollout_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestPodsThatAreOnlyStartingRaiseNoAlarm(t *testing.T) {
	const alarm = "cannot make progress"
	replaced := func(s Scene, since time.Duration) Version {
		v := s.Finished().Pods(0, 1)
		v.Groups[0].Pods[0].CreationTimestamp.Time = Ago(since)
		return v
	}
	Run(t, []Case{
		{Name: "a draining version's pod is new", Arrange: func(s Scene) { replaced(s, time.Second) }},
		{Name: "it has yet to be created", Arrange: func(s Scene) { replaced(s, 0).Groups[0].Pods = nil }},
		{Name: "it is as old as a poll may be", Says: alarm, Arrange: func(s Scene) { replaced(s, 85*time.Second) }},
		{
			Name: "it is one of many in a row", Says: alarm, Arrange: func(s Scene) {
				replaced(s, time.Second).FirstSeenStarting = Ago(85 * time.Second)
			},
		},
		{Name: "it has crashed", Says: alarm, Arrange: func(s Scene) { replaced(s, time.Second).CrashedBesideSidecar(Now) }},
		{Name: "the alarm was raised before", Says: alarm, Arrange: func(s Scene) {
			replaced(s, time.Second)
			s.StoredStatus.Problems = []v1alpha1.Problem{{Reason: v1alpha1.ReasonVersionWithoutWorkers, BuildID: "v1"}}
		}},
	})
}

func TestMissingConfigurationIsReportedBeforeAPodFails(t *testing.T) {
	lacks := func(v Version) {
		v.Record.Registered, v.Groups[0].Missing = true, []workload.Source{
			{Kind: workload.Secret, Name: "database", Key: "password"},
		}
	}
	const says = `does not exist: key "password" of Secret "database"`
	Run(t, []Case{
		{Name: "of a version that runs", Says: says, Arrange: func(s Scene) { lacks(s.Finished()) }},
		{
			Name: "of one that is stopped", Says: says, Arrange: func(s Scene) {
				lacks(s.Finished().Drained(2*time.Hour).Pods(0, 0))
			},
		},
		{Name: "but not of one that never ran", Holds: Held(v1alpha1.HoldPods), Arrange: func(s Scene) {
			lacks(s.V("v2").Pods(0, 1))
			s.V("v2").Record.Registered = false
		}},
	})
}

func TestStrandedTasksAreThoseThatNoVersionTakes(t *testing.T) {
	backlog := func(age, pinnedAge time.Duration) func(Scene) {
		return func(s Scene) {
			s.Finished().Polls(Now, RefundsQueue)
			s.V("v2").Record.DroppedQueues = []state.Queue{RefundsQueue}
			reading := s.Queues[RefundsQueue]
			reading.Value.BacklogAge, reading.Value.PinnedBacklogAge = age, pinnedAge
			s.Queues[RefundsQueue] = reading
		}
	}
	Run(t, []Case{
		{Name: "a task has just come", Arrange: backlog(time.Second, 0)},
		{Name: "it has waited", Arrange: backlog(time.Minute, 0), Says: "TaskQueueStranded"},
		{Name: "it waits for the draining version", Arrange: backlog(time.Minute, 52*time.Second)},
		{
			Name: "that has a backlog too, and a task is far older", Arrange: backlog(time.Hour, time.Minute),
			Says: "TaskQueueStranded",
		},
	})
}
