package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Liveness says whether a version's workers take tasks from a queue.
type Liveness int

// The states of liveness.
const (
	// PollersUnknown means that the queue could not be read.
	PollersUnknown Liveness = iota
	// PollersNotListed means that the queue lists no poller of the version, and has not done so for long. That
	// proves nothing yet: Temporal keeps pollers in memory, and forgets all when matching restarts.
	PollersNotListed
	PollersActive
	// PollersBusy means that a worker is alive, and does not poll because it has no free slot.
	PollersBusy
	PollersDead
)

// Heartbeat is a worker's own last report.
type Heartbeat struct {
	Build BuildID
	Queue string
	// At is zero for a worker that is shutting down.
	At time.Time
	// Working are the types of task of which it has any in hand.
	Working []QueueType
}

// Liveness judges one queue of a version. Temporal lists a dead poller for five minutes, so being
// listed is not enough: the poll must be recent, and made by pods that still exist.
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

// ExpectsNoPollers reports whether a queue may be unpolled on purpose: a group is meant to have no pods, and
// none that has pods is known to have polled it.
func (s *Snapshot) ExpectsNoPollers(v *Version, q Queue) bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Live() && g.Wanted() == 0 }) &&
		!slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Wanted() > 0 && (g.Ready() == 0 || s.PolledBy(v, g, q)) })
}

// QueuesIn returns the version's queues that are in any of these states.
func (s *Snapshot) QueuesIn(v *Version, states ...Liveness) []Queue {
	return slices.DeleteFunc(slices.Clone(v.Queues()), func(q Queue) bool { return !slices.Contains(states, s.Liveness(v, q)) })
}

func (s *Snapshot) Polls(v *Version, q Queue) bool {
	return s.fromLivePod(v, s.Queues[q].Value.LastPoll[v.Build])
}

// busy goes by heartbeats. For workers that send none, it takes a poll for another type of task on
// the same queue as proof that the process lives.
func (s *Snapshot) busy(v *Version, q Queue) bool {
	heard := false
	for _, beat := range s.Heartbeats.Value {
		if beat.Build != v.Build {
			continue
		}
		heard = true
		if beat.Queue == q.Name && s.fromLivePod(v, beat.At) && slices.Contains(beat.Working, q.Type) {
			return true
		}
	}
	if heard || !s.Heartbeats.Known() || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.running() == 0 }) {
		return false
	}
	return slices.ContainsFunc(v.Queues(), func(other Queue) bool { return other.Name == q.Name && s.Polls(v, other) })
}

// Recent goes by the start of the pass, so that a reading which was worth reusing then does not go
// stale before it is judged.
func (s *Snapshot) Recent(t time.Time) bool { return s.StartedAt.Sub(t) < s.Settings.PollerFreshness }

// fromLivePod reports whether a poll or heartbeat at t came from one of the version's present pods.
// DeadPollsUntil is exact, but exists only if we looked while there were none. The pods' age is
// always there, but by another clock and to the second.
func (s *Snapshot) fromLivePod(v *Version, t time.Time) bool {
	if v.sum(func(g *Group) int32 { return g.count(active) }) > 0 &&
		v.sum(func(g *Group) int32 { return g.count(func(pod *corev1.Pod) bool { return g.mayHavePolled(pod, t) }) }) == 0 {
		return false
	}
	return s.Recent(t) && MicroTime(t).After(v.Record.DeadPollsUntil.Time)
}

// discountDeadPolls notes the polls that a version without pods still has on Temporal's lists.
func (d *decision) discountDeadPolls(v *Version) {
	if len(v.Groups) == 0 || len(v.ActivePods()) > 0 || !d.NeedsPollers(v) {
		return
	}
	record := d.record(v)
	for _, q := range v.Queues() {
		if last := d.Queues[q].Value.LastPoll[v.Build]; d.Recent(last) {
			record.DeadPollsUntil = MicroTime(Later(record.DeadPollsUntil.Time, last))
		}
	}
}

// holdForPollers waits until a version was seen polling in this very pass: on all its queues, or
// in a rollback on any.
func (d *decision) holdForPollers(v *Version) {
	if d.plan.Held(HoldPods) {
		return
	}
	if v.Registration.Present() && !v.Details.Known() {
		d.holdUnknown(fmt.Sprintf("the task queues of %s", v.Build), v.Details.Err)
		return
	}
	seen := slices.DeleteFunc(d.QueuesIn(v, PollersActive, PollersBusy), func(q Queue) bool { return !d.Queues[q].FreshSince(d.StartedAt) })
	dormant := slices.DeleteFunc(Without(v.Queues(), seen), func(q Queue) bool { return !d.ExpectsNoPollers(v, q) })
	if len(seen) > 0 && (len(seen)+len(dormant) == len(v.Queues()) || d.plan.Route.Rollback) {
		return
	}
	if silent := d.QueuesIn(v, PollersDead, PollersNotListed); len(silent) > 0 || len(v.Queues()) == 0 {
		d.hold(HoldPollers, "%s", d.WhyNoPollers(v, silent))
		d.lookSoon(v.LastPodReady())
		return
	}
	unread := Without(v.Queues(), seen)
	d.holdUnknown("the pollers of "+ListQueues(unread), d.FirstQueueError(unread))
}

func (s *Snapshot) FirstQueueError(queues []Queue) *Error {
	for _, q := range queues {
		if err := s.Queues[q].Err; err != nil {
			return err
		}
	}
	return s.Heartbeats.Err
}

// WhyNoPollers says that a version does not poll these queues, or any at all, and what to check.
func (s *Snapshot) WhyNoPollers(v *Version, queues []Queue) string {
	if why := v.WhyNoPods(s.Now); why != "" && len(queues) > 0 {
		return fmt.Sprintf("No worker of %s polls %s. %s%s", v.Build, ListQueues(queues), why, s.CredentialHint())
	}
	if len(queues) == 0 && len(v.Details.Value.Queues) > 0 {
		return fmt.Sprintf("Version %s has polled only queues that are ignored, or named after pods that are gone. Check its pods' logs, and spec.workerOptions.ignoreTaskQueues.", v.Build)
	}
	check := "Check the pods' logs, and that they can reach Temporal."
	what := "no worker of it polls " + ListQueues(queues)
	if len(queues) == 0 {
		what = "Temporal has seen no poll from it yet"
		check = "If that lasts, check the pods' logs, that they can reach Temporal, and that the worker turns " +
			"versioning on with TEMPORAL_DEPLOYMENT_NAME and TEMPORAL_WORKER_BUILD_ID."
	}
	return fmt.Sprintf("%s has ready pods, but %s.%s %s", s.whoPolled(v, queues), what, s.CredentialHint(), check)
}

// CredentialHint is a sentence to append, or nothing.
func (s *Snapshot) CredentialHint() string {
	if s.CredentialWarning == "" {
		return ""
	}
	return fmt.Sprintf(" Workers get their Secret as it is, and %s.", s.CredentialWarning)
}

// LastPodReady is when the newest of the version's pods became ready.
func (v *Version) LastPodReady() (t time.Time) {
	for _, pod := range v.ActivePods() {
		t = Later(t, readySince(pod))
	}
	return t
}
