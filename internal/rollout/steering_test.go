package rollout_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	s.Measurements = map[Percent]Reading[Measurement]{25: Found(Measurement{
		Window: Window{Share: 25}, Counts: analysis.Step{Share: 0.25, Target: analysis.Counts{Started: 20, Bad: bad}, Current: analysis.Counts{Started: 60}},
	}, now)}
}

// mistyped has v2 poll only another queue, and wait for its first step under analysis.
func (s scene) mistyped() {
	s.counted(0, 0)
	s.Routing.Value.Ramping, s.Routing.Value.Share = "", 0
	s.v("v2").Details.Value.Queues = nil
	s.v("v2").polls(now, refundsQueue)
}

// breakSpec makes the spec one whose pods cannot be decoded.
func (s scene) breakSpec() {
	s.StoredStatus = s.status(v1alpha1.WorkerDeploymentStatus{})
	s.Target, s.Spec.Groups, s.Spec.Invalid = "", nil, errors.New("spec.template: no")
	s.AddChildren(nil, nil, nil, nil)
}

// save stores the records that a pass would.
func (s scene) save() {
	for _, memo := range Decide(s.Snapshot).FinalActions {
		if remember, ok := memo.(SaveRevision); ok {
			s.v(remember.Build).Record = remember.Record
		}
	}
}

