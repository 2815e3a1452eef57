// Package dashboard serves the web page of "rollcall dashboard". It renders what package explain returns, and passes
// requests on. It has no rights of its own, and no logic about rollouts.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
)

// Cluster is what the user's own credentials can see and do.
type Cluster interface {
	// Fleet returns the workers of a namespace, or of all if it is empty, from memory.
	Fleet(namespace string) Fleet
	// Changed returns a channel that is closed at the next change of any worker.
	Changed() <-chan struct{}
	// Revision differs after each change of one worker. It is read from memory.
	Revision(types.NamespacedName) string
	// Detail reads one worker. An error that wraps ErrNotFound or ErrForbidden has a page of its own.
	Detail(context.Context, types.NamespacedName) (Detail, error)
	// Steer makes a request, and waits for the controller's answer. For a dry run, it waits for the result.
	Steer(context.Context, types.NamespacedName, steering.Request) Answer
}

// The errors that are states of a page, and no failures.
var (
	ErrNotFound  = errors.New("not found")
	ErrForbidden = errors.New("forbidden")
)

// Fleet is a list of workers.
type Fleet struct {
	Workers []explain.Worker
	// Namespaces are those with workers that the user may see. Partial is set if the user may not list all namespaces'.
	Namespaces []string
	Partial    bool
	Loading    bool
	// Err wraps ErrForbidden, or says why Workers may be out of date.
	Err error
}

// Detail is one worker, with all that its pages show.
type Detail struct {
	explain.Worker
	Why explain.Explanation
	// Events are sorted, the newest first.
	Events []corev1.Event
	// MayApprove is false if the present step is limited to groups that the user is not in.
	MaySteer, MayApprove bool
}

// Answer is the result of a request.
type Answer struct {
	Accepted bool   `json:"accepted"`
	Message  string `json:"message"`
}

// Options configure a dashboard.
type Options struct {
	// Context names the cluster, so that nobody steers the wrong one.
	Context  string
	ReadOnly bool
	// TemporalUI is the address of Temporal's web UI, without a slash at its end. It may be empty.
	TemporalUI string
}

//go:embed static templates
var files embed.FS

type server struct {
	Options
	cluster Cluster
}

// NewHandler returns the pages. Serve them only behind a Guard.
func NewHandler(cluster Cluster, options Options) http.Handler {
	s, mux := &server{options, cluster}, http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", s.serve(s.fleetPage))
	mux.HandleFunc("GET /workers/{namespace}/{name}", s.serve(s.workerPage("overview")))
	for _, tab := range []string{"versions", "history"} {
		mux.HandleFunc("GET /workers/{namespace}/{name}/"+tab, s.serve(s.workerPage(tab)))
	}
	mux.HandleFunc("POST /workers/{namespace}/{name}/requests", s.steer)
	return mux
}

func keyOf(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}
