package rollout_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/rollcall/rollcall/internal/rollout"
)

func TestQueuesOfOnePod(t *testing.T) {
	own := func(v version, prefix string) Queue { return Queue{prefix + v.Groups[0].Pods[0].Name, Activity} }
	young := func(s scene) { s.v("v2").Registration.Value.Created = ago(time.Second) }
	decideAll(t, []situation{
		{name: "the next release does not wait for the old one's", does: "make v2 current", arrange: func(s scene) {
			young(s)
			s.v("v1").polls(now, own(s.v("v1"), "host/"))
		}},
		{name: "that of a pod which is gone holds nothing", does: "make v2 current", arrange: func(s scene) {
			s.v("v2").polls(ago(time.Hour), Queue{"orders-v2-5d9c7b4f6-qq7zw", Activity})
		}},
		{name: "that of a pod which is there does", holds: held(HoldPollers), arrange: func(s scene) { s.v("v2").polls(ago(time.Hour), own(s.v("v2"), "")) }},
		{name: "and so does one that is only named after the Deployment", holds: held(HoldPollers), arrange: func(s scene) {
			s.v("v2").polls(ago(time.Hour), Queue{"orders-v2-batch-queue", Activity})
		}},
	})

	s := newScene()
	s.v("v1").polls(now, own(s.v("v1"), ""))
	if !Decide(s.Snapshot).Route.IgnoreMissingQueues {
		t.Error("Temporal would refuse the release while the old pod's queue is in use")
	}
	if s.v("v1").polls(now, refundsQueue); Decide(s.Snapshot).Route.IgnoreMissingQueues {
		t.Error("Temporal must still check a queue that all pods share")
	}
}

func TestIgnoredQueuesAreThoseThatMatchAPattern(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab/\[*]{1,5}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/\[*]{1,6}`).Draw(t, "name")
		s := Snapshot{Spec: Spec{IgnoredQueues: []string{pattern}}}
		v := s.Include("v1")
		v.Details.Value.Queues = []Queue{{name, Activity}}
		if want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name); (len(v.Queues()) == 0) != want {
			t.Fatalf("it is ignored: %t", !want)
		}
	})
}

func TestStrandedTasksAreThoseThatNoVersionTakes(t *testing.T) {
	backlog := func(age, pinnedAge time.Duration) func(scene) {
		return func(s scene) {
			s.finished().polls(now, refundsQueue)
			s.v("v2").Record.DroppedQueues = []Queue{refundsQueue}
			reading := s.Queues[refundsQueue]
			reading.Value.BacklogAge, reading.Value.PinnedBacklogAge = age, pinnedAge
			s.Queues[refundsQueue] = reading
		}
	}
	decideAll(t, []situation{
		{name: "a task has just come", arrange: backlog(time.Second, 0)},
		{name: "it has waited", arrange: backlog(time.Minute, 0), says: "TaskQueueStranded"},
		{name: "it waits for the draining version", arrange: backlog(time.Minute, 52*time.Second)},
		{name: "that has a backlog too, and a task is far older", arrange: backlog(time.Hour, time.Minute), says: "TaskQueueStranded"},
	})
}
