//go:build browser

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

func (f *fixture) path() string { return "/workers/" + f.id.String() }

func TestBrowserFollowsARolloutApprovesItAndIsRefusedFromAStaleTab(t *testing.T) {
	w := newWorld(t, alone, func(s *setup) { s.fixedNamespace = "shop" })
	w.apply("billing")
	w.apply("mail", image("v1-gatefails"), gate(""))
	f, v1 := w.running(gate(""))
	b := w.openDashboard()
	b.visit("/?namespace=shop")
	b.awaitText("#others", "orders shop Ready", "100% "+v1)

	v2 := f.edit(image("v2"), approvalSteps(nil, 25, 50), analysed(v1alpha1.Analysis{}))
	stop := f.traffic(order{})
	b.awaitText("#waiting", "orders shop WaitingForApproval", "25% "+v2, "mail shop GateWorkflowFailed")
	b.inspect("fleet")
	b.check(must(b.page.Element("#search"))(t).Input("ORD"))
	b.eventually("only one row", func() bool { return b.run("document.querySelectorAll('li').length") == "1" })
	equal(t, "the address and the focus", b.run("location.search + ' ' + document.activeElement.id"),
		"?search=ORD&namespace=shop search")
	b.press("orders")
	b.awaitText("#analysis", "workflows Pass")
	b.awaitText("#why", "needs the approval of a person", "Approve")
	b.inspect("approval")
	stop()

	b.press("Approve")
	b.awaitText("dialog", "Version "+v2+" gets 50% of new workflows")
	b.inspect("dialog")
	b.confirm("Approve", "Promoted.")
	b.awaitText("#rollout", "50% "+v2)
	b.awaitText("#why", "gets 50%", "Approve")

	// The dialog stays open and keeps its build, while the next release reaches a step with the same share.
	b.resize(360, "light")
	b.press("Approve")
	b.run("scrollTo(0, 40)")
	v3 := f.edit(image("v3"), approvalSteps(nil, 50))
	f.await(awaitsApproval, ramping(50))
	b.eventually("the page to follow", func() bool {
		return strings.Contains(b.run("document.querySelector('#why').textContent"), v3+" gets 50%")
	})
	equal(t, "the scroll position and the focus", b.run("scrollY + ' ' + document.activeElement.id"), "40 dialog-close")
	b.confirm("Approve", "Not done", v2)
	f.stays(awaitsApproval, ramping(50))

	b.press("Pause")
	b.awaitText("#dialog-answer", "is paused at 50%")
	b.press("Close")
	b.press("Abort")
	b.confirm("Abort", "is aborted")
	b.press("History")
	b.awaitText("#rollouts", v3+" Aborted", "promote Promoted.", "Requested by")
	b.awaitText("#events", "RequestRefused")
	b.inspect("history")
}

func TestBrowserShowsAWithdrawalAndMovesTheStuckWorkflows(t *testing.T) {
	const cause = "<img src=x onerror=alert(1)> is out of stock"
	w := newWorld(t, alone)
	f, good := w.running(steps("1h", 50), analysed(v1alpha1.Analysis{}), sunset("0s", "1h"))
	b := w.openDashboard("--temporal-ui=https://temporal.example.test/")
	b.visit(f.path())
	bad := f.edit(image("v2"), env("PACKING_ERROR", cause))
	f.await(ramping(50))
	ids := f.trickle("order", order{}, withdrawn)
	b.awaitText("#why", "AnalysisFailed", "Retry")
	b.awaitText("#analysis", "Analysis that failed", "activities Fail")
	equal(t, "the quoted error", b.text("blockquote"), cause)
	w.contains(b.run("document.querySelector('#analysis a').href"),
		"https://temporal.example.test/namespaces/default/workflows/"+t.Name())
	b.awaitText("#old", bad+" has")
	b.inspect("withdrawal")

	b.press("Move workflows")
	b.awaitText("dialog", "They move from "+bad+" to "+good, "For example: "+t.Name())
	equal(t, "the dry run is all that has happened", f.status().Move.DryRun, true)
	b.inspect("move")
	b.confirm("Move workflows", bad)
	b.awaitText("#move", "Moved ")
	f.expectResults(ids, good)
}

func TestBrowserShowsVersionsAndTheirSizesAndWakesOne(t *testing.T) {
	w := newWorld(t, alone)
	f, v1 := w.running(sunset("0s", "1h"))
	v2 := f.release(image("v2"), scaling(1, 3), env("ACTIVITY_SLOTS", "2"))
	b := w.openDashboard()
	b.visit(f.path() + "/versions")
	f.awaitResults(f.batch("burst", 24, "Order", order{PackingSeconds: 5}))
	b.awaitText("#versions", v2+" Current", "Workflows: Polling", "of size, with the reasons", "Wake for an hour")
	b.inspect("versions")
	b.press("Wake")
	b.awaitText("#dialog-answer", v1+" keeps a pod")
	b.press("Close")
	b.press("Roll back to " + v1)
	b.confirm("Roll back", v1+" takes over")
	b.awaitText("#versions", v1+" Current")
}

func TestBrowserWorksWithRightsInOneNamespaceAndShowsWhatIsStale(t *testing.T) {
	w := newWorld(t, alone)
	w.user("get,list,watch")
	proxy := must(intercept.NewKubernetes(must(local.As(w.ctx, w.namespace, "get-list-watch"))(t)))(t)
	t.Cleanup(proxy.Close)
	b := w.openDashboard(strings.TrimSpace(w.kubeconfig(proxy.Config)))
	b.awaitText("#empty", "You may not list workers")
	b.inspect("forbidden")
	b.visit("/?namespace=" + w.namespace)
	b.awaitText("#empty", "No workers in "+w.namespace)
	f, _ := w.running()
	f.write(image("v2"), approvalSteps(nil, 25))
	b.awaitText("#waiting", "WaitingForApproval")
	b.press("orders")
	b.awaitText("main", "You may look, but not steer", "You may not list pods")
	equal(t, "buttons", b.run("document.querySelectorAll('main button').length"), "0")

	heal := proxy.Use(func(intercept.Request, func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		return intercept.ErrorResponse(http.StatusServiceUnavailable, "the API server is down")
	})
	b.awaitText("body", "Out of date since", "The cluster cannot be read", "WaitingForApproval")
	b.inspect("stale")
	heal()
	b.awaitText("#connection", "Live")
	b.visit("/workers/default/orders")
	b.awaitText("main", "You may not see default/orders")
	b.dashboard.Stop(0)
	b.awaitText("#stale", "Out of date since", "still running?")
}

func TestBrowserSaysThatNoControllerRuns(t *testing.T) {
	w := newWorld(t, alone)
	f, _ := w.running()
	f.write(image("v2"), approvalSteps(nil, 25))
	b := w.openDashboard()
	b.visit(f.path())
	b.awaitText("#why", "Approve")
	w.killController()
	b.awaitText("#why", "NoController")
	equal(t, "buttons", b.run("document.querySelectorAll('main button').length"), "0")
	b.inspect("no-controller")
	w.startController()
	b.awaitText("#why", "Approve")
}
