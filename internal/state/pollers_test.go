package state_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/state"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

func TestLiveness(t *testing.T) {
	q, stale := OrdersQueues[0], Ago(2*time.Minute)
	beat := func(at time.Time, working ...state.QueueType) func(Scene) {
		return func(s Scene) {
			s.V("v1").Polls(stale, q)
			s.Heartbeats.Value = []state.Heartbeat{{Build: "v1", Queue: "orders", At: at}}
			for _, task := range working {
				beat := &s.Heartbeats.Value[0]
				map[state.QueueType]*state.Slots{state.Workflow: &beat.WorkflowSlots,
					state.Activity: &beat.ActivitySlots}[task].Used++
			}
		}
	}
	unlisted := func(since time.Duration) func(Scene) {
		return func(s Scene) {
			s.V("v1").Polls(time.Time{}, OrdersQueues...).PollerGaps = map[state.Queue]state.PollerGap{q: {Since: Ago(since)}}
		}
	}
	for name, c := range map[string]struct {
		arrange func(Scene)
		want    state.Liveness
	}{
		"an idle worker polled a minute ago": {func(s Scene) { s.V("v1").Polls(Ago(time.Minute), q) }, state.PollersActive},
		"a reused poll goes stale during the pass": {func(s Scene) {
			s.Queues[q] = state.Found(state.QueueState{LastPoll: map[state.BuildID]time.Time{"v1": Ago(84 * time.Second)}},
				Ago(time.Minute))
			s.Now = Now.Add(2 * time.Second)
		}, state.PollersActive},
		"only another version polls": {
			func(s Scene) { s.V("v1").Polls(stale, OrdersQueues...) }, state.PollersDead,
		},
		"its pods are gone, and still listed": {func(s Scene) { s.V("v1").Pods(0, 1) }, state.PollersDead},
		"its worker has crashed beside a sidecar": {
			func(s Scene) { s.V("v1").CrashedBesideSidecar(Now) }, state.PollersDead,
		},
		"the first container is not the worker": {
			func(s Scene) { s.V("v1").CrashedBesideSidecar(Ago(time.Minute)) }, state.PollersActive,
		},
		"it reports every slot in use":              {beat(Ago(time.Minute), state.Activity), state.PollersBusy},
		"it reports, with no such task in hand":     {beat(Ago(time.Minute), state.Workflow), state.PollersDead},
		"its last report is stale too":              {beat(stale, state.Activity), state.PollersDead},
		"it never reports, and polls for workflows": {func(s Scene) { s.V("v1").Polls(stale, q) }, state.PollersBusy},
		"matching has just restarted":               {unlisted(time.Minute), state.PollersNotListed},
		"nobody came back after that":               {unlisted(2 * time.Minute), state.PollersDead},
		"the queue cannot be read": {func(s Scene) {
			s.V("v1").Polls(stale, OrdersQueues...)
			s.Queues[q] = state.Failed[state.QueueState](Outage)
		}, state.PollersUnknown},
	} {
		s := NewScene()
		c.arrange(s)
		if got := s.Liveness(s.Version("v1"), q); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestIgnoredQueuesAreThoseThatMatchAPattern(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab/\[*]{1,5}`).Draw(t, "pattern"),
			rapid.StringMatching(`[ab/\[*]{1,6}`).Draw(t, "name")
		s := state.Snapshot{Spec: state.Spec{IgnoredQueues: []string{pattern}}}
		v := s.Include("v1")
		v.Details.Value.Queues = []state.Queue{{name, state.Activity}}
		if want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") +
			"$").MatchString(name); (len(v.Queues()) == 0) != want {
			t.Fatalf("it is ignored: %t", !want)
		}
	})
}
