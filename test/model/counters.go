package model

import (
	"slices"
	"time"

	workerpb "go.temporal.io/api/worker/v1"
)

// load is how many attempts of activities a worker makes in a minute, from a time on.
type load struct {
	since             time.Time
	succeeded, failed float64
}

// RunActivities sets how many attempts of activities succeed and fail on the worker in each minute from now on.
func (w *Worker) RunActivities(succeeded, failed float64) {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	w.loads = append(w.loads, load{time.Now(), succeeded, failed})
}

func (w *Worker) attemptsUntil(end time.Time) (processed, failed int32) {
	for _, l := range slices.Backward(w.loads) {
		if minutes := end.Sub(l.since).Minutes(); minutes > 0 {
			processed += int32(l.succeeded*minutes) + int32(l.failed*minutes)
			failed, end = failed+int32(l.failed*minutes), l.since
		}
	}
	return processed, failed
}

// activityCounters are those of the worker's last heartbeat.
func (w *Worker) activityCounters() *workerpb.WorkerSlotsInfo {
	processed, failed := w.attemptsUntil(w.lastPoll())
	processedBefore, failedBefore := w.attemptsUntil(w.lastPoll().Add(-w.server.Timings.LongPoll))
	return &workerpb.WorkerSlotsInfo{
		SlotSupplierKind: "Fixed", CurrentAvailableSlots: 10,
		TotalProcessedTasks: processed, TotalFailedTasks: failed,
		LastIntervalProcessedTasks: processed - processedBefore, LastIntervalFailureTasks: failed - failedBefore,
	}
}
