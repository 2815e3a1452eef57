package heartbeats

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	// aliveFor is how long after its last heartbeat a worker is expected to send another. SDKs send one a minute.
	aliveFor = 75 * time.Second
	// keepFor limits the memory. In a longer step, only this much time is compared.
	keepFor = 10 * time.Minute
)

// history remembers heartbeats, because Temporal keeps only the last one of each worker.
type history struct {
	byWorker map[string]*worker
	now      time.Time
}

type worker struct {
	last   state.Heartbeat
	recent map[state.QueueType][]analysis.Interval
}

func counters(beat state.Heartbeat, task state.QueueType) state.TaskCounters {
	if task == state.Nexus {
		return beat.Nexus
	}
	return beat.Activities
}

func (h *history) add(beats []state.Heartbeat, now time.Time) {
	if h.now = now; h.byWorker == nil {
		h.byWorker = map[string]*worker{}
	}
	for _, beat := range beats {
		w := h.byWorker[beat.Worker]
		if beat.At.IsZero() || w != nil && !beat.At.After(w.last.At) {
			continue
		}
		if w == nil {
			w = &worker{recent: map[state.QueueType][]analysis.Interval{}}
			h.byWorker[beat.Worker] = w
		}
		for _, task := range []state.QueueType{state.Activity, state.Nexus} {
			w.recent[task] = append(slices.DeleteFunc(w.recent[task], func(i analysis.Interval) bool {
				return now.Sub(i.Until) > keepFor
			}), w.intervalUntil(beat, task))
		}
		w.last = beat
	}
	maps.DeleteFunc(h.byWorker, func(_ string, w *worker) bool { return now.Sub(w.last.At) > keepFor })
}

// intervalUntil returns the attempts since the last heartbeat that we saw. If there is none, or if the totals have
// overflowed, it returns those since the last heartbeat that the worker sent.
func (w *worker) intervalUntil(beat state.Heartbeat, task state.QueueType) analysis.Interval {
	now, before := counters(beat, task), counters(w.last, task).Total
	from, added := w.last.At, state.Attempts{
		Processed: now.Total.Processed - before.Processed, Failed: now.Total.Failed - before.Failed,
	}
	if from.IsZero() || added.Processed < 0 || added.Failed < 0 {
		from, added = beat.At.Add(-beat.Interval), now.LastInterval
	}
	// A worker counts a failure a moment before it counts the task.
	return analysis.Interval{
		From: from, Until: beat.At, Processed: max(added.Processed, added.Failed), Failed: added.Failed,
	}
}

func (h *history) workers(build state.BuildID, task state.QueueType) (workers []analysis.Worker) {
	for _, key := range slices.Sorted(maps.Keys(h.byWorker)) {
		if w := h.byWorker[key]; w.last.Build == build {
			total := counters(w.last, task).Total
			workers = append(workers, analysis.Worker{
				Lifetime: analysis.Interval{
					From: w.last.Started, Until: w.last.At, Processed: max(total.Processed, total.Failed), Failed: total.Failed,
				},
				Recent: w.recent[task], Alive: h.now.Sub(w.last.At) < aliveFor,
			})
		}
	}
	return workers
}

// neverUsed reports whether a version sends heartbeats, and none of its workers has ever had a task of this type.
func (h *history) neverUsed(task state.QueueType, build state.BuildID) bool {
	workers := h.workers(build, task)
	return len(workers) > 0 &&
		!slices.ContainsFunc(workers, func(w analysis.Worker) bool { return w.Lifetime.Processed > 0 })
}
