package report

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/pkg/conditions"
)

const maxIdentity = 1024

// Listed returns every version of a status, whatever its role.
func Listed(status v1alpha1.WorkerDeploymentStatus) map[rollout.BuildID]v1alpha1.DeprecatedVersion {
	listed := map[rollout.BuildID]v1alpha1.DeprecatedVersion{}
	for _, v := range status.DeprecatedVersions {
		listed[rollout.BuildID(v.BuildID)] = v
	}
	if v := status.CurrentVersion; v != nil {
		listed[rollout.BuildID(v.BuildID)] = v1alpha1.DeprecatedVersion{Version: *v}
	}
	if v := status.TargetVersion; v != nil {
		listed[rollout.BuildID(v.BuildID)] = v1alpha1.DeprecatedVersion{Version: v.Version}
	}
	delete(listed, "")
	return listed
}

// PollingOf is the state that a version's status gives one queue; empty if it lists none.
func PollingOf(v v1alpha1.Version, q rollout.Queue) v1alpha1.Polling {
	if i := slices.IndexFunc(v.TaskQueues, func(listed v1alpha1.TaskQueue) bool { return listed.Name == q.Name }); i >= 0 {
		return *slot(&v.TaskQueues[i], q.Type)
	}
	return ""
}

func queuesOf(v v1alpha1.Version) (queues []rollout.Queue) {
	for _, listed := range v.TaskQueues {
		for _, queueType := range []rollout.QueueType{rollout.Activity, rollout.Nexus, rollout.Workflow} {
			if *slot(&listed, queueType) != "" {
				queues = append(queues, rollout.Queue{Name: listed.Name, Type: queueType})
			}
		}
	}
	return queues
}

func slot(queue *v1alpha1.TaskQueue, queueType rollout.QueueType) *v1alpha1.Polling {
	switch queueType {
	case rollout.Workflow:
		return &queue.Workflow
	case rollout.Activity:
		return &queue.Activity
	default:
		return &queue.Nexus
	}
}

func (r *reporter) versions() {
	s := r.Snapshot
	if s.ChildrenErr != nil {
		return
	}
	if s.Target != "" && s.Spec.Invalid == nil && s.Connections[s.Spec.Connection].Present() {
		r.status.ObservedConnectionRef = s.Spec.Connection.Reference()
	}
	before := Listed(r.stored)
	listed := map[rollout.BuildID]v1alpha1.DeprecatedVersion{}
	current := s.Routing.Value.Current
	if s.Routing.Known() {
		r.status.ManagerIdentity = conditions.Clean(s.Routing.Value.Manager, maxIdentity)
		r.status.LastModifierIdentity = conditions.Clean(s.Routing.Value.LastModifier, maxIdentity)
		r.status.VersionConflictToken = s.Routing.Value.Token
	} else {
		maps.Copy(listed, before)
		if r.stored.CurrentVersion != nil {
			current = rollout.BuildID(r.stored.CurrentVersion.BuildID)
		}
	}
	for _, v := range s.Versions {
		if v.Build == s.Target || v.HasDeployment() || v.Registration.Present() || v.Pinned.Value.Any || before[v.Build].Deployment != nil && !v.Registration.Known() {
			listed[v.Build] = r.version(v, before[v.Build])
		}
	}

	r.status.VersionCount = int32(len(listed))
	r.status.TargetVersion, r.status.CurrentVersion, r.status.DeprecatedVersions = nil, nil, nil
	for _, build := range slices.Sorted(maps.Keys(listed)) {
		v := listed[build]
		if build == s.Target {
			r.status.TargetVersion = r.target(v.Version)
		}
		if build == current {
			r.status.CurrentVersion = v.Version.DeepCopy()
		}
		if build != s.Target && build != current {
			r.status.DeprecatedVersions = append(r.status.DeprecatedVersions, v)
		}
	}
}

func (r *reporter) version(v *rollout.Version, before v1alpha1.DeprecatedVersion) v1alpha1.DeprecatedVersion {
	out := before
	out.Version = v1alpha1.Version{
		BuildID:    string(v.Build),
		Status:     cmp.Or(v.Status(), before.Status),
		Image:      v.Image(),
		TaskQueues: r.taskQueues(v, before.Version),
	}
	if out.Image != "" {
		out.RevisionHash = cmp.Or(v.RevisionHash, rollout.NoRevision)
	}
	if v.HasDeployment() {
		out.Pods = &v1alpha1.PodCounts{Ready: v.Ready(), Wanted: v.Wanted()}
	}
	for _, g := range v.Groups {
		out.Deployment = cmp.Or(out.Deployment, reference(g.Deployment))
		if since := healthySince(g.Deployment); out.HealthySince == nil || out.HealthySince.Before(since) {
			out.HealthySince = since
		}
		if g.Name != "" && g.Deployment != nil {
			out.WorkerGroups = append(out.WorkerGroups, v1alpha1.WorkerGroupStatus{
				Name: string(g.Name), Deployment: reference(g.Deployment), HealthySince: healthySince(g.Deployment),
				Pods: v1alpha1.PodCounts{Ready: g.Ready(), Wanted: g.Wanted()},
			})
		}
	}
	if v.Registration.Known() {
		out.DrainedSince = timestamp(v.Registration.Value.DrainedSince)
	}
	if r.Snapshot.Role(v) != rollout.RoleUnknown {
		out.EligibleForDeletion = r.Snapshot.EligibleForDeletion(v)
		out.KeptBy = cmp.Or(r.Plan.KeptBy[v.Build], before.KeptBy)
	}
	return out
}

