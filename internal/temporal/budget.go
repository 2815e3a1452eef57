package temporal

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Priority decides who goes first when calls are scarce.
type Priority int

// The priorities.
const (
	// Idle is for checks on an object that has nothing to do.
	Idle Priority = iota
	// Urgent is for an object that is changing.
	Urgent
)

// Budget is the calls a second to one Temporal namespace. By default a server allows a namespace 50 reads
// of deployments, 10 writes, and 10 visibility queries, which the application needs too.
type Budget float64

// DefaultBudget makes at most 20 calls, of which 5 writes and 3 visibility queries.
const DefaultBudget Budget = 20

const (
	writeShare, visibilityShare = 0.25, 0.15
	// Temporal Cloud allows a namespace 30 visibility calls a second, and counts DescribeTaskQueue among
	// them. So the two together get this share, and there at most half that limit, with as many saved up.
	searchShare, cloudSearches = 0.75, 15
	// burstTime is for how long an unused budget is saved up.
	burstTime = 2 * time.Second
	// longestQueue is how long a line of waiting calls a pass may join.
	longestQueue = time.Second

	shortestBackOff = 250 * time.Millisecond
	longestBackOff  = 4 * time.Second
	// Idle callers stay away this many times as long, which leaves the first calls to rollouts.
	idleBackOffFactor = 3
	// backOffResetTime without throttling makes the next back-off a short one again.
	backOffResetTime = time.Minute
)

var errBackingOff = errors.New("backing off")

// namespaceLimits is the budget of one Temporal namespace, whatever the credentials.
type namespaceLimits struct {
	// searches is for the lanes visibility and queues together.
	all, searches                     *rate.Limiter
	reads, writes, visibility, queues *callLimiter
	tenants                           tenants
}

// callLimiter is for the calls that share one of the server's limits. Each backs off by itself, so that an
// application which uses up its visibility queries cannot keep us from clearing a ramp.
type callLimiter struct {
	*rate.Limiter

	mu sync.Mutex
	// throttled is when Temporal last said that even this is too much, and backOff for how long we heed it.
	throttled time.Time
	backOff   time.Duration
}

func newNamespaceLimits(budget Budget, cloud bool) *namespaceLimits {
	searches := float64(budget) * searchShare
	if cloud {
		searches = min(searches, cloudSearches)
	}
	limiter := func(share float64) *rate.Limiter {
		perSecond := float64(budget) * share
		return rate.NewLimiter(rate.Limit(perSecond), max(2, int(perSecond*burstTime.Seconds())))
	}
	return &namespaceLimits{
		all: limiter(1), searches: rate.NewLimiter(rate.Limit(searches), max(2, int(searches))),
		reads: &callLimiter{Limiter: rate.NewLimiter(rate.Inf, 0)}, queues: &callLimiter{Limiter: rate.NewLimiter(rate.Inf, 0)},
		writes: &callLimiter{Limiter: limiter(writeShare)}, visibility: &callLimiter{Limiter: limiter(visibilityShare)},
	}
}

func shortQueue(l *rate.Limiter) bool { return l.Tokens() > -float64(l.Limit())*longestQueue.Seconds() }

// hasTokens keeps half of what is saved up for urgent callers, and a quarter for the tenants that have used less.
func (a *namespaceLimits) hasTokens(caller scope) bool {
	a.tenants.note(caller.tenant)
	switch {
	case caller.priority == Idle:
		return haveTokens(0.5, a.all, a.searches, a.visibility.Limiter)
	case haveTokens(0.25, a.all, a.searches, a.visibility.Limiter, a.writes.Limiter):
		return true
	}
	return shortQueue(a.all) && shortQueue(a.searches) && !a.tenants.amongBusiest(caller.tenant)
}

// haveTokens reports whether each limiter has this part of its burst left.
func haveTokens(part float64, limiters ...*rate.Limiter) bool {
	return !slices.ContainsFunc(limiters, func(l *rate.Limiter) bool { return l.Tokens() < part*float64(l.Burst()) })
}

var visibilityCalls = []string{"ListWorkflowExecutions", "CountWorkflowExecutions", "ListWorkerDeployments", "ListWorkers", "DescribeWorker"}

func (a *namespaceLimits) limiterFor(method string) *callLimiter {
	switch name := path.Base(method); {
	case slices.Contains(visibilityCalls, name):
		return a.visibility
	case name == "DescribeTaskQueue":
		return a.queues
	case strings.HasPrefix(name, "SetWorkerDeployment"), strings.HasPrefix(name, "DeleteWorkerDeployment"):
		return a.writes
	}
	return a.reads
}

// wait waits until the budget allows a call. It fails at once while we are backing off, and if the wait
// would outlast the pass.
func (a *namespaceLimits) wait(ctx context.Context, method string, caller scope) error {
	l := a.limiterFor(method)
	if caller.priority == Urgent && caller.tenant != "" {
		a.tenants.charge(caller.tenant)
	}
	if l.backingOff(caller.priority) || l.Wait(ctx) != nil || a.all.Wait(ctx) != nil {
		return errBackingOff
	}
	if (l == a.visibility || l == a.queues) && a.searches.Wait(ctx) != nil {
		return errBackingOff
	}
	return nil
}

func (l *callLimiter) backingOff(priority Priority) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	since := time.Since(l.throttled)
	return since < l.backOff || priority == Idle && since < l.backOff*idleBackOffFactor
}

func (l *callLimiter) throttle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	since := time.Since(l.throttled)
	if since < l.backOff {
		return // This call was already on its way.
	}
	if since > backOffResetTime {
		l.backOff = 0
	}
	// The clock's last digits are jitter enough to part two installations.
	length := min(max(2*l.backOff, shortestBackOff), longestBackOff)
	l.throttled = time.Now()
	l.backOff = length + length/4*time.Duration(l.throttled.UnixMicro()%100)/100
}
