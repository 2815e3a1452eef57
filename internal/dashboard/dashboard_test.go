package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

type fakeCluster struct {
	workers  []explain.Worker
	err      error
	requests []steering.Request
}

func (c *fakeCluster) Fleet(string) Fleet                 { return Fleet{Workers: slices.Clone(c.workers), Err: c.err} }
func (*fakeCluster) Changed() <-chan struct{}             { return nil }
func (*fakeCluster) Revision(types.NamespacedName) string { return "" }

func (c *fakeCluster) Detail(context.Context, types.NamespacedName) (Detail, error) {
	w := c.workers[0]
	events := []corev1.Event{{Reason: hostile, Message: hostile}}
	return Detail{w, explain.Why(w, nil, time.Now()), events, true, true}, c.err
}

func (c *fakeCluster) Steer(_ context.Context, _ types.NamespacedName, request steering.Request) Answer {
	c.requests = append(c.requests, request)
	return Answer{Accepted: true}
}

const hostile = `"><script>alert(1)</script>`

func worker(name string, ready metav1.ConditionStatus, holds ...v1alpha1.Hold) explain.Worker {
	w := explain.Worker{WorkerDeployment: &v1alpha1.WorkerDeployment{}}
	w.Namespace, w.Name, w.Status.Holds = "shop", name, holds
	w.Status.Conditions = []metav1.Condition{
		{Type: "Ready", Status: ready, Reason: "Ramping", Message: hostile},
		{Type: "Progressing", Status: "True"}, {Type: "ConnectionHealthy", Status: "True"},
	}
	version := func(build string) v1alpha1.Version {
		return v1alpha1.Version{
			BuildID: build + hostile, Image: hostile, TaskQueues: []v1alpha1.TaskQueue{{Name: hostile, Workflow: "Polling"}},
			Autoscaling: []v1alpha1.AutoscalingStatus{{Message: hostile}}, Pods: &v1alpha1.PodCounts{},
			OpenWorkflows: &v1alpha1.OpenWorkflows{Open: 2, Stuck: 1, Types: []string{hostile}},
		}
	}
	w.Status.CurrentVersion = new(version("v1"))
	w.Status.TargetVersion = &v1alpha1.TargetVersion{
		Version: version("v2"), RampPercentage: new(float32(25)),
		TestWorkflows: []v1alpha1.TestWorkflow{{WorkflowID: hostile}},
		Analysis: &v1alpha1.AnalysisStatus{
			Cause: &v1alpha1.Failure{WorkflowID: hostile, Error: hostile},
			Signals: []v1alpha1.SignalStatus{
				{Name: hostile, Target: v1alpha1.SignalCounts{Total: 2}}, {Check: &v1alpha1.CheckStatus{Query: hostile}},
			},
		},
	}
	w.Status.DeprecatedVersions = []v1alpha1.DeprecatedVersion{{Version: version("v0"), KeptBy: hostile}}
	w.Status.History = []v1alpha1.RolloutRecord{{BuildID: hostile, Steering: []v1alpha1.Answer{{By: hostile}}}}
	w.Status.Move = &v1alpha1.MoveStatus{Message: hostile, EndedAt: new(metav1.Now())}
	return w
}

var approval = v1alpha1.Hold{Type: v1alpha1.HoldApproval, Verb: v1alpha1.VerbPromote, Message: hostile}

