package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Liveness says whether a version's workers take tasks from a queue.
type Liveness int

// The states of liveness.
const (
	// PollersUnknown means that the queue could not be read.
	PollersUnknown Liveness = iota
	// PollersNotListed means that the queue has listed no poller of the version for a short time. That proves nothing
	// yet: Temporal keeps pollers in memory, and forgets all of them when its matching service restarts.
	PollersNotListed
	PollersActive
	// PollersBusy means that a worker is alive, and does not poll because it has no free slot.
	PollersBusy
	PollersDead
)

// Heartbeat is the last report that a worker sent to Temporal.
type Heartbeat struct {
	Build BuildID
	Queue string
	// At is zero for a worker that is shutting down.
	At time.Time

	// Worker identifies the worker within its process. A process has one worker for each queue.
	Worker string
	// Started is when the worker began. Interval is the time since its heartbeat before this one, or since Started.
	Started  time.Time
	Interval time.Duration
	// Activities and Nexus count the worker's attempts at those tasks.
	Activities, Nexus TaskCounters

	// Identity has the worker's identity and its host name. One of them usually contains the name of its pod.
	Identity string
	// WorkflowSlots, ActivitySlots and NexusSlots describe the moment At.
	WorkflowSlots, ActivitySlots, NexusSlots Slots
}

// Slots describes a worker's capacity for one type of task.
type Slots struct {
	// Total is zero if Unsized is set, or if the worker has not reported it yet.
	Used, Total int32
	// Unsized is set if the worker has no fixed number of slots, or has its SDK's default.
	Unsized bool
	// Finished counts the tasks that have ended within Heartbeat.Interval.
	Finished int32
}

// SlotsFor returns the slots for one type of task.
func (h Heartbeat) SlotsFor(task QueueType) Slots {
	switch task {
	case Workflow:
		return h.WorkflowSlots
	case Activity:
		return h.ActivitySlots
	default:
		return h.NexusSlots
	}
}

// TaskCounters are a worker's attempts at one type of task, since it started and in the last Heartbeat.Interval.
type TaskCounters struct{ Total, LastInterval Attempts }

// Attempts counts attempts at tasks. Processed includes Failed.
type Attempts struct{ Processed, Failed int64 }

// PollerGap is a time during which a queue has listed no poller of a version.
type PollerGap struct {
	// Since is zero if the workers were already found dead before the gap began.
	Since time.Time
	// StartUnknown is set if the gap began while the controller was not reading the queue. The workers may be long dead.
	StartUnknown bool
}

// Liveness returns the state of a version's pollers on one queue. Temporal lists a dead poller for five minutes, so
// being listed is not enough. The poll must be recent, and must come from a pod that still exists.
func (s *Snapshot) Liveness(v *Version, q Queue) Liveness {
	reading := s.Queues[q]
	switch {
	case v.Stopped():
		return PollersDead
	case s.Polls(v, q):
		return PollersActive
	case s.busy(v, q):
		return PollersBusy
	case !reading.FreshSince(s.StartedAt), s.Heartbeats.Err != nil:
		return PollersUnknown
	case s.Recent(v.PollerGaps[q].Since):
		return PollersNotListed
	}
	return PollersDead
}

// ExpectsNoPollers reports whether a queue may have no pollers on purpose. That is so if one group is scaled to zero,
// and no group with pods is known to have polled the queue.
func (s *Snapshot) ExpectsNoPollers(v *Version, q Queue) bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Live() && g.Wanted() == 0 }) &&
		!slices.ContainsFunc(v.Groups, func(g *Group) bool {
			return g.Wanted() > 0 && (g.Ready() == 0 || s.PolledBy(v, g, q))
		})
}

// QueuesIn returns the version's queues that are in any of these states.
func (s *Snapshot) QueuesIn(v *Version, states ...Liveness) []Queue {
	return slices.DeleteFunc(slices.Clone(v.Queues()), func(q Queue) bool {
		return !slices.Contains(states, s.Liveness(v, q))
	})
}

// Polls reports whether a pod that the version has now has polled the queue recently.
func (s *Snapshot) Polls(v *Version, q Queue) bool {
	return s.fromLivePod(v, s.Queues[q].Value.LastPoll[v.Build])
}

// busy uses heartbeats. For workers that send none, a poll for another type of task on the same queue shows that the
// process is alive.
func (s *Snapshot) busy(v *Version, q Queue) bool {
	heard := false
	for _, beat := range s.Heartbeats.Value {
		if beat.Build != v.Build {
			continue
		}
		heard = true
		if beat.Queue == q.Name && s.fromLivePod(v, beat.At) && beat.SlotsFor(q.Type).Used > 0 {
			return true
		}
	}
	if heard || !s.Heartbeats.Known() || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.running() == 0 }) {
		return false
	}
	return slices.ContainsFunc(v.Queues(), func(other Queue) bool { return other.Name == q.Name && s.Polls(v, other) })
}

// Recent reports whether a poll at t still counts. It compares with the start of the reconcile, so that a cached
// reading which was recent enough to reuse does not expire before the decision.
func (s *Snapshot) Recent(t time.Time) bool { return s.StartedAt.Sub(t) < s.Settings.PollerFreshness }

// fromLivePod reports whether a poll or heartbeat at t is recent, and came from a pod that the version has now. It uses
// two checks. DeadPollsUntil is exact, but is set only if a reconcile ran while the version had no pods. A pod's
// creation time is always there, but comes from another clock and is rounded to the second.
func (s *Snapshot) fromLivePod(v *Version, t time.Time) bool {
	if v.sum(func(g *Group) int32 { return g.count(active) }) > 0 &&
		v.sum(func(g *Group) int32 { return g.count(func(pod *corev1.Pod) bool { return g.mayHavePolled(pod, t) }) }) == 0 {
		return false
	}
	return s.Recent(t) && MicroTime(t).After(v.Record.DeadPollsUntil.Time)
}

