package rollout_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	. "github.com/rollcall/rollcall/internal/rollout"
)

const commits = "store the ControllerRevision of v2"

func (s scene) asks(verb v1alpha1.Verb, value string) {
	s.Spec.Requests = append(s.Spec.Requests, ParseRequests(map[string]string{verb.Annotation(): value})...)
}

// counted makes v2 ramp under analysis for a time, with so many of its 20 workflows bad.
func (s scene) counted(since time.Duration, bad int64) {
	s.steps(25)
	s.v("v2").ramps(25, since)
	s.Spec.Analysis = analysis.NewPolicy(v1alpha1.Rollout{Strategy: v1alpha1.StrategyProgressive, Analysis: &v1alpha1.Analysis{}})
	s.Tallies = map[Percent]Reading[Tally]{25: Found(Tally{
		Window: Window{Share: 25}, Counts: analysis.Step{Share: 0.25, Target: analysis.Counts{Started: 20, Bad: bad}, Current: analysis.Counts{Started: 60}},
	}, now)}
}

func TestSteeringAndAnalysis(t *testing.T) {
	decideAll(t, []situation{
		{name: "a promotion is stored before traffic grows", does: commits, arrange: func(s scene) {
			s.steps(10)
			s.v("v2").ramps(10, time.Second)
			s.asks(v1alpha1.VerbPromote, "v2")
		}},
		{name: "a stored promotion ends one step", does: "ramp v2 to 50%", arrange: func(s scene) {
			s.steps(10, 50)
			s.v("v2").ramps(10, time.Second).Record.Steering.Promotion = &Promotion{From: 10}
		}},
		{name: "and not the next", holds: held(HoldStep), says: "step 2", arrange: func(s scene) {
			s.steps(10, 50)
			s.v("v2").ramps(50, time.Second).Record.Steering.Promotion = &Promotion{From: 10}
		}},
		{name: "a full promotion does not skip the gate", holds: held(HoldGate), says: "is running", arrange: func(s scene) {
			s.gated()
			s.v("v2").gate(v1alpha1.WorkflowRunning).Record.Steering.Promotion = &Promotion{Full: true}
		}},
		{name: "an abort clears the ramp in the same pass", does: commits + "; clear the ramp", holds: held(HoldAborted), says: "rollcall retry orders -n shop", arrange: func(s scene) {
			s.v("v2").ramps(10, time.Second)
			s.asks(v1alpha1.VerbAbort, "v2")
		}},
		{name: "a verdict is stored, and clears the ramp, also during a pause", does: commits + "; clear the ramp", holds: held(HoldAnalysisFailed), says: "20 of its 20", arrange: func(s scene) {
			s.counted(time.Second, 20)
			s.v("v2").Record.Steering.Paused = true
		}},
		{name: "a verdict that could not be stored still stands", does: commits, holds: held(HoldAnalysisFailed), says: "It was bad.", arrange: func(s scene) {
			s.v("v2").UnsavedVerdict = &Verdict{Message: "It was bad."}
		}},
		{name: "workflows of an earlier step fail late", does: commits + "; clear the ramp", holds: held(HoldAnalysisFailed), says: "At 25%", arrange: func(s scene) {
			s.counted(time.Hour, 20)
			window := Window{Share: 25}
			window.Since.Time = ago(time.Hour)
			s.v("v2").Record.Windows = []Window{window}
			s.Routing.Value.Share, s.Routing.Value.ShareSince = 50, ago(time.Second)
		}},
		{name: "a ramping version that loses its pollers is withdrawn", does: commits + "; clear the ramp", holds: held(HoldAnalysisFailed), says: "lost all", arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.v("v2").polls(ago(2*time.Minute), s.v("v2").Queues()...)
		}},
		{name: "but not while it may be coming back from an outage", holds: held(HoldPollers, HoldStep), arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.v("v2").polls(ago(2*time.Minute), s.v("v2").Queues()...)
			s.LastOutage = ago(time.Minute)
		}},
		{name: "a step ends on fresh counts", does: "make v2 current", arrange: func(s scene) { s.counted(time.Minute, 1) }},
		{name: "and not on those from before its end", holds: held(HoldUnknown), says: "counts", arrange: func(s scene) {
			s.counted(time.Minute, 1)
			s.Tallies[25] = Found(s.Tallies[25].Value, ago(time.Second))
		}},
		{name: "a count that awaits its turn is not asked for sooner", holds: held(HoldUnknown), says: "counts", looksIn: 4 * time.Second, arrange: func(s scene) {
			s.counted(time.Minute, 1)
			s.Tallies[25], s.TallyTurn = Found(s.Tallies[25].Value, ago(time.Second)), now.Add(4*time.Second)
		}},
		{name: "an identity that the incumbent used is replaced before a record is deleted", does: "claim the manager identity; delete Temporal's record of v1", arrange: func(s scene) {
			s.finished().drained(100 * time.Hour).withoutDeployment()
			s.Routing.Value.Manager, s.Settings.FormerIdentities = "formerly", []string{"formerly"}
		}},
	})
}

