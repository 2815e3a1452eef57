package view

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// History shows the past rollouts, newest first, and how people steered each.
func (s *Screen) History(w explain.Worker) {
	if len(w.Status.History) == 0 {
		s.Say("Rollcall has seen no rollout of %s.", w.Name)
	}
	for _, record := range w.Status.History {
		outcome, took := explain.DescribeOutcome(record), "so far "+s.since(record.StartedAt.Time)
		if record.EndedAt != nil {
			took = "took " + state.FormatDuration(record.EndedAt.Sub(record.StartedAt.Time))
		}
		node := Node{
			Tone: explain.OutcomeTone(record.Outcome),
			Text: fmt.Sprintf("%s  %s  %s ago, %s", record.BuildID, outcome, s.since(record.StartedAt.Time), took),
		}
		if record.Image != "" {
			node.Branches = []Node{{Tone: explain.Idle, Text: record.Image}}
		}
		for _, answer := range record.Steering {
			node.Branches = append(node.Branches, Node{
				Tone: explain.Idle,
				Text: fmt.Sprintf("%s, %s ago: %s%s",
					answer.Verb, s.since(answer.Time.Time), answer.Message, state.DescribeRequester(answer)),
			})
		}
		s.Tree(node)
	}
}
