package view

import (
	"cmp"
	"fmt"
	"slices"
)

// SortWorstFirst puts the worst first.
func SortWorstFirst(workers []Worker) {
	slices.SortFunc(workers, func(a, b Worker) int {
		return cmp.Or(cmp.Compare(b.Verdict().Tone, a.Verdict().Tone), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// List is a line for each object. A wide screen gets the message too.
func (s *Screen) List(workers []Worker, withNamespace bool) {
	const wide = 120
	header, rows := []string{"NAME", "STATE", "CURRENT", "TARGET", "AGE"}, []Row(nil)
	if s.Width >= wide {
		header = append(header, "MESSAGE")
	}
	for _, w := range workers {
		name, target, verdict := w.Name, w.Target().BuildID, w.Verdict()
		if withNamespace {
			name = w.Namespace + "/" + name
		}
		if share := w.Target().RampPercentage; share != nil {
			target = fmt.Sprintf("%g%%:%s", *share, target)
		} else if target == w.Current() {
			target = ""
		}
		rows = append(rows, Row{verdict.Tone, []string{
			name, verdict.State, cmp.Or(w.Current(), "-"), cmp.Or(target, "-"), s.since(w.CreationTimestamp.Time), verdict.Message,
		}[:len(header)]})
	}
	s.Table(header, rows)
}