func TestRequestsThatMakeNoSenseAreAnsweredAndChangeNothing(t *testing.T) {
	for want, arrange := range map[string]func(scene){
		`is for "v1", and the target is v2`: func(s scene) { s.asks(v1alpha1.VerbAbort, "v1") },
		`is for "true"`:                     func(s scene) { s.asks(v1alpha1.VerbPause, "true") },
		`"--full" is not understood`:        func(s scene) { s.asks(v1alpha1.VerbPromote, "v2 --full") },
		"over 256 characters":               func(s scene) { s.asks(v1alpha1.VerbPause, "v2 at="+strings.Repeat("9", 300)) },
		"no step of v2 has begun":           func(s scene) { s.asks(v1alpha1.VerbPromote, "v2") },
		"v2 is the target":                  func(s scene) { s.asks(v1alpha1.VerbRollback, "v2 to=v2") },
		`managed by "a-person"`:             func(s scene) { s.Routing.Value.Manager = "a-person"; s.asks(v1alpha1.VerbAbort, "v2") },
	} {
		s := newScene()
		arrange(s)
		record := Decide(s.Snapshot).Actions[0].(Commit).Record
		if answer := record.Answers[0]; answer.Accepted || !strings.Contains(answer.Message, want) || record.Steering != (Steering{}) {
			t.Errorf("want a refusal with %q, got %+v", want, record)
		}
	}
}

func TestRetryOfAnOverdueRampRestartsOnlyItsDeadline(t *testing.T) {
	s := newScene()
	s.steps(25, 50)
	s.gated()
	v := s.v("v2").ramps(25, time.Hour).pods(0, 1)
	v.Record.Gates = []GateRun{{Queue: "orders", RunID: "run", Status: v1alpha1.WorkflowCompleted}}
	v.Record.Wait.Generation, v.Record.Wait.Since.Time = s.Spec.Generation, ago(30*time.Minute)
	if !Decide(s.Snapshot).Overdue {
		t.Fatal("the ramp should be overdue")
	}
	s.asks(v1alpha1.VerbRetry, "v2")
	plan := Decide(s.Snapshot)
	if record := plan.Actions[0].(Commit).Record; plan.Overdue || actionsOf(plan) != commits || len(record.Gates) != 1 || !record.Answers[0].Accepted {
		t.Errorf("does %q, is overdue: %t, and stores %+v", actionsOf(plan), plan.Overdue, record)
	}
}

func TestAnyRequestIsAnsweredOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScene(t)
		if !s.Routing.Known() {
			return
		}
		s.asks(rapid.SampledFrom(Verbs).Draw(t, "verb"), rapid.StringMatching(`v[1-4]( full| to=v[1-5]| at=1|\t|\PC){0,2}`).Draw(t, "value"))
		for _, want := range []bool{true, false} {
			plan := Decide(s.Snapshot)
			if got := strings.HasPrefix(actionsOf(plan), "store the ControllerRevision"); got != want {
				t.Fatalf("does %q", actionsOf(plan))
			}
			s.Apply(succeed(plan.Actions))
		}
	})
}
