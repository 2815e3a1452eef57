package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/rollcall/rollcall/test/intercept"
)

// countingRequests counts the controller's requests to the API server that match.
func (w *world) countingRequests(matches func(intercept.Request) bool) *atomic.Int32 {
	count := &atomic.Int32{}
	w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if matches(r) {
			count.Add(1)
		}
		return forward()
	})
	return count
}

// countingRejectedWrites counts the controller's writes that the API server rejects.
func (w *world) countingRejectedWrites() *atomic.Int32 {
	count := &atomic.Int32{}
	w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		response := forward()
		if r.IsWrite() && !strings.HasPrefix(r.Resource, "connections") && response.Code >= http.StatusBadRequest {
			w.Logf("%s %s: %d", r.Method, r.URL.Path, response.Code)
			count.Add(1)
		}
		return response
	})
	return count
}

// forbid answers the controller's lists of a resource across the cluster with Forbidden, as if the controller
// had only a namespaced Role.
func (w *world) forbid(resource string) (allow func()) {
	return w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if strings.HasSuffix(r.URL.Path, "/"+resource) {
			return intercept.ErrorResponse(http.StatusForbidden, "forbidden")
		}
		return forward()
	})
}
