package view

import (
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

func (s *Screen) analysis(w explain.Worker) {
	target := w.Target()
	counts := target.Analysis
	if counts == nil {
		return
	}
	tone, title := w.AnalysisTitle()
	s.Heading(title)
	if len(counts.Signals) > 0 {
		s.signals(w)
	} else { // An earlier release wrote these counts.
		s.Mark(2, tone, "%d bad of %s on %s", counts.Target.Bad, state.Count(counts.Target.Started, "workflow"),
			target.BuildID)
		s.Mark(2, explain.Idle, "%d bad of %s on %s", counts.Current.Bad, state.Count(counts.Current.Started, "workflow"),
			w.Baseline())
	}
	if counts.Cause != nil {
		s.Mark(2, explain.Bad, "%s", describeCause(*counts.Cause))
	}
}

func (s *Screen) signals(w explain.Worker) {
	for _, signal := range w.Target().Analysis.Signals {
		if signal.Check != nil {
			s.check(signal, w.Target().BuildID, w.Baseline())
			continue
		}
		text := fmt.Sprintf("%s: %s, %d/%d bad on %s, %d/%d on %s. %s", signal.Name, signal.Result,
			signal.Target.Bad, signal.Target.Total, w.Target().BuildID, signal.Current.Bad, signal.Current.Total, w.Baseline(),
			signal.Message)
		s.Mark(2, explain.SignalTone(signal.Result), "%s", strings.TrimSpace(text))
	}
}

// check leaves out the second value if other is empty.
func (s *Screen) check(signal v1alpha1.SignalStatus, target, other string) {
	text, check := fmt.Sprintf("%s: %s", signal.Name, signal.Result), ptr.Deref(signal.Check, v1alpha1.CheckStatus{})
	if check.TargetValue != "" {
		text += fmt.Sprintf(", %s on %s", check.TargetValue, target)
	}
	if check.CurrentValue != "" && other != "" {
		text += fmt.Sprintf(", %s on %s", check.CurrentValue, other)
	}
	s.Mark(2, explain.SignalTone(signal.Result), "%s", strings.TrimSpace(text+". "+signal.Message))
	// A query is long, and matters when the user asks for it or the check does not pass.
	if check.Query != "" && (other == "" || signal.Result != v1alpha1.SignalPass) {
		s.Mark(4, explain.Idle, "Query: %s", check.Query)
	}
}

// CheckRun shows the results of "rollcall check".
func (s *Screen) CheckRun(build string, results []v1alpha1.SignalStatus) {
	s.Heading("Checks of " + build)
	for _, result := range results {
		s.check(result, build, "")
	}
}

func describeCause(cause v1alpha1.Failure) string {
	text := "Most common failure:"
	if cause.Error != "" {
		text += fmt.Sprintf(" %q", cause.Error)
	}
	text += " in " + explain.PlaceOf(cause)
	if cause.WorkflowID != "" {
		text += fmt.Sprintf(", as in workflow %q", cause.WorkflowID)
	}
	return text
}
