package temporal

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/state"
)

// recorder answers every call with one error, and notes when each came.
type recorder struct {
	err   error
	calls []time.Time
}

func (r *recorder) Close() error { return nil }

func (r *recorder) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	r.calls = append(r.calls, time.Now())
	return r.err
}

func (r *recorder) deployment(t *testing.T, endpoint credentials.Endpoint, budget Budget) Deployment {
	client, err := NewPool(func(credentials.Endpoint) (Conn, error) { return r, nil }, budget,
		prometheus.NewRegistry()).Client("test", endpoint)
	if err != nil {
		t.Fatal(err)
	}
	return Deployment{Client: client, Namespace: "default", Name: "shop/orders", Priority: Urgent}
}

func exhausted(cause enumspb.ResourceExhaustedCause) error {
	return serviceerror.ToStatus(serviceerror.NewResourceExhausted(cause, "too much")).Err()
}

func TestEveryCauseOfOverloadSlowsUsDown(t *testing.T) {
	overloads := map[string]error{
		"a proxy's": status.Error(codes.ResourceExhausted, "slow down"), "a later server's": exhausted(99),
	}
	for number, name := range enumspb.ResourceExhaustedCause_name {
		if cause := enumspb.ResourceExhaustedCause(number); cause != enumspb.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW &&
			cause != enumspb.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS {
			overloads[name] = exhausted(cause)
		}
	}
	for name, err := range overloads {
		synctest.Test(t, func(t *testing.T) {
			server := &recorder{err: err}
			d := server.deployment(t, credentials.Endpoint{}, DefaultBudget)
			for range 10 {
				if routing, _ := d.Describe(t.Context()); !routing.Err.Temporary() {
					t.Errorf("%s is a lasting fault", name)
				}
			}
			if len(server.calls) != 1 {
				t.Errorf("after %s, %d of 10 calls were sent", name, len(server.calls))
			}
		})
	}
}

func TestBusyWorkflowIsTriedAgainAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &recorder{err: exhausted(enumspb.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW)}
		server.deployment(t, credentials.Endpoint{}, DefaultBudget).Describe(t.Context())
		if len(server.calls) != 4 || server.calls[1].Sub(server.calls[0]) < 100*time.Millisecond ||
			server.calls[3].Sub(server.calls[2]) < 400*time.Millisecond {
			t.Errorf("it was tried at %v", server.calls)
		}
	})
}

func TestFailoverIsTransient(t *testing.T) {
	server := &recorder{err: serviceerror.ToStatus(serviceerror.NewNamespaceNotActive("default", "east", "west")).Err()}
	if _, failure := server.deployment(t, credentials.Endpoint{}, DefaultBudget).Route(t.Context(), state.Route{},
		nil); failure.Kind != state.ErrorTransient {
		t.Errorf("the fault is %+v", failure)
	}
}

func TestQueueReadsAndQueriesStayWithinCloudsLimit(t *testing.T) {
	for endpoint, budget := range map[credentials.Endpoint]Budget{
		{HostPort: "temporal:7233"}:                                   DefaultBudget,
		{HostPort: "orders.a1b2c.tmprl.cloud:7233"}:                   1000,
		{HostPort: "us-east-1.aws.api.temporal.io:7233"}:              1000,
		{HostPort: "10.0.0.9:7233", ServerName: "orders.tmprl.cloud"}: 1000,
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &recorder{}
			d := server.deployment(t, endpoint, budget)
			for i := range 200 {
				if d.DescribeQueue(t.Context(), state.Queue{}, false); i%10 == 0 {
					d.CountPinned(t.Context(), "v1")
				}
			}
			const cloudLimit = 30
			for i, call := range server.calls[cloudLimit:] {
				if call.Sub(server.calls[i]) < time.Second {
					t.Fatalf("%s gets more than %d calls in a second", endpoint, cloudLimit)
				}
			}
		})
	}
}

func TestBusyTenantLeavesRoomForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, busy, other := newNamespaceLimits(DefaultBudget, false), scope{priority: Urgent, tenant: "busy"}, scope{
			priority: Urgent, tenant: "other",
		}
		a.hasTokens(other)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var calls atomic.Int32
		for range 64 {
			time.Sleep(time.Millisecond) // If they all woke at once, the scheduler would decide how many get a token.
			go wait.UntilWithContext(ctx, func(ctx context.Context) {
				if a.hasTokens(busy) && a.wait(ctx, "Describe", busy) == nil {
					calls.Add(1)
				}
			}, 100*time.Millisecond)
		}
		time.Sleep(time.Minute)
		if calls.Load() < 60*int32(DefaultBudget) {
			t.Errorf("with nobody else at work, it made only %d calls in a minute", calls.Load())
		}
		for i := range 30 {
			time.Sleep(170 * time.Millisecond)
			if began := time.Now(); !a.hasTokens(other) || a.wait(ctx, "Describe", other) != nil || time.Since(began) > 0 {
				t.Fatalf("call %d of the other tenant had to wait", i)
			}
		}
	})
}
