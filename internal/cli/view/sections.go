package view

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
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

// Notes ends a view with what could not be read.
func (s *Screen) Notes(notes []string) {
	if len(notes) > 0 {
		s.Say("")
	}
	for _, note := range notes {
		s.Say("Note: %s", note)
	}
}

// Pinned says what to do about the workflows that are still pinned to a withdrawn target.
func (s *Screen) Pinned(w explain.Worker) {
	target := w.Target()
	if ptr.Deref(target.PinnedWorkflows, 0) == 0 {
		return
	}
	s.Heading(fmt.Sprintf("Pinned to %s: %s", target.BuildID, Count(*target.PinnedWorkflows, "open workflow")))
	if w.Current() == "" || w.Current() == target.BuildID {
		s.Mark(0, explain.Plain, "They keep their workers.")
		return
	}
	// No name and none of our build IDs has a character that a shell treats specially within double quotes.
	query := `"ExecutionStatus='Running' AND TemporalWorkflowVersioningBehavior='Pinned' AND ` +
		`TemporalWorkerDeploymentVersion='` + w.TemporalName() + ":" + target.BuildID + `'"`
	s.Mark(0, explain.Plain, "They keep their workers. To move them to %s, if they replay there:", w.Current())
	s.Command(w.Temporal("workflow update-options", "--query", query,
		"--versioning-override-behavior pinned",
		"--versioning-override-deployment-name "+w.TemporalName(),
		"--versioning-override-build-id "+state.ShellQuote(w.Current()))...)
	s.Mark(0, explain.Plain, "Or to run them again from their start, on the current version:")
	s.Command(w.Temporal("workflow reset", "--query", query, "--type FirstWorkflowTask", "--reason withdrawn")...)
}
