package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	. "github.com/rollcall/rollcall/internal/rollout"
)

func (s scene) status(stored v1alpha1.WorkerDeploymentStatus) v1alpha1.WorkerDeploymentStatus {
	return report.Status(stored, report.Input{Snapshot: s.Snapshot, Plan: Decide(s.Snapshot)})
}

// Each row begins with v2 current and Ready, and then something happens.
func TestWhatTheStatusMakesOfFailedReads(t *testing.T) {
	temporalFails := func(s scene, since time.Duration) {
		s.Routing, s.Queues, s.FailingSince = Failed[Routing](outage), nil, ago(since)
		for _, v := range s.Versions {
			v.Registration, v.Details, v.Pinned = Reading[Registration]{}, Reading[Details]{}, Reading[Pinned]{}
		}
	}
	queueFails := func(s scene, since time.Duration) {
		s.v("v2").polls(ago(time.Hour), ordersQueues[0])
		s.Heartbeats.Value = []Heartbeat{{Build: "v2"}}
		s.Queues[ordersQueues[1]], s.FailingSince = Failed[QueueState](outage), ago(since)
	}
	for name, c := range map[string]struct {
		happen                   func(scene)
		ready, available, events string
	}{
		"Temporal has failed for 14 s": {
			func(s scene) { temporalFails(s, 14*time.Second) }, "True RolloutComplete", "True ActivePollers", "",
		},
		"Temporal has failed for 15 s": {
			func(s scene) { temporalFails(s, 15*time.Second) }, "False TemporalStateFetchFailed", "Unknown PollerStatusUnknown", "TemporalStateFetchFailed",
		},
		"the spec changes just as Temporal fails": {
			func(s scene) { temporalFails(s, time.Second); s.Spec.Generation++ }, "Unknown TemporalStateFetchFailed", "True ActivePollers", "",
		},
		"one queue is confirmed empty, and another could not be read": {
			func(s scene) { queueFails(s, time.Minute) }, "False NoActivePollers", "False NoActivePollers", "NoActivePollers TemporalStateFetchFailed",
		},
		"the same, and that read has only just failed": {
			func(s scene) { queueFails(s, time.Second) }, "False NoActivePollers", "False NoActivePollers", "NoActivePollers",
		},
	} {
		s := newScene()
		s.finished()
		s.Versions = s.Versions[1:]
		s.v("v2").Record.Current = true
		before := s.status(v1alpha1.WorkerDeploymentStatus{})
		c.happen(s)
		after := s.status(before)

		var got, events []string
		for _, conditionType := range []string{"Ready", "Available"} {
			condition := meta.FindStatusCondition(after.Conditions, conditionType)
			got = append(got, fmt.Sprint(condition.Status, " ", condition.Reason))
		}
		for _, event := range report.Events(before, after) {
			events = append(events, string(event.Reason))
		}
		if got[0] != c.ready || got[1] != c.available || strings.Join(events, " ") != c.events || after.CurrentVersion.BuildID != "v2" {
			t.Errorf("%s: Ready and Available are %q, and the events %q", name, got, events)
		}
	}
}
