package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func webhookCheck(provider string, onFailure v1alpha1.CheckFailurePolicy) change {
	return analysed(v1alpha1.Analysis{Checks: []v1alpha1.Check{{
		Name: "verdict", ProviderRef: v1alpha1.ProviderReference{Name: provider}, Window: "5s", BadWindows: new(int32(2)),
		OnFailure: onFailure,
	}}})
}

func TestWebhookCheckHoldsPassesAndWithdraws(t *testing.T) {
	w := newWorld(t, longRunning.option)
	hook := w.newReceiver("Wait")
	w.restartController()
	hook.putSecret("hook")
	f, v1 := w.running(steps("30s", 50), webhookCheck("hook", v1alpha1.CheckWithdraw))
	w.expectCLI(1, "check orders", "checks/verdict: Unreachable", `CheckProvider "hook" cannot be used: it does not exist`)
	w.applyOwn("CheckProvider", "hook", "type: Webhook, secretRef: {name: hook}")
	w.expectCLI(1, "check orders", "NoData. The webhook answers Wait.")
	hook.awaitAccepted(`"dryRun":true`, `"target":{"buildID":"`+v1)

	v2 := f.edit(image("v2"))
	f.await(notReady(v1alpha1.ReasonWaitingForCheck), messageHas("answers Wait"), ramping(50))
	hook.awaitAccepted(`"dryRun":false`, `"target":{"buildID":"`+v2, `"current":{"buildID":"`+v1, `"rampPercentage":50`)
	hook.answer.Store(down)
	f.await(notReady(v1alpha1.ReasonWaitingForCheck), messageHas("HTTP 503"), ramping(50))
	hook.answer.Store("Pass")
	f.await(ready)
	w.expectCLI(0, "check orders", "Checks of "+v2, "checks/verdict: Pass")

	hook.answer.Store("Fail")
	f.write(image("v3"))
	w.contains(f.awaitWithdrawal().message(), `the check "verdict" has failed in 2 windows`)
	w.expectCLI(0, "get orders", "Analysis that failed", "checks/verdict: Fail")
}

func TestClusterCheckProviderLimitsWhoAsksWhat(t *testing.T) {
	w := newWorld(t)
	check := func(query v1alpha1.PrometheusCheck) change {
		query.Max = new(1.0)
		return analysed(v1alpha1.Analysis{Checks: []v1alpha1.Check{{
			Name: "own", Prometheus: &query,
			ProviderRef: v1alpha1.ProviderReference{Kind: "ClusterCheckProvider", Name: w.namespace},
		}}})
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if query := request.FormValue("query"); !strings.HasPrefix(query, `allowed{namespace="`+w.namespace) {
			t.Errorf("the server got the query %s", query)
		}
		fmt.Fprint(reply, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "0.5"]}}`)
	}))
	t.Cleanup(server.Close)
	provider := func(namespace string) {
		w.applyOwn("ClusterCheckProvider", w.namespace, fmt.Sprintf(`type: Prometheus, url: %q, namespaces: [%s],
  templates: [{name: errors, query: 'allowed{namespace="{{namespace}}"}'}]`, server.URL, namespace))
	}
	provider("another")
	f, _ := w.running(steps("30s", 50), check(v1alpha1.PrometheusCheck{Template: "errors"}))
	w.expectCLI(1, "check orders", "does not list the namespace")
	provider(w.namespace)
	w.expectCLI(0, "check orders", "checks/own: Pass, 0.5 on", `Query: allowed{namespace="`+w.namespace)
	f.edit(check(v1alpha1.PrometheusCheck{Query: "secret_metric"}))
	w.expectCLI(1, "check orders", "only presets and its own templates")

	// The tenant's own provider cannot reach that address.
	w.applyOwn("CheckProvider", w.namespace, fmt.Sprintf("type: Prometheus, url: %q", server.URL))
	f.edit(func(s *spec) { s.Rollout.Analysis.Checks[0].ProviderRef.Kind = "" })
	w.expectCLI(1, "check orders", "is not a public HTTPS address")
}
