package traffic_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

func TestHoldRulesIsComplete(t *testing.T) {
	declared := Constants(t, "../../../api/v1alpha1/holds.go", "HoldType")
	RequireInManual(t, "../../../docs/holds.md", declared...)
	// Only a release that has no version yet may hide a stall, which is then about the release before it.
	hidesStall := func(rule traffic.HoldRule) bool {
		return !rule.Stalls && rule.Progressing != v1alpha1.ReasonWaitingForConfiguration
	}
	var listed []string
	for i, rule := range traffic.HoldRules {
		listed = append(listed, string(rule.Type))
		switch {
		case rule.Reason == "":
			t.Errorf("%s has no Reason", rule.Type)
		case rule.Reason == v1alpha1.ReasonPaused && rule.Type != v1alpha1.HoldPaused,
			rule.Reason == v1alpha1.ReasonAborted && rule.Type != v1alpha1.HoldAborted,
			rule.Reason == v1alpha1.ReasonAnalysisFailed && rule.Type != v1alpha1.HoldAnalysisFailed:
			t.Errorf("%s needs another reason: a lost record is rebuilt from the reason %s", rule.Type, rule.Reason)
		case rule.Verb != "" && steering.VerbNamed(rule.Verb).Name == "":
			t.Errorf("%s names the unknown verb %s", rule.Type, rule.Verb)
		case rule.Stalls && rule.Progressing != "":
			t.Errorf("%s stalls the rollout, so it cannot be Progressing", rule.Type)
		case rule.Stalls && slices.ContainsFunc(traffic.HoldRules[:i], hidesStall):
			t.Errorf("%s stalls the rollout, so it must come before every rule that does not", rule.Type)
		}
	}
	if diff := gocmp.Diff(slices.Sorted(slices.Values(declared)), slices.Sorted(slices.Values(listed))); diff != "" {
		t.Errorf("HoldRules needs exactly one row for each HoldType (-declared +listed):\n%s", diff)
	}
}

func TestHoldsNameTheirCauseInTypedFields(t *testing.T) {
	secret := &v1alpha1.HoldObject{APIVersion: "v1", Kind: "Secret", Name: "key"}
	job := &v1alpha1.HoldObject{APIVersion: "batch/v1", Kind: "Job", Name: "migrate"}
	for name, c := range map[string]struct {
		arrange func(Scene)
		want    v1alpha1.Hold
	}{
		"pods": {func(s Scene) { s.V("v2").Pods(0, 1) }, v1alpha1.Hold{Type: v1alpha1.HoldPods, BuildID: "v2"}},
		"a failed gate": {
			func(s Scene) { s.AddGate(); s.V("v2").Gate(v1alpha1.WorkflowFailed) },
			v1alpha1.Hold{Type: v1alpha1.HoldGateFailed, Verb: v1alpha1.VerbRetry, WorkflowID: "test-shop/orders:v2-orders"},
		},
		"a dependency": {
			func(s Scene) { s.Dependencies = []state.Dependency{{Object: job}} },
			v1alpha1.Hold{Type: v1alpha1.HoldDependency, Object: job},
		},
		"a missing Secret": {
			func(s Scene) {
				s.Routing = state.Failed[state.Routing](&state.Error{Kind: state.ErrorSecretMissing, Secret: "key"})
			},
			v1alpha1.Hold{Type: v1alpha1.HoldConnection, Object: secret},
		},
		"a key that Temporal rejects": {
			func(s Scene) {
				ref := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "key"}}
				s.Connections[s.Spec.Connection] = state.Found(v1alpha1.ConnectionSpec{APIKeySecretRef: ref}, Now)
				s.Routing = state.Failed[state.Routing](&state.Error{Kind: state.ErrorDenied})
			},
			v1alpha1.Hold{Type: v1alpha1.HoldUnknown, Object: secret},
		},
	} {
		s := NewScene()
		c.arrange(s)
		got := rollout.Decide(s.Snapshot).Holds[0]
		got.Message, got.Advice = "", ""
		if diff := gocmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAdviceAboutPollersComesOnlyAfterAnUnusualWait(t *testing.T) {
	for readyFor, wantAdvice := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		s := NewScene()
		v2 := s.V("v2")
		v2.Details.Value.Queues = nil
		v2.Groups[0].Pods[0].Status.Conditions[0].LastTransitionTime.Time = Ago(readyFor)
		if hold := traffic.Decide(s.Snapshot).Holds[0]; hold.Type != v1alpha1.HoldPollers ||
			(hold.Advice != "") != wantAdvice {
			t.Errorf("with a pod that has been ready for %s, the hold is %+v", readyFor, hold)
		}
	}
}

func TestEverySignalIsJudgedAndAwaited(t *testing.T) {
	const other analysis.Signal = "other"
	s := NewScene()
	s.Counted(2*time.Minute, 0)
	bad := s.StepMeasurement(analysis.Workflows)
	s.Measurements[other] = nil
	if d := traffic.Decide(s.Snapshot); !d.Held(v1alpha1.HoldUnknown) {
		t.Errorf("the step ends before the second signal has measured it: %+v", d.Result)
	}
	bad.Value.Counts.Target.Bad, bad.Value.BadMeans = 20, "activities failed"
	s.Measurements[other] = map[state.Percent]state.Reading[analysis.Measurement]{25: bad}
	if verdict := traffic.Judge(s.Snapshot).Verdict; verdict == nil ||
		!strings.Contains(verdict.Message, "20 activities failed") {
		t.Errorf("the verdict is %+v", verdict)
	}
}
