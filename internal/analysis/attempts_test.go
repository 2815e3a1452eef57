package analysis

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

var stepStart = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// minute is an interval that begins so many seconds after the start of the step.
func minute(from int, processed, failed int64) Interval {
	start := stepStart.Add(time.Duration(from) * time.Second)
	return Interval{start, start.Add(time.Minute), processed, failed}
}

func worker(recent ...Interval) []Worker {
	w := Worker{Recent: recent, Alive: true}
	for _, i := range recent {
		w.Lifetime = w.Lifetime.plus(i)
	}
	return []Worker{w}
}

func TestCountAttempts(t *testing.T) {
	// Four tasks a second, of which the target should get one.
	healthy := worker(minute(-30, 210, 0), minute(30, 180, 0))
	for name, c := range map[string]struct {
		share           float64
		target, current []Worker
		want            Counts
	}{
		"every attempt fails":                     {0.25, worker(minute(0, 300, 300)), healthy, of(60, 60)},
		"one task fails again and again":          {0.25, worker(minute(0, 120, 60)), healthy, of(0, 60)},
		"the target gets no task":                 {0.25, worker(minute(0, 0, 0)), healthy, of(0, 0)},
		"the current version has not caught up":   {0.25, worker(minute(0, 300, 300)), worker(minute(-30, 210, 0)), of(0, 0)},
		"the current version's reports come late": {0.25, worker(minute(0, 300, 300)), worker(minute(30, 180, 0)), of(0, 0)},
		"an earlier step":                         {0.25, worker(minute(-60, 300, 300)), healthy, of(0, 0)},
		"nothing succeeds on either version": {
			0.25, worker(minute(0, 300, 300)), worker(minute(-30, 800, 800), minute(30, 900, 900)), of(0, 0),
		},
		"the baseline is from the past": {
			1, worker(minute(0, 900, 900)), worker(minute(-60, 240, 0), minute(0, 0, 0)), of(240, 240),
		},
	} {
		if got := CountAttempts(stepStart, c.share, c.target, c.current).Counts.Target; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestRetriesAloneNeverMakeATargetLookBad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent, tasks := rapid.Int64Range(1, 99).Draw(t, "share"), 100*rapid.Int64Range(0, 1000).Draw(t, "tasks a minute")
		retries, phase := rapid.Int64Range(0, 1e6).Draw(t, "retries"), rapid.IntRange(0, 60).Draw(t, "phase")
		onTarget := tasks * percent / 100
		current := worker(minute(-phase, tasks-onTarget*int64(60-phase)/60, 0), minute(60-phase, tasks-onTarget, 0))
		got := CountAttempts(stepStart, float64(percent)/100, worker(minute(0, onTarget+retries, retries)), current).Counts
		if rate(got.Target) > attemptsTolerance && got.Target.Started > 10 {
			t.Fatalf("the counts are %+v", got)
		}
	})
}
