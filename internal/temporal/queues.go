package temporal

import (
	"cmp"
	"context"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/internal/state"
)

var queueTypes = map[state.QueueType]enumspb.TaskQueueType{
	state.Workflow: enumspb.TASK_QUEUE_TYPE_WORKFLOW,
	state.Activity: enumspb.TASK_QUEUE_TYPE_ACTIVITY,
	state.Nexus:    enumspb.TASK_QUEUE_TYPE_NEXUS,
}

// DescribeQueue reads a queue's pollers, for all versions at once. Reading the backlog costs the server a call for each
// partition, so that is optional.
func (d Deployment) DescribeQueue(
	ctx context.Context, queue state.Queue, backlog bool,
) state.Reading[state.QueueState] {
	reply, err := d.Client.service().DescribeTaskQueue(d.scoped(ctx), &workflowservice.DescribeTaskQueueRequest{
		Namespace: d.Namespace, TaskQueue: normalQueue(queue.Name), TaskQueueType: queueTypes[queue.Type],
		ReportStats: backlog,
	})
	if err != nil {
		return state.Failed[state.QueueState](d.Client.Classify(err))
	}
	found := state.QueueState{LastPoll: map[state.BuildID]time.Time{}, Pollers: map[state.BuildID][]string{}}
	for _, poller := range reply.GetPollers() {
		at, options := TimeOf(poller.GetLastAccessTime()), poller.GetDeploymentOptions()
		build := state.BuildID(options.GetBuildId())
		versioned := options.GetWorkerVersioningMode() == enumspb.WORKER_VERSIONING_MODE_VERSIONED
		if !versioned {
			found.LastUnversionedPoll = state.Later(found.LastUnversionedPoll, at)
			found.UnversionedPollers = append(found.UnversionedPollers, poller.GetIdentity())
		}
		if !versioned || options.GetDeploymentName() != d.Name {
			continue
		}
		found.Pollers[build] = append(found.Pollers[build], poller.GetIdentity())
		if at.After(found.LastPoll[build]) {
			found.LastPoll[build] = at
		}
	}
	info := reply.GetVersioningInfo()
	for _, to := range []string{
		info.GetCurrentDeploymentVersion().GetDeploymentName(), info.GetRampingDeploymentVersion().GetDeploymentName(),
	} {
		if to != d.Name {
			found.RoutedTo = cmp.Or(found.RoutedTo, to)
		}
	}
	found.BacklogAge = backlogAge(reply.GetStats())
	return state.Found(found, time.Now())
}

// VersionBacklogAge is how long the oldest task on a queue has waited for this version.
func (d Deployment) VersionBacklogAge(
	ctx context.Context, build state.BuildID, queue state.Queue,
) (time.Duration, *state.Error) {
	reply, err := d.describeWithStats(ctx, build)
	for _, listed := range reply.GetVersionTaskQueues() {
		if listed.GetName() == queue.Name && listed.GetType() == queueTypes[queue.Type] {
			return backlogAge(listed.GetStats()), nil
		}
	}
	return 0, d.errorOf(err)
}

// HadWorkflowTasks reports whether a version has been sent a workflow task or a query in about the last 30 s.
func (d Deployment) HadWorkflowTasks(ctx context.Context, build state.BuildID) state.Reading[bool] {
	reply, err := d.describeWithStats(ctx, build)
	if err != nil {
		return state.Failed[bool](d.Client.Classify(err))
	}
	had := false
	for _, listed := range reply.GetVersionTaskQueues() {
		had = had || listed.GetType() == enumspb.TASK_QUEUE_TYPE_WORKFLOW && listed.GetStats().GetTasksAddRate() > 0
	}
	return state.Found(had, time.Now())
}

// Load reads the backlog and the rates of all of a version's queues, with one call.
func (d Deployment) Load(ctx context.Context, build state.BuildID) (map[state.Queue]state.QueueLoad, *state.Error) {
	reply, err := d.describeWithStats(ctx, build)
	load := map[state.Queue]state.QueueLoad{}
	for _, listed := range reply.GetVersionTaskQueues() {
		for task, queueType := range queueTypes {
			if stats := listed.GetStats(); queueType == listed.GetType() {
				load[state.Queue{Name: listed.GetName(), Type: task}] = state.QueueLoad{
					Backlog: stats.GetApproximateBacklogCount(), BacklogAge: backlogAge(stats),
					AddRate: float64(stats.GetTasksAddRate()), DispatchRate: float64(stats.GetTasksDispatchRate()),
					RateLimited: stats.GetRateLimitingActive(),
				}
			}
		}
	}
	return load, d.errorOf(err)
}

// LoadBudget names the call budget that this deployment shares with others, and returns how many calls of Load a second
// they may make together.
func (d Deployment) LoadBudget() (name string, perSecond float64) {
	return d.Client.endpoint.HostPort + " " + d.Namespace, float64(d.Client.pool.budget) * loadShare
}

