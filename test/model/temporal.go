// Package model is an in-memory Temporal server. The simulation and the scale benchmark use it, because a real
// server would be too slow or too large for them. It implements only the methods that the controller calls. A
// contract test in package e2e compares the model with the real server.
package model

import (
	"context"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	api "go.temporal.io/api/workflowservice/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Timings are the server's dynamic settings.
type Timings struct{ LongPoll, PollerTTL, DrainageCheck time.Duration }

// DefaultTimings are those of a real server.
var DefaultTimings = Timings{time.Minute, 5 * time.Minute, 3 * time.Minute}

// Temporal is the model of the server. The methods that are not gRPC handlers are safe for concurrent use.
// Intercept locks for the handlers.
type Temporal struct {
	api.UnimplementedWorkflowServiceServer
	Timings Timings
	// Before130 leaves out what server 1.29 lacks: the search attribute TemporalReportedProblems, and the time at
	// which a version was last current.
	Before130 bool
	// Before132 leaves out one-time overrides.
	Before132 bool
	// Limited turns on the default rate limits. Throttled counts the calls that the limits rejected.
	Limited   atomic.Bool
	Throttled atomic.Int64

	mu         sync.Mutex
	namespaces map[string]*namespace
}

type namespace struct {
	deployments map[string]*deployment
	// workers holds the workers of each task queue.
	workers map[string][]*Worker
	// members are the versions that have polled each task queue.
	members                   map[string][]*version
	workflows                 []*Workflow
	reads, writes, visibility *rate.Limiter
}

func (t *Temporal) namespaceOf(name string) *namespace {
	if t.namespaces == nil {
		t.namespaces = map[string]*namespace{}
	}
	if t.namespaces[name] == nil {
		t.namespaces[name] = &namespace{
			deployments: map[string]*deployment{}, workers: map[string][]*Worker{}, members: map[string][]*version{},
			reads: rate.NewLimiter(50, 100), writes: rate.NewLimiter(10, 10), visibility: rate.NewLimiter(10, 10),
		}
	}
	return t.namespaces[name]
}

// Intercept serialises the calls, and applies the rate limits.
func (t *Temporal) Intercept(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if scoped, ok := request.(interface{ GetNamespace() string }); ok && t.Limited.Load() {
		n, method := t.namespaceOf(scoped.GetNamespace()), path.Base(info.FullMethod)
		for prefix, limiter := range map[string]*rate.Limiter{
			"DescribeWorkerDeployment": n.reads, "SetWorker": n.writes, "DeleteWorker": n.writes,
			"List": n.visibility, "Count": n.visibility,
		} {
			if strings.HasPrefix(method, prefix) && !limiter.Allow() {
				t.Throttled.Add(1)
				return nil, ErrThrottled
			}
		}
	}
	return handle(ctx, request)
}

// ErrThrottled is the error for a call that exceeds a rate limit.
var ErrThrottled = serviceerror.ToStatus(serviceerror.NewResourceExhausted(
	enumspb.RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT, "namespace rate limit exceeded",
)).Err()

var handlers = sync.OnceValue(func() map[string]grpc.MethodHandler {
	all := map[string]grpc.MethodHandler{}
	for _, method := range api.WorkflowService_ServiceDesc.Methods {
		all[method.MethodName] = method.Handler
	}
	return all
})

// Invoke handles a call in the same process, without a network connection.
func (t *Temporal) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	answer, err := handlers()[path.Base(method)](t, ctx, func(into any) error {
		proto.Merge(into.(proto.Message), request.(proto.Message))
		return nil
	}, t.Intercept)
	if err == nil {
		proto.Merge(reply.(proto.Message), answer.(proto.Message))
	}
	return err
}

// Close does nothing.
func (*Temporal) Close() error { return nil }

func (*Temporal) GetSystemInfo(context.Context, *api.GetSystemInfoRequest) (*api.GetSystemInfoResponse, error) {
	return &api.GetSystemInfoResponse{ServerVersion: "1.32.0"}, nil
}

func (*Temporal) DescribeNamespace(
	context.Context, *api.DescribeNamespaceRequest,
) (*api.DescribeNamespaceResponse, error) {
	return &api.DescribeNamespaceResponse{}, nil
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// page returns one page of a list, and the token of the next page.
func page[T any](all []T, size int32, token []byte) ([]T, []byte) {
	from, _ := strconv.Atoi(string(token)) // An empty token means the first page.
	if to := from + int(size); to < len(all) {
		return all[from:to], []byte(strconv.Itoa(to))
	}
	return all[min(from, len(all)):], nil
}
