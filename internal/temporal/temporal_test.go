package temporal

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/credentials"
)

func TestQueriesKeepBuildIDsAsText(t *testing.T) {
	if got, want := Quote(`a') OR ('\`), `'a\') OR (\'\\'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorsReadTheSameOnEveryTryAndHoldNoKey(t *testing.T) {
	client := &Client{endpoint: credentials.Endpoint{HostPort: "temporal:7233", APIKey: "the-key"}}
	client.current = client.endpoint
	message := func(port, request string) string {
		return client.Classify(status.Error(codes.Unavailable,
			"read tcp 10.1.2.3:"+port+"->10.0.0.9:7233: reset, request "+request+", Bearer the-key")).Message
	}
	first, second := message("40001", "0b7e5c1a-1111-4222-8333-123456789abc"),
		message("51234", "ffffffff-aaaa-4bbb-8ccc-000000000000")
	if first != second || strings.Contains(first, "the-key") || !strings.Contains(first, "10.0.0.9:7233: reset") {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestAfterThrottlingRolloutsGoBeforeIdleChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newNamespaceLimits(DefaultBudget, false)
		allowed := func() string {
			return fmt.Sprint(a.wait(t.Context(), "Describe", scope{priority: Urgent}) == nil,
				a.wait(t.Context(), "Describe", scope{priority: Idle}) == nil)
		}
		a.reads.throttle()
		first := a.reads.backOff
		for _, want := range []string{"false false", "true false", "true false", "true true"} {
			if got := allowed(); got != want {
				t.Errorf("%s into a back-off of %s, urgent and idle calls are allowed: %s, want %s", time.Since(a.reads.throttled),
					first, got, want)
			}
			time.Sleep(first)
		}
		if a.reads.throttle(); a.reads.backOff < 2*first {
			t.Error("the back-off must double")
		}
	})
}

func TestBudgetHoldsAndKeepsRoomForRollouts(t *testing.T) {
	for method, want := range map[string]int{
		"DescribeWorkerDeployment": 20, "DescribeTaskQueue": 15, "ListWorkers": 3, "SetWorkerDeploymentCurrentVersion": 5,
	} {
		synctest.Test(t, func(t *testing.T) {
			a, calls := newNamespaceLimits(DefaultBudget, false), 0
			for began := time.Now(); time.Since(began) < 100*time.Second; calls++ {
				if err := a.wait(t.Context(), "/Service/"+method, scope{priority: Urgent}); err != nil {
					t.Fatal(err)
				}
			}
			if calls/100 != want {
				t.Errorf("%d calls of %s in 100 s, want %d a second", calls, method, want)
			}
			if !a.hasTokens(scope{priority: Urgent}) || a.hasTokens(scope{priority: Idle}) != (want == 5) {
				t.Errorf("after %s, there is room for urgent: %t, and for idle: %t", method, a.hasTokens(scope{priority: Urgent}),
					a.hasTokens(scope{priority: Idle}))
			}
		})
	}
}

func TestMeasurementsWaitWhileVisibilityQueriesQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Deployment{Client: &Client{pool: &Pool{budget: DefaultBudget}}, Namespace: "default", Priority: Urgent}
		for range 12 {
			d.Client.limits(d.Namespace).visibility.Reserve()
		}
		if d.HasVisibilityTokens() || !d.HasTokens() {
			t.Errorf("behind two seconds of queries, a tally may begin: %t, and a pass: %t", d.HasVisibilityTokens(),
				d.HasTokens())
		}
		if time.Sleep(2 * time.Second); !d.HasVisibilityTokens() {
			t.Error("a tally must get its turn")
		}
	})
}

func TestWhatIsKeptForANamespaceEndsWithItsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var client Client
		left, used := client.sharedLists("left"), client.sharedLists("used")
		for range 5 {
			if time.Sleep(unusedTTL / 2); client.sharedLists("used") != used {
				t.Fatal("lists in use were dropped")
			}
		}
		if client.sharedLists("left") == left {
			t.Error("unused lists were kept")
		}
	})
}