func (v version) oneCrashingOf(wanted int32) {
	for _, pod := range v.pods(wanted-1, wanted).Groups[0].Pods[wanted-1:] {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	}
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
		{name: "also after a restart of the controller", holds: held(HoldPollers, HoldStep), arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.v("v1").polls(ago(2*time.Minute), ordersQueues...)
			s.NoteOutage()
			s.save()
			s.LastOutage = time.Time{}
			s.v("v1").polls(now, ordersQueues...)
			s.v("v2").polls(ago(2*time.Minute), ordersQueues...)
		}},
		{name: "all of the canary's pods crash, and one of four current ones", does: commits + "; clear the ramp", holds: held(HoldAnalysisFailed), says: "keep crashing", arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.Spec.Groups[0].Spec.Replicas = nil
			s.v("v1").oneCrashingOf(4)
			s.v("v2").oneCrashingOf(1)
		}},
		{name: "half of the canary's pods crash, and a third of the current ones", holds: held(HoldStep), arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.Spec.Groups[0].Spec.Replicas = nil
			s.v("v1").oneCrashingOf(3)
			s.v("v2").oneCrashingOf(2)
		}},
		{name: "an invalid spec does not turn the analysis off", does: commits + "; clear the ramp", holds: held(HoldInvalid, HoldAnalysisFailed), arrange: func(s scene) {
			s.counted(time.Second, 0)
			s.breakSpec()
			s.counted(time.Second, 20)
		}},
		{name: "nor an abort", does: commits + "; clear the ramp", holds: held(HoldInvalid, HoldAborted), arrange: func(s scene) {
			s.v("v2").ramps(10, time.Second)
			s.breakSpec()
			s.asks(v1alpha1.VerbAbort, "v2")
		}},
		{name: "and lets no ramp grow", holds: held(HoldInvalid), arrange: func(s scene) { s.counted(time.Hour, 0); s.breakSpec() }},
		{name: "a record that cannot be parsed holds the rollout", holds: held(HoldRecord), says: "rollcall retry", arrange: func(s scene) {
			s.v("v2").Record = RecordOf(&metav1.ObjectMeta{Annotations: map[string]string{"rollcall.dev/record": `{"verdict": {"mess`}})
		}},
		{name: "and is reported of any other version", does: "make v2 current", says: "RecordUnreadable", arrange: func(s scene) {
			s.v("v1").Record = RecordOf(&metav1.ObjectMeta{Annotations: map[string]string{"rollcall.dev/record": "null"}})
		}},
		{name: "under analysis, a target that polls none of the current queues waits", holds: held(HoldMismatch), says: `polls "refunds" (activity), and none`, arrange: func(s scene) { s.mistyped() }},
		{name: "until it is promoted", does: `ramp v2 to 25%, which does not poll "orders" (activity, workflow)`, arrange: func(s scene) {
			s.mistyped()
			s.asks(v1alpha1.VerbPromote, "v2")
			s.Apply(succeed(Decide(s.Snapshot).Actions))
		}},
		{name: "a queue that cannot be searched is refused by name", holds: held(HoldInvalid), says: `the task queue "say \"hi\""`, arrange: func(s scene) {
			s.counted(time.Hour, 0)
			s.v("v2").polls(now, Queue{`say "hi"`, Workflow})
		}},
		{name: "an input that may not be read is named while the gate awaits its queue", holds: held(HoldUnknown, HoldPollers), says: "forbidden", arrange: func(s scene) {
			s.gated()
			s.GateInput = Failed[GateInput](&Error{Kind: ErrorPermanent, Message: "forbidden"})
			s.v("v1").Details.Value.Queues, s.v("v2").Details.Value.Queues = nil, nil
			s.v("v2").polls(now, refundsQueue).Registration.Value.Created = ago(time.Second)
		}},
		{name: "a step ends on fresh counts", does: "make v2 current", arrange: func(s scene) { s.counted(time.Minute, 1) }},
		{name: "and not on those from before its end", holds: held(HoldUnknown), says: "counts", arrange: func(s scene) {
			s.counted(time.Minute, 1)
			s.Measurements[25] = Found(s.Measurements[25].Value, ago(time.Second))
		}},
		{name: "a count that awaits its turn is not asked for sooner", holds: held(HoldUnknown), says: "counts", looksIn: 4 * time.Second, arrange: func(s scene) {
			s.counted(time.Minute, 1)
			s.Measurements[25], s.MeasurementDeferredUntil = Found(s.Measurements[25].Value, ago(time.Second)), now.Add(4*time.Second)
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
		"does not know that verb":           func(s scene) { s.Spec.Requests = []Request{{Verb: "demote", Build: "v2"}} },
		"the spec is invalid":               func(s scene) { s.breakSpec(); s.asks(v1alpha1.VerbPromote, "v2 full") },
		"may lack some of its worker groups": func(s scene) {
			s.grouped("flows", "gpu")
			s.add("v0", time.Hour)
			s.asks(v1alpha1.VerbRollback, "v2 to=v0")
		},
		"v2 is the target":      func(s scene) { s.asks(v1alpha1.VerbRollback, "v2 to=v2") },
		`managed by "a-person"`: func(s scene) { s.Routing.Value.Manager = "a-person"; s.asks(v1alpha1.VerbAbort, "v2") },
	} {
		s := newScene()
		arrange(s)
		record := Decide(s.Snapshot).Actions[0].(CommitRecord).Record
		if answer := record.Answers[0]; answer.Accepted || !strings.Contains(answer.Message, want) || record.Steering != (Steering{}) {
			t.Errorf("want a refusal with %q, got %+v", want, record)
		}
	}
}

func TestDefaultRollbackPassesOverBadBuilds(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(v3 version)
		want    BuildID
	}{
		"a good one":  {func(version) {}, "v3"},
		"aborted":     {func(v version) { v.Record.Steering.Aborted = true }, "v1"},
		"withdrawn":   {func(v version) { v.Record.Verdict = &Verdict{} }, "v1"},
		"record lost": {func(v version) { v.Record.Unreadable = `"?"` }, "v1"},
		"rolled back": {func(v version) { v.s.v("v1").becameCurrent(2 * time.Hour) }, "v1"},
		"and forgotten": {func(v version) {
			v.s.add("v0", 10*time.Hour).becameCurrent(2 * time.Hour)
			v.s.save()
			v.s.Versions = v.s.Versions[1:]
		}, "v1"},
		// It had been registered for longer, but it was never current before.
		"followed by one that was retried": {func(v version) {
			late := v.s.add("v0", 99*time.Hour)
			late.becameCurrent(2 * time.Hour)
			late.Record.FirstCurrent.Time, late.Record.Steering.Aborted = ago(2*time.Hour), true
		}, "v3"},
	} {
		s := newScene()
		s.add("v3", 4*time.Hour).becameCurrent(3 * time.Hour)
		c.arrange(s.v("v3"))
		s.v("v2").becameCurrent(time.Minute)
		s.asks(v1alpha1.VerbRollback, "v2")
		if got := Decide(s.Snapshot).Actions[0].(CommitRecord).Record.Steering.RollbackTo; got != c.want {
			t.Errorf("if the version before is %s, it goes to %q, want %s", name, got, c.want)
		}
	}
}

