package dashboard

import (
	"encoding/json"
	"net/http"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/steering"
)

// steer takes a verb, and the value of its annotation as the page had it. Cluster adds the time and the user's name.
func (s *server) steer(w http.ResponseWriter, r *http.Request) {
	const maxBody = 8 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	verb := v1alpha1.Verb(r.PostFormValue("verb"))
	requests := steering.ParseRequests(map[string]string{verb.Annotation(): r.PostFormValue("value")})
	switch {
	case s.ReadOnly:
		http.Error(w, "This dashboard is read-only.", http.StatusForbidden)
	case len(requests) != 1 || !requests[0].Valid():
		http.Error(w, "The request is not understood. Load the page again.", http.StatusBadRequest)
	default:
		shown := requests[0]
		request := steering.Request{Verb: verb, Build: shown.Build, Step: shown.Step, To: shown.To}
		request.Stuck, request.DryRun = shown.Stuck, verb == v1alpha1.VerbMove && r.PostFormValue("dry-run") != ""
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.cluster.Steer(r.Context(), keyOf(r), request)) // The browser may have gone.
	}
}
