package plan

import (
	"time"

	"github.com/rollcall/rollcall/internal/state"
)

// RequeueIfFuture asks for a reconcile at t. It asks for nothing if t is in the past.
func RequeueIfFuture(s *state.Snapshot, t time.Time) Result {
	if t.After(s.Now) {
		return Result{RequeueAt: t}
	}
	return Result{}
}

// RequeueBy asks for a reconcile at t, or very soon if t is in the past.
func RequeueBy(s *state.Snapshot, t time.Time) Result {
	return Result{RequeueAt: state.Later(t, s.Now.Add(state.FastPollInterval))}
}

// RequeueWithin asks for a reconcile one interval after the start of this one.
func RequeueWithin(s *state.Snapshot, interval time.Duration) Result {
	return RequeueBy(s, s.StartedAt.Add(interval))
}

// RequeueWithBackoff polls for something that has been expected since a time. The interval is a twentieth of the wait
// so far. So polling adds at most 5% to the wait, and something that never comes costs few calls.
func RequeueWithBackoff(s *state.Snapshot, since time.Time) Result {
	return Result{RequeueAt: s.Now.Add(min(max(s.Now.Sub(since)/20, state.FastPollInterval), state.SlowPollInterval))}
}
