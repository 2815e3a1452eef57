package analysis

import (
	"slices"
	"time"
)

// Heartbeats count attempts, and one activity that can never succeed makes any number of failed attempts. But each task
// succeeds at most once. So a failed attempt on the target counts as bad only in place of a success that is missing:
// one that the target should have had, to judge by the current version's successes and by the ramp.

// Interval counts one worker's attempts between two of its heartbeats.
type Interval struct {
	From, Until       time.Time
	Processed, Failed int64
}

// successRate estimates the successes a second that the worker would have with all traffic. From since on, the target
// took its share away. If the target had a share earlier too, the result is too low, which favors the target.
func (i Interval) successRate(since time.Time, share float64) float64 {
	seconds := i.Until.Sub(i.From).Seconds()
	seconds -= share * min(seconds, max(0, i.Until.Sub(since).Seconds()))
	return float64(i.Processed-i.Failed) / max(seconds, 1)
}

// Worker is what one worker has reported about one type of task.
type Worker struct {
	// Lifetime runs from the worker's start to its last heartbeat.
	Lifetime Interval
	// Recent are its last intervals, oldest first.
	Recent []Interval
	// Alive is set if the worker is expected to send another heartbeat.
	Alive bool
}

// Attempts is the result of a comparison of heartbeats.
type Attempts struct {
	Counts Comparison
	// Covered is how much of the window the counts cover.
	Covered time.Duration
	// Meanwhile counts the current version's attempts in all intervals that overlap the covered time.
	Meanwhile Counts
}

// CountAttempts compares two versions in the window that began at since. With a share of 1, the current version gets no
// new tasks, and the lifetime of its workers is the baseline.
//
// Workers send heartbeats at different times. An interval of the target counts only once the current version's
// intervals cover it. Otherwise the start of an outage could show on the target a minute before it shows on the current
// version.
func CountAttempts(since time.Time, share float64, target, current []Worker) Attempts {
	coveredFrom, coveredUntil := coverage(current)
	var (
		result Attempts
		all    Interval
	)
	for _, w := range target {
		for _, i := range w.Recent {
			from := slices.MaxFunc([]time.Time{i.From, since}, time.Time.Compare)
			if !i.Until.After(since) || from.Before(coveredFrom) || !coveredUntil.IsZero() && i.Until.After(coveredUntil) {
				continue
			}
			all = all.plus(Interval{from, i.Until, i.Processed, i.Failed})
			result.Covered += i.Until.Sub(from) / time.Duration(len(target))
		}
	}
	var baseline Interval
	var perSecond float64
	for _, w := range current {
		var overlap Interval
		for _, i := range w.Recent {
			if i.Until.After(all.From) && i.From.Before(all.Until) {
				overlap = overlap.plus(i)
			}
		}
		result.Meanwhile.Started += overlap.Processed
		result.Meanwhile.Bad += overlap.Failed
		if share == 1 {
			overlap = w.Lifetime
		}
		baseline = baseline.plus(overlap)
		if w.Alive { // A worker that has stopped may have been replaced, and then its rate would count twice.
			perSecond += overlap.successRate(since, share)
		}
	}
	succeeded := all.Processed - all.Failed
	missing := max(0, int64(perSecond*share*result.Covered.Seconds())-succeeded)
	bad := min(all.Failed, missing)
	result.Counts = Comparison{
		Share:   share,
		Target:  Counts{Started: succeeded + bad, Bad: bad},
		Current: Counts{Started: baseline.Processed, Bad: baseline.Failed},
	}
	return result
}

// coverage returns from when any of the workers has reported, and until when all that are alive have.
func coverage(workers []Worker) (from, until time.Time) {
	for _, w := range workers {
		if len(w.Recent) > 0 && (from.IsZero() || w.Recent[0].From.Before(from)) {
			from = w.Recent[0].From
		}
		if w.Alive && (until.IsZero() || w.Lifetime.Until.Before(until)) {
			until = w.Lifetime.Until
		}
	}
	return from, until
}

// plus returns the sum of the counts, in the shortest interval that contains both.
func (i Interval) plus(other Interval) Interval {
	if i.From.IsZero() || !other.From.IsZero() && other.From.Before(i.From) {
		i.From = other.From
	}
	if other.Until.After(i.Until) {
		i.Until = other.Until
	}
	i.Processed, i.Failed = i.Processed+other.Processed, i.Failed+other.Failed
	return i
}
