package traffic_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// measured sets a signal's measurement of the last window.
func measured(s Scene, signal analysis.Signal, m analysis.Measurement) {
	m.Window = s.AnalysisQuery().Window
	m.Counts.Share = m.Share.Fraction()
	s.Measurements[signal] = map[state.Percent]state.Reading[analysis.Measurement]{m.Share: state.Found(m, Now)}
}

func TestStepWaitsForHeartbeatsOnlyIfTheyAreTheOnlySignal(t *testing.T) {
	expected := analysis.Measurement{Method: analysis.CompareAttempts, Expected: true}
	enough := analysis.Measurement{Method: analysis.CompareAttempts}
	enough.Counts.Target.Started, enough.Counts.Current.Started = 30, 90
	for name, c := range map[string]struct {
		stepAge      time.Duration
		workflows    int64
		heartbeats   analysis.Measurement
		holdOnNoData bool
		want         string
	}{
		"they are expected":             {149 * time.Second, 0, expected, false, "waits up to 2m30s"},
		"they have not come in time":    {150 * time.Second, 0, expected, false, ""},
		"the same, with onNoData: Hold": {150 * time.Second, 0, expected, true, "onNoData is Hold"},
		"they have come":                {2 * time.Minute, 0, enough, true, ""},
		"there are workflows":           {2 * time.Minute, 1, expected, false, ""},
		"there are too few workflows":   {2 * time.Minute, 1, enough, true, "onNoData is Hold"},
	} {
		s := NewScene()
		s.Counted(c.stepAge, 0)
		s.Spec.Analysis.HoldOnNoData = c.holdOnNoData
		measured(s, analysis.Workflows, analysis.Measurement{
			Counts: analysis.Comparison{Current: analysis.Counts{Started: c.workflows}},
		})
		measured(s, analysis.ActivityTasks, c.heartbeats)
		got := traffic.DescribeHolds(s.Snapshot, traffic.Decide(s.Snapshot).Holds, "")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: the holds are %q, want %q", name, got, c.want)
		}
	}
}

func failingActivities() analysis.Measurement {
	return analysis.Measurement{
		Method: analysis.CompareSamples, BadMeans: "activities failed",
		Counts: analysis.Comparison{Target: analysis.Counts{Started: 20, Bad: 20}, Current: analysis.Counts{Started: 20}},
		Failures: []analysis.Failure{
			{WorkflowID: "a", ActivityType: "Pack", Error: "rare"},
			{WorkflowID: "b", ActivityType: "Pack", Error: "card 4111\n\x1b[2Jdeclined"},
			{WorkflowID: "c", ActivityType: "Pack", Error: "card 4222\n\x1b[2Jdeclined"},
		},
	}
}

func TestVerdictNamesItsSignalAndItsCause(t *testing.T) {
	for omit, want := range map[bool]string{
		false: `The most common error is "card 4111 [2Jdeclined" in activity "Pack", as in workflow "b".`,
		true:  `The most common case is in activity "Pack", as in workflow "b".`,
	} {
		s := NewScene()
		s.Counted(time.Second, 0)
		s.Spec.Health.OmitErrorMessages = omit
		measured(s, analysis.Activities, failingActivities())
		record := state.Record{TrafficRecord: traffic.Judge(s.Snapshot)}
		if record.Verdict == nil || !strings.HasSuffix(record.Verdict.Message, want) {
			t.Fatalf("the verdict is %+v", record.Verdict)
		}
		status := record.Verdict.Counts
		if len(status.Signals) != 2 || status.Signals[0].Result != v1alpha1.SignalPass ||
			status.Signals[1].Result != v1alpha1.SignalFail || strings.Join(status.BadWorkflows, "") != "bac" {
			t.Errorf("the status is %+v", status)
		}
		if strings.Contains(record.Encode(), "4111") == omit {
			t.Errorf("with omitErrorMessages %t, the record is %s", omit, record.Encode())
		}
	}
}