func reference(deployment *appsv1.Deployment) *corev1.ObjectReference {
	if deployment == nil {
		return nil
	}
	return &corev1.ObjectReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment",
		Namespace: deployment.Namespace, Name: deployment.Name, UID: deployment.UID,
	}
}

// healthySince is nil without pods, although a Deployment that wants none calls itself available.
func healthySince(deployment *appsv1.Deployment) *metav1.Time {
	if deployment == nil || deployment.Status.AvailableReplicas == 0 {
		return nil
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue {
			return timestamp(c.LastTransitionTime.Time)
		}
	}
	return nil
}

func (r *reporter) taskQueues(v *rollout.Version, before v1alpha1.Version) []v1alpha1.TaskQueue {
	queues := v.Queues()
	if !v.Details.Known() && v.Registration.Presence != rollout.Absent {
		queues = queuesOf(before)
	}
	var out []v1alpha1.TaskQueue
	for _, q := range queues {
		if len(out) == 0 || out[len(out)-1].Name != q.Name {
			out = append(out, v1alpha1.TaskQueue{Name: q.Name})
		}
		*slot(&out[len(out)-1], q.Type) = r.polling(v, q, PollingOf(before, q))
	}
	return out
}

func (r *reporter) polling(v *rollout.Version, q rollout.Queue, before v1alpha1.Polling) v1alpha1.Polling {
	s := r.Snapshot
	switch liveness := s.Liveness(v, q); {
	case v.Stopped():
		return v1alpha1.PollingNone
	case liveness == rollout.PollersNotListed && before == "" && s.Now.Sub(v.Registration.Value.Created) < rollout.RegistrationTime:
		return v1alpha1.PollingActive // Only a poll can have registered it, a moment ago.
	case liveness == rollout.PollersNotListed && v.PollerGaps[q].StartUnknown:
		return v1alpha1.PollingUnknown
	case liveness == rollout.PollersUnknown && before != v1alpha1.PollingNone && r.wouldTurnReadyOnOldReading(q):
		return v1alpha1.PollingUnknown
	case liveness == rollout.PollersUnknown && r.inGracePeriod(), liveness == rollout.PollersNotListed && s.NeedsPollers(v):
		return cmp.Or(before, v1alpha1.PollingUnknown)
	case liveness == rollout.PollersUnknown, !s.NeedsPollers(v):
		return v1alpha1.PollingUnknown
	case liveness == rollout.PollersActive:
		return v1alpha1.PollingActive
	case liveness == rollout.PollersBusy:
		return v1alpha1.PollingBusy
	}
	return v1alpha1.PollingNone
}

// wouldTurnReadyOnOldReading limits what a read that has only just failed may keep. Ready may stay True
// meanwhile, but must not become so by what was seen before a long break.
func (r *reporter) wouldTurnReadyOnOldReading(q rollout.Queue) bool {
	s := r.Snapshot
	return r.Plan.Complete && r.storedCondition(v1alpha1.ConditionReady).Status != metav1.ConditionTrue &&
		s.Now.Sub(s.Queues[q].At) > 2*s.Settings.PollerFreshness
}

func (r *reporter) target(version v1alpha1.Version) *v1alpha1.TargetVersion {
	s, target := r.Snapshot, &v1alpha1.TargetVersion{}
	if before := r.stored.TargetVersion; before != nil && before.BuildID == version.BuildID {
		target = before.DeepCopy()
	}
	target.Version = version
	if !s.Routing.Known() {
		return target
	}
	target.RampPercentage, target.RampingSince, target.RampLastModifiedAt = nil, nil, nil
	if routing := s.Routing.Value; routing.Ramping == s.Target {
		target.RampPercentage = new(float32(routing.Share))
		target.RampingSince, target.RampLastModifiedAt = timestamp(routing.RampingSince), timestamp(routing.ShareSince)
	}
	if v := s.Version(s.Target); v.Details.Known() {
		target.TestWorkflows = r.testWorkflows(v, target.TestWorkflows)
	}
	r.analysis(target)
	return target
}

// analysis keeps what is shown while a count fails, or awaits its turn.
func (r *reporter) analysis(target *v1alpha1.TargetVersion) {
	s, v := r.Snapshot, r.Snapshot.Version(r.Snapshot.Target)
	switch verdict, measurement := cmp.Or(v.Record.Verdict, v.UnsavedVerdict), s.CurrentStepMeasurement(); {
	case verdict != nil:
		target.Analysis = verdict.Counts.DeepCopy()
	case len(s.Windows()) == 0:
		target.Analysis = nil
	case measurement.Present(), measurement.Err == nil && s.MeasurementDeferredUntil.IsZero():
		target.Analysis = new(measurement.Value.Status())
	}
	if !v.Withdrawn() {
		target.PinnedWorkflows = nil
	} else if v.PinnedCount.Known() {
		target.PinnedWorkflows = new(v.PinnedCount.Value)
	}
}

func (r *reporter) testWorkflows(v *rollout.Version, before []v1alpha1.TestWorkflow) []v1alpha1.TestWorkflow {
	var runs []v1alpha1.TestWorkflow
	for _, queue := range r.Snapshot.GateQueues(v) {
		i := slices.IndexFunc(before, func(run v1alpha1.TestWorkflow) bool { return run.TaskQueue == queue })
		if run, found := v.GateRun(queue); v.Gates[queue].Err != nil && i >= 0 {
			runs = append(runs, before[i])
		} else if found {
			runs = append(runs, v1alpha1.TestWorkflow{
				WorkflowID: r.Snapshot.Spec.Worker.GateID(v.Build, queue), RunID: run.RunID, TaskQueue: queue, Status: run.Status,
			})
		}
	}
	return runs
}
