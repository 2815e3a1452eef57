package view

import (
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
)

// Summary shows the object's name and its health.
func (s *Screen) Summary(w explain.Worker) {
	health := w.Health()
	s.Mark(0, health.Tone, "%s/%s: %s", w.Namespace, w.Name, w.WithWorkProblems(health.State))
	s.Mark(0, explain.Plain, "%s", health.Message)
}

func (s *Screen) findings(holds, problems []explain.Link) {
	if len(holds) > 0 {
		s.Heading("Also waiting for")
	}
	for _, hold := range holds {
		s.Mark(2, explain.Idle, "%s: %s", hold.Subject, hold.Says)
	}
	if len(problems) > 0 {
		s.Heading("Problems")
	}
	for _, problem := range problems {
		s.Mark(2, explain.Warning, "%s: %s", problem.Subject, problem.Says)
	}
}

// Warnings shows the likely mistakes in a spec.
func (s *Screen) Warnings(warnings []v1alpha1.Warning) {
	if len(warnings) > 0 {
		s.Heading("Warnings")
	}
	for _, warning := range warnings {
		s.Mark(2, explain.Warning, "%s: %s", warning.Field, warning.Message)
	}
}

// Notes ends a view with what could not be read.
func (s *Screen) Notes(notes []string) {
	if len(notes) > 0 {
		s.Say("")
	}
	for _, note := range notes {
		s.Say("Note: %s", note)
	}
}
