package traffic_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// commit stores the target's record, as a reconcile does that begins with a CommitRecord.
func commit(s Scene) {
	if actions := rollout.Decide(s.Snapshot).Actions; len(actions) > 0 && plan.Is[plan.CommitRecord](actions[0]) {
		plan.Apply(s.Snapshot, Succeed(actions[:1]))
	}
}

func TestAnalysisAfterThePromotion(t *testing.T) {
	const saves = "store the ControllerRevision of v2"
	Run(t, []Case{
		{
			Name: "what a version replaces is stored before its promotion", Does: saves,
			Arrange: func(s Scene) { s.Spec.Analysis = &analysis.Policy{AfterPromotion: time.Minute} },
		},
		{
			Name: "the previous version keeps all its pods, and the deadline does not run",
			Arrange: func(s Scene) {
				s.Promoted(9*time.Minute, 0)
				s.Spec.ScaledownDelay, s.Spec.ProgressDeadline = 0, 0
				s.Spec.Groups[0].DrainingReplicas = new(int32(0))
				s.V("v1").Drained(time.Minute)
			},
			Holds: Held(v1alpha1.HoldVerifying), Says: "compares it with v1 for 10m",
		},
		{
			Name:    "the analysis ends with a measurement of the whole time",
			Arrange: func(s Scene) { s.Promoted(10*time.Minute, 0); commit(s) },
		},
		{
			Name: "an old measurement does not end it",
			Arrange: func(s Scene) {
				s.Promoted(10*time.Minute, 0)
				old := s.StepMeasurement(analysis.Workflows)
				s.Measurements[analysis.Workflows][state.All] = state.Found(old.Value, Ago(time.Second))
			},
			Holds: Held(v1alpha1.HoldUnknown), Says: "fresh reading",
		},
		{
			Name: "onNoData applies",
			Arrange: func(s Scene) {
				s.Promoted(10*time.Minute, 0)
				s.Spec.Analysis.HoldOnNoData, s.Spec.Analysis.MinSample = true, 21
			},
			Holds: Held(v1alpha1.HoldAnalysis), Says: "onNoData is Hold",
		},
		{
			Name: "also if there is nothing to compare with",
			Arrange: func(s Scene) {
				s.Promoted(10*time.Minute, 20)
				m := s.StepMeasurement(analysis.Workflows).Value
				m.Counts.Current, s.Spec.Analysis.HoldOnNoData = analysis.Counts{}, true
				measured(s, analysis.Workflows, m)
			},
			Holds: Held(v1alpha1.HoldAnalysis), Says: "v1 has no recent workflows",
		},
		{
			Name:    "a verdict at the last moment still rolls back",
			Arrange: func(s Scene) { s.Promoted(10*time.Minute, 20); commit(s) },
			Does:    "make v1 current", Holds: Held(v1alpha1.HoldAnalysisFailed),
			Says: "After its promotion, 20 of its 20 workflows failed, against 0 of 60 on v1.",
		},
		{
			Name: "so do crashing pods",
			Arrange: func(s Scene) {
				s.Promoted(time.Minute, 0)
				s.V("v2").OneCrashingOf(1)
				commit(s)
			},
			Does: "make v1 current", Holds: Held(v1alpha1.HoldAnalysisFailed), Says: "was withdrawn",
		},
		{
			Name: "but not if the previous version's pods crash too",
			Arrange: func(s Scene) {
				s.Promoted(time.Minute, 0)
				s.V("v1").OneCrashingOf(1)
				s.V("v2").OneCrashingOf(1)
			},
			Holds: Held(v1alpha1.HoldVerifying), Says: "Workflows pinned to v1 cannot make progress",
		},
		{
			Name:    "Report does not roll back",
			Arrange: func(s Scene) { s.Promoted(time.Minute, 20); s.Spec.Analysis.ReportOnly = true; commit(s) },
			Holds:   Held(v1alpha1.HoldVerifying), Says: "stays current because analysis.onFailureAfterPromotion is Report",
		},
		{
			Name:    "traffic never goes back to a withdrawn version",
			Arrange: func(s Scene) { s.Promoted(time.Minute, 20); s.V("v1").Record.Steering.Aborted = true; commit(s) },
			Holds:   Held(v1alpha1.HoldVerifying), Says: "stays current because v1 was withdrawn or aborted too",
		},
		{
			Name:    "promote ends the analysis",
			Arrange: func(s Scene) { s.Promoted(time.Minute, 0); s.Asks(v1alpha1.VerbPromote, "v2"); commit(s) },
		},
		{
			Name:    "an invalid spec does not end it",
			Arrange: func(s Scene) { s.Promoted(time.Minute, 20); s.BreakSpec(); commit(s) },
			Does:    "make v1 current", Holds: Held(v1alpha1.HoldInvalidSpec, v1alpha1.HoldAnalysisFailed), Says: "withdrawn",
		},
	})
}

func TestVerdictAfterThePromotionOutlastsOtherReleases(t *testing.T) {
	s := NewScene()
	s.Promoted(time.Minute, 20)
	commit(s)
	s.Add("v3", time.Minute)
	s.Target = "v3"
	s.Save()
	if s.Target = "v2"; s.WithdrawalOverruled() || s.Destination().Build != "v1" {
		t.Errorf("the record is %s", s.V("v2").Record.Encode())
	}
}

func TestOlderVersionThatWasRolledBackGetsNoFastRollback(t *testing.T) {
	s := NewScene()
	RevertTo(s, time.Minute)
	record := &s.V("v1").Record
	record.Current, record.Verdict = true, &state.Verdict{}
	s.Save()
	if record.Verdict = nil; s.RollingBack() {
		t.Errorf("a retry would skip the gate and the analysis, with the record %s", record.Encode())
	}
}

func TestGatesOfStepsAreNoResults(t *testing.T) {
	s := NewScene()
	s.Counted(time.Second, 0)
	s.GatedStep(time.Second)
	if gates := s.AnalysisQuery().Gates; len(gates) != 1 || gates[0] != stepGateID {
		t.Errorf("the query leaves out %q", gates)
	}
}

func TestWhichPromotionsAreAnalysedAfterwards(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(Scene)
		want    state.BuildID
	}{
		"a new version":    {func(Scene) {}, "v1"},
		"a first version":  {func(s Scene) { s.Routing.Value.Current = "" }, ""},
		"a rollback":       {func(s Scene) { RevertTo(s, time.Minute) }, ""},
		"promote --full":   {func(s Scene) { s.V("v2").Record.Steering.Promotion = &state.Promotion{Full: true} }, ""},
		"an aborted build": {func(s Scene) { s.V("v2").Record.Steering.Aborted = true }, ""},
		"a version that was current before the field was set": {func(s Scene) { s.Finished() }, ""},
	} {
		s := NewScene()
		s.Spec.Analysis = &analysis.Policy{AfterPromotion: time.Minute}
		c.arrange(s)
		if got := traffic.Replaces(s.Snapshot); got != c.want {
			t.Errorf("%s is compared with %q, want %q", name, got, c.want)
		}
	}
}
