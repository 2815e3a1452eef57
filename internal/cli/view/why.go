package view

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
)

// Why shows the root cause first, and below it the objects that lead there.
func (s *Screen) Why(w explain.Worker, e explain.Explanation) {
	tone := w.Health().Tone
	s.Mark(0, tone, "%s: %s", w.Name, w.WithWorkProblems(e.State))
	s.Mark(0, explain.Plain, "%s", strings.TrimSpace(e.Cause+" "+e.Advice))
	if len(e.Chain) > 1 && w.Is(v1alpha1.ConditionReady) {
		s.findings(nil, e.Chain[1:])
	} else if len(e.Chain) > 1 {
		s.Heading("From the symptom to the cause")
		var chain []Node
		for _, link := range slices.Backward(e.Chain) {
			chain = []Node{{Tone: tone, Text: link.Subject + ": " + link.Says, Branches: chain}}
		}
		s.Tree(chain...)
	}
	if w.AnalysisFailed() && len(w.Target().Analysis.Signals) > 0 {
		s.Heading("Signals of the analysis")
		s.signals(w)
	}
	s.findings(e.Holds, e.Problems)
	if len(e.KeptBy) > 0 {
		s.Heading("Old versions")
	}
	for _, link := range e.KeptBy {
		s.Mark(2, explain.Idle, "%s is kept by %s.", link.Subject, link.Says)
	}
	if len(e.Next) > 0 {
		s.Heading("Next")
	}
	for _, command := range e.Next {
		s.Command(command...)
	}
	s.OpenWorkflows(w)
	s.move(w)
	s.Notes(w.Notes)
}