func TestAnAbortStaysWithItsBuildAndAPauseDoesNot(t *testing.T) {
	s := newScene()
	s.v("v2").Record.Steering = Steering{Aborted: true, Paused: true, RollbackTo: "v0"}
	s.Target = "v1"
	if s.save(); s.v("v2").Record.Steering != (Steering{Aborted: true}) {
		t.Errorf("once the spec has moved on, the record has %+v", s.v("v2").Record.Steering)
	}
}

func TestRollbackGoesOnWhenTheSpecIsRevertedMeanwhile(t *testing.T) {
	for _, strategy := range []v1alpha1.Strategy{v1alpha1.StrategyProgressive, v1alpha1.StrategyManual} {
		s := newScene()
		s.steps(10)
		s.gated()
		s.Spec.Strategy = strategy
		s.v("v1").Record.Steering = Steering{Aborted: true, RollbackTo: "v2"}
		s.save()
		if does := actionsOf(Decide(s.Snapshot)); !strings.Contains(does, "v2") || !Decide(s.Snapshot).Route.Rollback || len(Decide(s.Snapshot).Holds) > 0 {
			t.Errorf("under %s, it does %q", strategy, does)
		}
		// The version that still serves is the one that was aborted.
		s.asks(v1alpha1.VerbRollback, "v2")
		if answer := Decide(s.Snapshot).Actions[0].(CommitRecord).Record.Answers[0]; answer.Accepted {
			t.Errorf("a second rollback is answered with %q", answer.Message)
		}
	}
}

func TestRecordOfTheFirstReleaseIsBroughtUpToDate(t *testing.T) {
	s := newScene()
	s.add("v0", 10*time.Hour).drained(time.Minute).HasRevision = true
	s.StoredStatus.History = []v1alpha1.RolloutRecord{{BuildID: "v0", Outcome: v1alpha1.RolloutCompleted, EndedAt: new(metav1.NewTime(ago(9 * time.Hour)))}}
	s.v("v1").Record.DroppedQueues = []Queue{{"host/orders-v0-5d9c7b4f6-qq7zw", Activity}, {"orders-batch-queue", Activity}}
	s.save()
	if got := s.v("v0").Record.LastCurrent.Time; !got.Equal(ago(9 * time.Hour)) {
		t.Errorf("on a server that does not say so, v0 was last current at %s", got)
	}
	if got := s.v("v1").Record.DroppedQueues; len(got) != 1 || got[0].Name != "orders-batch-queue" {
		t.Errorf("the dropped queues are %v", got)
	}
}

func TestRequestsThatCameWithTheObjectAreNotCarriedOut(t *testing.T) {
	for _, verb := range Verbs {
		s := newScene()
		s.steps(10)
		s.v("v2").ramps(10, time.Second)
		s.NoStatusYet = true
		s.asks(verb, "v2")
		s.StoredStatus, s.NoStatusYet = s.status(v1alpha1.WorkerDeploymentStatus{}), false
		if does := actionsOf(Decide(s.Snapshot)); does != "" || s.StoredStatus.Answers[0].Accepted {
			t.Errorf("after %s, it does %q, and answers %+v", verb, does, s.StoredStatus.Answers)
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
	if record := plan.Actions[0].(CommitRecord).Record; plan.Overdue || actionsOf(plan) != commits || len(record.Gates) != 1 || !record.Answers[0].Accepted {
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