func call(handler http.Handler, target string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	if form != nil {
		request = httptest.NewRequest(http.MethodPost, target, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func TestGuard(t *testing.T) {
	var addresses []string
	handler := NewGuard(8470, func(address string) { addresses = append(addresses, address) }).
		Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	login := call(handler, addresses[0], nil)
	cookie, err := http.ParseSetCookie(login.Header().Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode ||
		login.Header().Get("Location") != "/" ||
		strings.Contains(addresses[0], cookie.Value) {
		t.Fatalf("the login gives %v: %v", login.Header(), err)
	}
	const own = "http://127.0.0.1:8470/"
	session, post := cookie.Name+"="+cookie.Value, url.Values{}
	for _, c := range []struct {
		name, target string
		form         url.Values
		headers      []string
		want         int
	}{
		{"a page", own, nil, []string{"Cookie", session}, 200},
		{"localhost", "http://localhost:8470/", nil, []string{"Cookie", session}, 200},
		{"a write", own, post, []string{"Cookie", session, "Sec-Fetch-Site", "same-origin"}, 200},
		{"no cookie", own + "static/live.js", nil, nil, 401},
		{"an empty cookie", own, nil, []string{"Cookie", cookie.Name + "="}, 401},
		{"a wrong token", own + "?token=guess", nil, nil, 401},
		{"a used token", addresses[0], nil, nil, 401},
		{"a used token in the same browser", addresses[0], nil, []string{"Cookie", session}, 303},
		{"the next token", addresses[1], nil, nil, 303},
		{"another host", "http://127.0.0.1.example.test:8470/", nil, []string{"Cookie", session}, 421},
		{"a write from another port", own, post, []string{"Cookie", session, "Sec-Fetch-Site", "same-site"}, 403},
		{"a write from an old browser", own, post, []string{"Cookie", session, "Origin", "http://127.0.0.1:3000"}, 403},
	} {
		response := call(handler, c.target, c.form, c.headers...)
		if policy := response.Header().Get("Content-Security-Policy"); response.Code != c.want ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: got %d with the policy %q, want %d", c.name, response.Code, policy, c.want)
		}
	}
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	cluster := &fakeCluster{workers: []explain.Worker{worker("orders", "False", approval)}}
	handler := NewHandler(cluster, Options{Context: hostile, TemporalUI: "https://temporal.example.test"})
	for _, path := range []string{
		"/", "/?namespace=" + url.QueryEscape(hostile), "/?search=" + url.QueryEscape(hostile),
		"/workers/shop/orders", "/workers/shop/orders/versions", "/workers/shop/orders/history",
	} {
		response := call(handler, path, nil)
		if html := response.Body.String(); response.Code != http.StatusOK || strings.Contains(html, "<script>") ||
			!strings.Contains(html, "&lt;script&gt;") || !strings.Contains(html, "</html>") {
			t.Errorf("%s: %d\n%s", path, response.Code, html)
		}
	}
}

func TestFleetPutsWhatNeedsAPersonFirstAndLimitsItsRows(t *testing.T) {
	cluster := &fakeCluster{workers: []explain.Worker{worker("ramping", "False"), worker("waits", "False", approval)}}
	for i := range maxRows {
		cluster.workers = append(cluster.workers, worker(fmt.Sprint("healthy-", i), "True"))
	}
	html := call(NewHandler(cluster, Options{}), "/", nil).Body.String()
	var places []int
	for _, text := range []string{"(1) Fleet", "shop/waits", "Needs nothing", "shop/ramping", "shop/healthy-0", "2 more"} {
		places = append(places, strings.Index(html, text))
	}
	if !slices.IsSorted(places) || places[0] < 0 || strings.Count(html, "<li ") != maxRows {
		t.Errorf("the parts are at %v", places)
	}
}

func TestEachFailureHasAPage(t *testing.T) {
	for _, c := range []struct {
		err        error
		path, want string
	}{
		{ErrForbidden, "/", "You may not list workers"}, {ErrForbidden, "/workers/shop/orders",
			"You may not see shop/orders"},
		{ErrNotFound, "/workers/shop/orders", "There is no worker"}, {errors.New("down"), "/", `class="stale"`},
		{errors.New("down"), "/workers/shop/orders", "The cluster cannot be read: down."}, {nil, "/", "No workers yet"},
	} {
		cluster := &fakeCluster{err: c.err}
		if c.path != "/" {
			cluster.workers = []explain.Worker{worker("orders", "True")}
		}
		if html := call(NewHandler(cluster, Options{}), c.path, nil).Body.String(); !strings.Contains(html, c.want) {
			t.Errorf("%s with %v: no %q in\n%s", c.path, c.err, c.want, html)
		}
	}
}

func TestRequestsAreBoundToABuildAndRefusedIfReadOnly(t *testing.T) {
	cluster := &fakeCluster{workers: []explain.Worker{worker("orders", "False", approval)}}
	const page = "/workers/shop/orders"
	post := func(options Options, verb, value string) int {
		return call(NewHandler(cluster, options), page+"/requests", url.Values{"verb": {verb}, "value": {value}}).Code
	}
	codes := []int{
		post(Options{ReadOnly: true}, "promote", "v2"), post(Options{}, "promote", " "), post(Options{}, "delete", "v2"),
		post(Options{}, "promote", "v2 step=x"), post(Options{}, "promote", "v2 full step=25 group=a by=b"),
	}
	if !slices.Equal(codes, []int{403, 400, 400, 400, 200}) || len(cluster.requests) != 1 ||
		cluster.requests[0].Value() != "v2 step=25" {
		t.Errorf("got %v, with the requests %+v", codes, cluster.requests)
	}
	for readOnly, want := range map[bool]bool{true: false, false: true} {
		html := call(NewHandler(cluster, Options{ReadOnly: readOnly}), page, nil).Body.String()
		if strings.Contains(html, "data-verb") != want {
			t.Errorf("with read-only %t, want buttons: %t", readOnly, want)
		}
	}
}

func TestAStreamSendsThePageOnceAndThenOnlySignsOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		request, response := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Accept", "text/event-stream")
		NewHandler(&fakeCluster{}, Options{}).ServeHTTP(response, request)
		if sent := response.Body.String(); strings.Count(sent, "}\n\n") != 3 || strings.Count(sent, `"html"`) != 1 {
			t.Error(sent)
		}
	})
}

func TestPlotHasOnlyTheChangesOfItsGroup(t *testing.T) {
	now := time.Now()
	event := func(minutes int, resize string) corev1.Event {
		e := corev1.Event{LastTimestamp: metav1.NewTime(now.Add(-time.Duration(minutes) * time.Minute))}
		e.Annotations = map[string]string{state.AnnotationResize: resize}
		return e
	}
	p := plotSizes("v1", v1alpha1.AutoscalingStatus{}, []corev1.Event{
		event(0, `{"buildID": "v1", "from": 4, "to": 1}`), event(2, `{"buildID": "v2", "from": 9, "to": 8}`),
		event(3, `{"buildID": "v1", "workerGroup": "gpu", "to": 7}`), event(4, "?"),
		event(10, `{"buildID": "v1", "from": 0, "to": 4}`),
	}, now)
	if want := "M0 100.0H54.5V0.0H600.0V75.0H600"; p.Line != want || p.Highest != 4 {
		t.Errorf("got %s up to %d, want %s", p.Line, p.Highest, want)
	}
}
