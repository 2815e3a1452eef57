package health

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/state"
)

const (
	// window is how long an attempt counts. By default, an activity that keeps failing is retried every 100 s.
	window = 5 * time.Minute
	// beatLifetime is how long a heartbeat describes the present. A worker sends one at least every minute.
	beatLifetime = 2 * time.Minute
	// minAttempts is twice what one activity makes in the window with the default retry policy.
	minAttempts = 20
)

// attemptLog turns the counters in one version's heartbeats into its recent attempts at activities.
type attemptLog struct {
	// totals has the last counters of each worker.
	totals map[workerKey]state.Attempts
	// entries are the attempts that each check found to be new, oldest first.
	entries []attemptEntry
	// failuresPerMinute is the rate in the newest heartbeats.
	failuresPerMinute float64
}

type workerKey struct{ worker, queue string }

type attemptEntry struct {
	state.Attempts
	at time.Time
}

func (l *attemptLog) add(beats []state.Heartbeat, build state.BuildID, now time.Time) {
	entry, totals := attemptEntry{at: now}, map[workerKey]state.Attempts{}
	l.failuresPerMinute = 0
	for _, beat := range beats {
		if beat.Build != build || now.Sub(beat.At) > beatLifetime {
			continue
		}
		key, total, added := workerKey{beat.Worker, beat.Queue}, beat.Activities.Total, beat.Activities.LastInterval
		switch last, seen := l.totals[key]; {
		case seen && total.Processed >= last.Processed && total.Failed >= last.Failed:
			added = state.Attempts{Processed: total.Processed - last.Processed, Failed: total.Failed - last.Failed}
		case !seen && now.Sub(beat.Started) < window:
			added = total
		}
		totals[key] = total
		entry.Processed, entry.Failed = entry.Processed+added.Processed, entry.Failed+added.Failed
		l.failuresPerMinute += float64(beat.Activities.LastInterval.Failed) / max(beat.Interval, time.Second).Minutes()
	}
	l.totals = totals
	l.entries = slices.DeleteFunc(l.entries, func(e attemptEntry) bool { return now.Sub(e.at) > window })
	if entry.Attempts != (state.Attempts{}) {
		l.entries = append(l.entries, entry)
	}
}

// newest sums the newest entries until they have enough attempts. So earlier successes do not hide new failures.
func (l *attemptLog) newest(enough int64) (sum state.Attempts) {
	for _, entry := range slices.Backward(l.entries) {
		if sum.Processed >= enough {
			break
		}
		sum.Processed, sum.Failed = sum.Processed+entry.Processed, sum.Failed+entry.Failed
	}
	return sum
}

// suspect reports whether the counters are a reason to look at workflows. A problem needs 90% of failures to begin, and
// ends below 50%. So a share that is near a limit does not turn it on and off.
func (l *attemptLog) suspect(troubled bool) bool {
	recent := l.newest(minAttempts)
	if troubled {
		return recent.Processed < minAttempts || 2*recent.Failed >= recent.Processed
	}
	return recent.Processed >= minAttempts && 10*recent.Failed >= 9*recent.Processed
}
