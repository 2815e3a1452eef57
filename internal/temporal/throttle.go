package temporal

import (
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Priority decides who goes first after Temporal has throttled us.
type Priority int

// The priorities.
const (
	// Idle is for checks on an object that has nothing to do.
	Idle Priority = iota
	// Urgent is for an object that is rolling out.
	Urgent
)

const (
	shortestBackOff = 250 * time.Millisecond
	longestBackOff  = 4 * time.Second
	// Idle callers stay away this many times as long, which leaves the first calls to rollouts.
	idleBackOffFactor = 3
	// calmTime without throttling makes the next back-off a short one again.
	calmTime = time.Minute
)

var errBackingOff = errors.New("backing off")

// throttleKey is what Temporal's rate limits apply to, whatever the credentials.
type throttleKey struct{ hostPort, namespace string }

type backOff struct {
	since  time.Time
	length time.Duration
}

// throttles holds the back-off of each Temporal namespace that has throttled us lately.
type throttles struct {
	mu      sync.Mutex
	current map[throttleKey]backOff
}

func (t *throttles) admit(key throttleKey, priority Priority) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.current[key]
	length := b.length
	if priority == Idle {
		length *= idleBackOffFactor
	}
	if time.Since(b.since) < length {
		return errBackingOff
	}
	if time.Since(b.since) > calmTime {
		delete(t.current, key)
	}
	return nil
}

func (t *throttles) backOff(key throttleKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.current[key]
	if time.Since(b.since) < b.length {
		return // This call was already on its way.
	}
	if t.current == nil {
		t.current = map[throttleKey]backOff{}
	}
	t.current[key] = backOff{time.Now(), wait.Jitter(min(max(2*b.length, shortestBackOff), longestBackOff), 0.25)}
}
