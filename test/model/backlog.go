package model

import (
	"time"

	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"google.golang.org/protobuf/types/known/durationpb"
)

// backlog is the tasks that wait for one version. Each of its queues reports them.
type backlog struct {
	tasks int64
	since time.Time
}

func (b backlog) stats() *taskqueuepb.TaskQueueStats {
	if b.tasks == 0 {
		return nil
	}
	return &taskqueuepb.TaskQueueStats{
		ApproximateBacklogCount: b.tasks, ApproximateBacklogAge: durationpb.New(time.Since(b.since)),
	}
}

// SetBacklog sets how many tasks wait for a version. It does nothing if the version is not registered.
func (t *Temporal) SetBacklog(id Version, tasks int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, v := t.find(id.Namespace, id.proto()); v != nil {
		v.backlog = backlog{tasks, time.Now()}
	}
}

// Backlog returns how many tasks wait for a version, and since when.
func (t *Temporal) Backlog(id Version) (tasks int64, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, v := t.find(id.Namespace, id.proto()); v != nil {
		return v.backlog.tasks, v.backlog.since
	}
	return 0, time.Time{}
}
