package temporal

import (
	"cmp"
	"context"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

var queueTypes = map[rollout.QueueType]enumspb.TaskQueueType{
	rollout.Workflow: enumspb.TASK_QUEUE_TYPE_WORKFLOW,
	rollout.Activity: enumspb.TASK_QUEUE_TYPE_ACTIVITY,
	rollout.Nexus:    enumspb.TASK_QUEUE_TYPE_NEXUS,
}

// DescribeQueue reads who polls a queue, for all versions at once. The backlog costs the server a
// call for each partition, so it is read only on request.
func (d Deployment) DescribeQueue(ctx context.Context, queue rollout.Queue, backlog bool) rollout.Reading[rollout.QueueState] {
	reply, err := d.Client.service().DescribeTaskQueue(d.scoped(ctx), &workflowservice.DescribeTaskQueueRequest{
		Namespace: d.Namespace, TaskQueue: normalQueue(queue.Name), TaskQueueType: queueTypes[queue.Type], ReportStats: backlog,
	})
	if err != nil {
		return rollout.Failed[rollout.QueueState](d.Client.classify(err))
	}
	state := rollout.QueueState{LastPoll: map[rollout.BuildID]time.Time{}, Pollers: map[rollout.BuildID][]string{}}
	for _, poller := range reply.GetPollers() {
		at, options := TimeOf(poller.GetLastAccessTime()), poller.GetDeploymentOptions()
		build := rollout.BuildID(options.GetBuildId())
		versioned := options.GetWorkerVersioningMode() == enumspb.WORKER_VERSIONING_MODE_VERSIONED
		if !versioned && at.After(state.LastUnversionedPoll) {
			state.LastUnversionedPoll = at
		}
		if !versioned || options.GetDeploymentName() != d.Name {
			continue
		}
		if state.Pollers[build] = append(state.Pollers[build], poller.GetIdentity()); at.After(state.LastPoll[build]) {
			state.LastPoll[build] = at
		}
	}
	info := reply.GetVersioningInfo()
	for _, to := range []string{info.GetCurrentDeploymentVersion().GetDeploymentName(), info.GetRampingDeploymentVersion().GetDeploymentName()} {
		if to != d.Name {
			state.RoutedTo = cmp.Or(state.RoutedTo, to)
		}
	}
	state.BacklogAge = backlogAge(reply.GetStats())
	return rollout.Found(state, time.Now())
}

// VersionBacklogAge is how long the oldest task on a queue has waited for this version.
func (d Deployment) VersionBacklogAge(ctx context.Context, build rollout.BuildID, queue rollout.Queue) (time.Duration, *rollout.Error) {
	reply, err := d.Client.service().DescribeWorkerDeploymentVersion(d.scoped(ctx), &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: d.Namespace, DeploymentVersion: d.version(build), ReportTaskQueueStats: true,
	})
	for _, listed := range reply.GetVersionTaskQueues() {
		if listed.GetName() == queue.Name && listed.GetType() == queueTypes[queue.Type] {
			return backlogAge(listed.GetStats()), nil
		}
	}
	return 0, d.ErrorOf(err)
}

// backlogAge is above zero exactly if tasks wait.
func backlogAge(stats *taskqueuepb.TaskQueueStats) time.Duration {
	if stats.GetApproximateBacklogCount() == 0 {
		return 0
	}
	return max(stats.GetApproximateBacklogAge().AsDuration(), time.Millisecond)
}

func normalQueue(name string) *taskqueuepb.TaskQueue {
	return &taskqueuepb.TaskQueue{Name: name, Kind: enumspb.TASK_QUEUE_KIND_NORMAL}
}

// Heartbeats reads the workers' own reports. They are Absent where the server keeps none, or will
// not show them to us.
func (d Deployment) Heartbeats(ctx context.Context) rollout.Reading[[]rollout.Heartbeat] {
	const pageSize, maxDescribed = 1000, 20
	reply, err := d.Client.service().ListWorkers(d.scoped(ctx), &workflowservice.ListWorkersRequest{
		Namespace: d.Namespace, Query: "DeploymentName = " + Quote(d.Name), PageSize: pageSize,
	})
	if err != nil {
		if failure := d.Client.classify(err); failure.Kind == rollout.ErrorTransient {
			return rollout.Failed[[]rollout.Heartbeat](failure)
		}
		return rollout.NotFound[[]rollout.Heartbeat](time.Now())
	}
	var beats []rollout.Heartbeat
	for _, worker := range reply.GetWorkersInfo() { //nolint:staticcheck // Only this field has the slots.
		beats = append(beats, heartbeat(worker.GetWorkerHeartbeat()))
	}
	if len(beats) > 0 {
		return rollout.Found(beats, time.Now())
	}
	// A server that no longer fills that field must be asked about each worker.
	workers := reply.GetWorkers()
	for _, worker := range workers[:min(len(workers), maxDescribed)] {
		described, err := d.Client.service().DescribeWorker(d.scoped(ctx),
			&workflowservice.DescribeWorkerRequest{Namespace: d.Namespace, WorkerInstanceKey: worker.GetWorkerInstanceKey()})
		if err != nil && !isNotFound(err) {
			return rollout.Failed[[]rollout.Heartbeat](d.Client.classify(err))
		}
		beats = append(beats, heartbeat(described.GetWorkerInfo().GetWorkerHeartbeat()))
	}
	return rollout.Found(beats, time.Now())
}

func heartbeat(report *workerpb.WorkerHeartbeat) rollout.Heartbeat {
	beat := rollout.Heartbeat{Build: rollout.BuildID(report.GetDeploymentVersion().GetBuildId()), Queue: report.GetTaskQueue()}
	if report.GetStatus() == enumspb.WORKER_STATUS_RUNNING {
		beat.At = TimeOf(report.GetHeartbeatTime())
	}
	for queueType, slots := range map[rollout.QueueType]*workerpb.WorkerSlotsInfo{
		rollout.Workflow: report.GetWorkflowTaskSlotsInfo(),
		rollout.Activity: report.GetActivityTaskSlotsInfo(),
		rollout.Nexus:    report.GetNexusTaskSlotsInfo(),
	} {
		if slots.GetCurrentUsedSlots() > 0 {
			beat.Working = append(beat.Working, queueType)
		}
	}
	return beat
}
