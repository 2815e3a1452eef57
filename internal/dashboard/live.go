package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"time"
)

const (
	// refreshInterval is for what no watch reports, such as pods and times. The page counts three missed ones as stale.
	refreshInterval = 2 * time.Second
	// minGap joins changes that come close together.
	minGap = 100 * time.Millisecond
	// readTimeout ends a read from an API server that does not answer.
	readTimeout = 10 * time.Second
)

// page is one state of a screen.
type page struct {
	Title string
	// Stale says why the data may be out of date.
	Stale string
	// template renders data. It is empty if nothing could be read, so that the browser keeps what it has.
	template string
	data     any
	status   int
}

// update is what the browser gets at each change. HTML is left out while it stays the same.
type update struct {
	Title string `json:"title,omitempty"`
	Stale string `json:"stale"`
	HTML  string `json:"html,omitempty"`
}

type pageFunc func(context.Context, *http.Request) page

func (build pageFunc) render(r *http.Request) (page, string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	p := build(ctx, r)
	if p.template == "" {
		return p, "", nil
	}
	var html bytes.Buffer
	err := templates.ExecuteTemplate(&html, p.template, p.data)
	return p, html.String(), err
}

// serve answers with the whole page. To an EventSource at the same address, it streams the page's changes.
func (s *server) serve(build pageFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == "text/event-stream" {
			s.stream(w, r, build)
			return
		}
		p, html, err := build.render(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(max(p.status, http.StatusOK))
		_ = templates.ExecuteTemplate(w, "layout", struct { // It fails only if the browser has gone.
			Options
			Title, Stale string
			Main         template.HTML
		}{s.Options, p.Title, p.Stale, template.HTML(html)})
	}
}

func (s *server) stream(w http.ResponseWriter, r *http.Request, build pageFunc) {
	w.Header().Set("Content-Type", "text/event-stream")
	for sent := ""; r.Context().Err() == nil; {
		changed, revision := s.cluster.Changed(), s.cluster.Revision(keyOf(r))
		p, html, err := build.render(r)
		next := update{Title: p.Title, Stale: p.Stale}
		if err != nil {
			next.Stale = err.Error()
		} else if html != "" && html != sent {
			next.HTML, sent = html, html
		}
		fmt.Fprint(w, "data: ")
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(next) // Flush reports a browser that has gone.
		if fmt.Fprint(w, "\n"); http.NewResponseController(w).Flush() != nil {
			return
		}
		s.awaitChange(r, changed, revision)
	}
}

// awaitChange ignores other workers' changes if the page is about one worker, because that page reads from the cluster.
func (s *server) awaitChange(r *http.Request, changed <-chan struct{}, revision string) {
	ctx, cancel := context.WithTimeout(r.Context(), refreshInterval)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		time.Sleep(minGap)
		if changed = s.cluster.Changed(); keyOf(r).Name == "" || s.cluster.Revision(keyOf(r)) != revision {
			return
		}
	}
}
