package temporal

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/state"
)

// refusalFactor is how many times longer than a list we keep the answer that the server will not give us that list.
const refusalFactor = 20

// attempt is a list, or the reason why it could not be read. A health check must tell that from an empty list.
type attempt[T any] struct {
	list T
	err  *state.Error
}

var errNotReady = state.Errorf(state.ErrorTransient, "the list is being read")

// Refused reports whether the server lacks a feature or does not let us use it, so that a retry would not help.
func Refused(err *state.Error) bool {
	return err != nil &&
		(err.Kind == state.ErrorDenied || err.Kind == state.ErrorUnsupported || err.Kind == state.ErrorPermanent)
}

func getAttempt[T any](
	shared *sharedList[attempt[T]], maxAge time.Duration, read func() (T, *state.Error),
) (T, *state.Error) {
	if last := shared.last.Load(); last != nil && Refused(last.value.err) {
		maxAge *= refusalFactor
	}
	got, _, ready := shared.get(maxAge, func() attempt[T] {
		list, err := read()
		return attempt[T]{list, err}
	})
	if !ready {
		return got.list, errNotReady
	}
	return got.list, got.err
}

// SharedStuck returns the stuck workflows on some queues, from a list that the whole Temporal namespace shares. If the
// list is crowded for these queues, call StuckOn instead.
func (d Deployment) SharedStuck(
	ctx context.Context, queues []string, maxAge time.Duration,
) (found StuckRuns, crowded bool, err *state.Error) {
	d.Priority = Urgent // One list replaces many calls.
	list, err := getAttempt(&d.Client.sharedLists(d.Namespace).stuck, maxAge, func() (stuckList, *state.Error) {
		return d.listStuck(ctx)
	})
	for _, queue := range queues {
		found.Runs = append(found.Runs, list.byQueue[queue]...)
		crowded = crowded || list.allCrowded || list.crowded[queue]
	}
	return found, crowded, err
}

// SharedHeartbeats returns this deployment's part of the list of heartbeats that idle checks use. It replaces that list
// only with a complete one: a health check has little time, and an empty list makes every object read its queues.
func (d Deployment) SharedHeartbeats(ctx context.Context, maxAge time.Duration) ([]state.Heartbeat, *state.Error) {
	d.Priority = Urgent
	shared := d.Client.sharedLists(d.Namespace)
	all, err := getAttempt(&shared.checkedWorkers, maxAge, func() (map[string]*workers, *state.Error) {
		last, began := shared.workers.last.Load(), time.Now()
		if last != nil && began.Sub(last.at) < maxAge {
			return last.value.list, last.value.err
		}
		read := d.listWorkers(ctx)
		if read.err == nil {
			shared.workers.last.CompareAndSwap(last, &aged[attempt[map[string]*workers]]{read, began})
		}
		return read.list, read.err
	})
	if all[d.Name] == nil {
		return nil, err
	}
	return all[d.Name].beats, err
}