// PolledBy reports whether a group's pods are among the listed pollers of a queue. Every SDK's default identity
// contains the host name, and a pod's host name begins with the name of its Deployment.
func (s *Snapshot) PolledBy(v *Version, g *Group, q Queue) bool {
	return g.Deployment != nil && slices.ContainsFunc(s.Queues[q].Value.Pollers[v.Build], func(identity string) bool {
		return strings.Contains(identity, g.Deployment.Name+"-")
	})
}

// FirstQueueError returns the reason why the pollers of these queues are unknown, or nil.
func (s *Snapshot) FirstQueueError(queues []Queue) *Error {
	for _, q := range queues {
		if err := s.Queues[q].Err; err != nil {
			return err
		}
	}
	return s.Heartbeats.Err
}

// WhyNoPollers joins the two results of ExplainNoPollers.
func (s *Snapshot) WhyNoPollers(v *Version, queues []Queue) string {
	message, advice := s.ExplainNoPollers(v, queues)
	return strings.TrimSpace(message + " " + advice)
}

// ExplainNoPollers says that a version does not poll these queues, and what to check. With no queues, it says that the
// version has never polled.
func (s *Snapshot) ExplainNoPollers(v *Version, queues []Queue) (message, advice string) {
	for _, g := range v.Groups {
		if unversioned := s.polledWithoutVersion(g, queues); len(unversioned) > 0 {
			return fmt.Sprintf("%s has ready pods, but they poll %s without a version.", v.Describe(g), ListQueues(unversioned)),
				"Turn versioning on in the worker's code, with TEMPORAL_DEPLOYMENT_NAME and TEMPORAL_WORKER_BUILD_ID."
		}
	}
	switch noPods, hint := v.WhyNoPods(s.Now), s.CredentialHint(); {
	case len(queues) > 0 && noPods != "":
		return fmt.Sprintf("No worker of %s polls %s. %s%s", v.Build, ListQueues(queues), noPods, hint), ""
	case len(queues) > 0:
		who := s.describePoller(v, queues)
		return fmt.Sprintf("%s has ready pods, but no worker of it polls %s.%s", who, ListQueues(queues), hint),
			"Check the pods' logs, and that they can reach Temporal."
	case len(v.Details.Value.Queues) > 0:
		return fmt.Sprintf("Version %s has polled only queues that are ignored, or named after pods that are gone.", v.Build),
			"Check its pods' logs, and spec.workerOptions.ignoreTaskQueues."
	default:
		return fmt.Sprintf("Version %s has ready pods, but Temporal has seen no poll from it yet.%s", v.Build, hint),
			"Check the pods' logs, that they can reach Temporal, and that the worker turns versioning on with " +
				"TEMPORAL_DEPLOYMENT_NAME and TEMPORAL_WORKER_BUILD_ID."
	}
}

// polledWithoutVersion returns the queues on which one of a group's ready pods is listed as an unversioned poller. With
// no candidates, it looks at all queues that have been read for any version.
func (s *Snapshot) polledWithoutVersion(g *Group, candidates []Queue) []Queue {
	if len(candidates) == 0 {
		candidates = slices.Collect(maps.Keys(s.Queues))
	}
	isOfGroup := func(identity string) bool {
		return g.count(func(pod *corev1.Pod) bool { return PodReady(pod) && strings.Contains(identity, pod.Name) }) > 0
	}
	return SortQueues(slices.DeleteFunc(slices.Clone(candidates), func(q Queue) bool {
		return !slices.ContainsFunc(s.Queues[q].Value.UnversionedPollers, isOfGroup)
	}))
}

// describePoller names the group that has polled these queues, if exactly one has. Otherwise it names the version.
func (s *Snapshot) describePoller(v *Version, queues []Queue) string {
	groups := slices.DeleteFunc(slices.Clone(v.Groups), func(g *Group) bool {
		return !slices.ContainsFunc(queues, func(q Queue) bool { return s.PolledBy(v, g, q) })
	})
	if len(groups) == 1 {
		return v.Describe(groups[0])
	}
	return v.Describe(&Group{})
}

// CredentialHint returns a sentence to append to a message, or nothing.
func (s *Snapshot) CredentialHint() string {
	if s.CredentialWarning == "" {
		return ""
	}
	return fmt.Sprintf(" Workers get their Secret as it is, and %s.", s.CredentialWarning)
}

// WhyDown says how a version has lost its workers. It is empty if the version has not. A pod that is being replaced
// gets PollerFreshness to poll.
func (s *Snapshot) WhyDown(v *Version) string {
	for _, g := range v.Groups {
		if g.crashingFraction() >= CrashingLimit {
			return fmt.Sprintf("Its pods keep crashing%s.", Suffix(g.NotReadyReason(s.Now)))
		}
	}
	mayBePolled := func(q Queue) bool {
		return s.Liveness(v, q) != PollersDead || !s.Queues[q].FreshSince(s.StartedAt) ||
			s.Recent(s.Queues[q].Value.LastPoll[v.Build]) || s.Recent(v.PollerGaps[q].Since)
	}
	if len(v.Queues()) > 0 && !slices.ContainsFunc(v.Queues(), mayBePolled) && !v.ScaledToZero() && !s.Starting(v) {
		return "It lost all its pollers. " + s.WhyNoPollers(v, v.Queues())
	}
	return ""
}
