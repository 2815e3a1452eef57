package view

import (
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
)

// OpenWorkflows shows what keeps each old or withdrawn version, and the command that moves those workflows.
func (s *Screen) OpenWorkflows(w explain.Worker) {
	old := w.OldVersions()
	if len(old) > 0 {
		s.Heading("Workflows on old versions")
	}
	for _, v := range old {
		tone := explain.Idle
		if v.Workflows.Stuck > 0 {
			tone = explain.Warning
		}
		if s.Mark(2, tone, "%s", v.Describe(s.Now)); len(v.Next) > 0 {
			s.Command(v.Next...)
		}
	}
}

func (s *Screen) move(w explain.Worker) {
	if m := w.RecentMove(s.Now); m != nil {
		s.Heading("Move")
		s.Mark(2, explain.MoveTone(m.Phase), "%s", m.Message)
	}
}

// MoveResult shows how a move has ended, or what a dry run has found.
func (s *Screen) MoveResult(m *v1alpha1.MoveStatus) {
	s.Say("%s", m.Message)
	if m.DryRun && len(m.Examples) > 0 {
		s.Say("For example: %s", strings.Join(m.Examples, ", "))
	}
}