func (d Deployment) describeWithStats(
	ctx context.Context, build state.BuildID,
) (*workflowservice.DescribeWorkerDeploymentVersionResponse, error) {
	return d.Client.service().DescribeWorkerDeploymentVersion(d.scoped(ctx),
		&workflowservice.DescribeWorkerDeploymentVersionRequest{
			Namespace: d.Namespace, DeploymentVersion: d.version(build), ReportTaskQueueStats: true,
		})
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

// Heartbeats reads the workers' own reports. The reading is Absent if the server keeps none, or does not let us read
// them.
func (d Deployment) Heartbeats(ctx context.Context) state.Reading[[]state.Heartbeat] {
	const pageSize, maxDescribed = 1000, 20
	reply, err := d.Client.service().ListWorkers(d.scoped(ctx), &workflowservice.ListWorkersRequest{
		Namespace: d.Namespace, Query: "DeploymentName = " + Quote(d.Name), PageSize: pageSize,
	})
	if err != nil {
		if failure := d.Client.Classify(err); failure.Kind == state.ErrorTransient {
			return state.Failed[[]state.Heartbeat](failure)
		}
		return state.NotFound[[]state.Heartbeat](time.Now())
	}
	var beats []state.Heartbeat
	for _, worker := range reply.GetWorkersInfo() { //nolint:staticcheck // Only this field has the slots.
		beats = append(beats, heartbeat(worker.GetWorkerHeartbeat()))
	}
	if len(beats) > 0 {
		return state.Found(beats, time.Now())
	}
	// Newer servers may leave that field empty. Then each worker must be described.
	workers := reply.GetWorkers()
	for _, worker := range workers[:min(len(workers), maxDescribed)] {
		described, err := d.Client.service().DescribeWorker(d.scoped(ctx),
			&workflowservice.DescribeWorkerRequest{Namespace: d.Namespace, WorkerInstanceKey: worker.GetWorkerInstanceKey()})
		if err != nil && !isNotFound(err) {
			return state.Failed[[]state.Heartbeat](d.Client.Classify(err))
		}
		beats = append(beats, heartbeat(described.GetWorkerInfo().GetWorkerHeartbeat()))
	}
	return state.Found(beats, time.Now())
}

func heartbeat(report *workerpb.WorkerHeartbeat) state.Heartbeat {
	beat := state.Heartbeat{
		Build: state.BuildID(report.GetDeploymentVersion().GetBuildId()), Queue: report.GetTaskQueue(),
		Worker: report.GetWorkerInstanceKey(), Started: TimeOf(report.GetStartTime()),
		Activities: taskCounters(report.GetActivityTaskSlotsInfo()), Nexus: taskCounters(report.GetNexusTaskSlotsInfo()),
	}
	// A first heartbeat has no elapsed time.
	beat.Interval = cmp.Or(report.GetElapsedSinceLastHeartbeat().AsDuration(),
		TimeOf(report.GetHeartbeatTime()).Sub(beat.Started))
	if report.GetStatus() == enumspb.WORKER_STATUS_RUNNING {
		beat.At = TimeOf(report.GetHeartbeatTime())
	}
	sdk := report.GetSdkName()
	beat.WorkflowSlots = slotsOf(report.GetWorkflowTaskSlotsInfo(), sdk)
	beat.ActivitySlots = slotsOf(report.GetActivityTaskSlotsInfo(), sdk)
	beat.NexusSlots = slotsOf(report.GetNexusTaskSlotsInfo(), sdk)
	beat.Identity = report.GetWorkerIdentity() + " " + report.GetHostInfo().GetHostName()
	return beat
}

// defaultSlots are each SDK's default numbers of slots. A default says nothing about what a pod can do.
func defaultSlots(sdk string) []int32 {
	switch sdk {
	case "temporal-go":
		return []int32{1000}
	case "temporal-java":
		return []int32{200}
	}
	return []int32{40, 100} // The other SDKs share one core. TypeScript has 40 slots for workflow tasks.
}

func slotsOf(info *workerpb.WorkerSlotsInfo, sdk string) state.Slots {
	slots := state.Slots{Used: max(info.GetCurrentUsedSlots(), 0), Finished: max(info.GetLastIntervalProcessedTasks(), 0)}
	total := slots.Used + info.GetCurrentAvailableSlots()
	slots.Unsized = info != nil && (info.GetSlotSupplierKind() != "Fixed" || info.GetCurrentAvailableSlots() < 0 ||
		slices.Contains(defaultSlots(sdk), total))
	if !slots.Unsized {
		slots.Total = max(total, 0)
	}
	return slots
}

// taskCounters reads the totals as unsigned, because a worker that runs for long overflows their 31 bits.
func taskCounters(slots *workerpb.WorkerSlotsInfo) state.TaskCounters {
	attempts := func(processed, failed int32) state.Attempts {
		return state.Attempts{Processed: int64(uint32(processed)), Failed: int64(uint32(failed))}
	}
	return state.TaskCounters{
		Total:        attempts(slots.GetTotalProcessedTasks(), slots.GetTotalFailedTasks()),
		LastInterval: attempts(slots.GetLastIntervalProcessedTasks(), slots.GetLastIntervalFailureTasks()),
	}
}
