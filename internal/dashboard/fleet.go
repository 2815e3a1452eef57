package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/explain"
)

// maxRows keeps the page quick. The rows that are left out are the healthiest.
const maxRows = 1000

type fleetView struct {
	Fleet
	Search, Namespace string
	Forbidden         bool
	// Total counts the workers before the search. Hidden counts those that match, and have no row.
	Total, Hidden int
	Groups        []rowGroup
}

type rowGroup struct {
	ID, Title string
	Count     int
	Rows      []row
}

// row has only values, because a template calls methods slowly.
type row struct {
	Namespace, Name, State, Message string
	Tone                            explain.Tone
	Traffic                         explain.Traffic
	OldVersions                     int
}

func rowOf(w explain.Worker) row {
	health := w.Health()
	return row{
		w.Namespace, w.Name, w.WithWorkProblems(health.State), health.Message, toneOf(w), w.Traffic(), w.OldVersionsAlive(),
	}
}

// toneOf makes a rollout that waits for a person stand out too.
func toneOf(w explain.Worker) explain.Tone {
	if w.NeedsPerson() {
		return max(w.Health().Tone, explain.Warning)
	}
	return w.Health().Tone
}

func matches(w explain.Worker, search string) bool {
	words := strings.Fields(strings.ToLower(search))
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{
		w.Namespace + "/" + w.Name, w.WithWorkProblems(w.Health().State), w.Current(), w.Target().BuildID,
	}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (s *server) fleetPage(_ context.Context, r *http.Request) page {
	v := fleetView{Search: r.FormValue("search"), Namespace: strings.TrimSpace(r.FormValue("namespace"))}
	v.Fleet = s.cluster.Fleet(v.Namespace)
	v.Total, v.Forbidden = len(v.Workers), errors.Is(v.Err, ErrForbidden)
	workers := slices.DeleteFunc(v.Workers, func(w explain.Worker) bool { return !matches(w, v.Search) })
	explain.SortWorstFirst(workers)
	var waiting, others []explain.Worker
	for _, w := range workers {
		if w.NeedsPerson() {
			waiting = append(waiting, w)
		} else {
			others = append(others, w)
		}
	}
	room := maxRows
	add := func(id, title string, workers []explain.Worker) {
		group := rowGroup{ID: id, Title: title, Count: len(workers)}
		for _, w := range workers[:min(len(workers), room)] {
			group.Rows = append(group.Rows, rowOf(w))
		}
		if room -= len(group.Rows); len(group.Rows) > 0 {
			v.Groups = append(v.Groups, group)
		}
	}
	add("waiting", "Needs a person", waiting)
	add("others", "Needs nothing", others)
	v.Hidden = max(len(workers)-maxRows, 0)

	p := page{Title: "Fleet", template: "fleet", data: v}
	if len(waiting) > 0 {
		p.Title = fmt.Sprintf("(%d) Fleet", len(waiting))
	}
	if v.Err != nil && !v.Forbidden {
		p.Stale = cannotRead(v.Err)
	}
	return p
}

func cannotRead(err error) string { return fmt.Sprintf("The cluster cannot be read: %v.", err) }
