package view

import (
	"cmp"
	"fmt"

	"github.com/rollcall/rollcall/internal/explain"
)

// List shows one line for each object. A wide screen also gets the message.
func (s *Screen) List(workers []explain.Worker, withNamespace bool) {
	const wide = 120
	header, rows := []string{"NAME", "STATE", "CURRENT", "TARGET", "AGE"}, []Row(nil)
	if s.Width >= wide {
		header = append(header, "MESSAGE")
	}
	for _, w := range workers {
		name, target, health := w.Name, w.Target().BuildID, w.Health()
		if withNamespace {
			name = w.Namespace + "/" + name
		}
		if share := w.Target().RampPercentage; share != nil {
			target = fmt.Sprintf("%g%%:%s", *share, target)
		} else if target == w.Current() {
			target = ""
		}
		rows = append(rows, Row{health.Tone, []string{
			name, health.State, cmp.Or(w.Current(), "-"), cmp.Or(target, "-"), s.since(w.CreationTimestamp.Time),
			health.Message,
		}[:len(header)]})
	}
	s.Table(header, rows)
}
