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
	// Unread means that the queue could not be read.
	Unread Liveness = iota
	// Quiet means that the queue lists no poller of the version, and has not done so for long. That
	// proves nothing yet: Temporal keeps pollers in memory, and forgets all when matching restarts.
	Quiet
	Polling
	// Busy means that a worker is alive, and does not poll because it has no free slot.
	Busy
	Dead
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
		return Dead
	case s.polls(v, q):
		return Polling
	case s.busy(v, q):
		return Busy
	case !reading.DirectSince(s.Began), s.Heartbeats.Fault != nil:
		return Unread
	case s.fresh(v.Unlisted[q].Since):
		return Quiet
	}
	return Dead
}

// Dormant reports whether a queue may be unpolled on purpose: a group is meant to have no pods, and
// none that has pods is known to have polled it.
func (s *Snapshot) Dormant(v *Version, q Queue) bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.live() && g.Wanted() == 0 }) &&
		!slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Wanted() > 0 && (g.Ready() == 0 || s.polledBy(v, g, q)) })
}

// QueuesIn returns the version's queues that are in any of these states.
func (s *Snapshot) QueuesIn(v *Version, states ...Liveness) []Queue {
	return slices.DeleteFunc(slices.Clone(v.Queues()), func(q Queue) bool { return !slices.Contains(states, s.Liveness(v, q)) })
}

func (s *Snapshot) polls(v *Version, q Queue) bool {
	return s.signOfLife(v, s.Queues[q].Value.LastPoll[v.Build])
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
		if beat.Queue == q.Name && s.signOfLife(v, beat.At) && slices.Contains(beat.Working, q.Type) {
			return true
		}
	}
	if heard || !s.Heartbeats.Known() || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.running() == 0 }) {
		return false
	}
	return slices.ContainsFunc(v.Queues(), func(other Queue) bool { return other.Name == q.Name && s.polls(v, other) })
}

// fresh goes by the start of the pass, so that a reading which was worth reusing then does not go
// stale before it is judged.
func (s *Snapshot) fresh(t time.Time) bool { return s.Began.Sub(t) < s.Settings.PollerFreshness }

// signOfLife reports whether a poll or heartbeat at t came from one of the version's present pods.
// DeadPollsUntil is exact, but exists only if we looked while there were none. The pods' age is
// always there, but by another clock and to the second.
func (s *Snapshot) signOfLife(v *Version, t time.Time) bool {
	if v.sum(func(g *Group) int32 { return g.count(active) }) > 0 &&
		v.sum(func(g *Group) int32 { return g.count(func(pod *corev1.Pod) bool { return g.mayHavePolled(pod, t) }) }) == 0 {
		return false
	}
	return s.fresh(t) && stamp(t).After(v.Record.DeadPollsUntil.Time)
}

// discountDeadPolls notes the polls that a version without pods still has on Temporal's lists.
func (d *decision) discountDeadPolls(v *Version) {
	if len(v.Groups) == 0 || len(v.activePods()) > 0 || !d.Watched(v) {
		return
	}
	record := d.record(v)
	for _, q := range v.Queues() {
		if last := d.Queues[q].Value.LastPoll[v.Build]; d.fresh(last) {
			record.DeadPollsUntil = stamp(Later(record.DeadPollsUntil.Time, last))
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
		d.holdUnknown(fmt.Sprintf("the task queues of %s", v.Build), v.Details.Fault)
		return
	}
	seen := slices.DeleteFunc(d.QueuesIn(v, Polling, Busy), func(q Queue) bool { return !d.Queues[q].DirectSince(d.Began) })
	dormant := slices.DeleteFunc(without(v.Queues(), seen), func(q Queue) bool { return !d.Dormant(v, q) })
	if len(seen) > 0 && (len(seen)+len(dormant) == len(v.Queues()) || d.plan.Route.Rollback) {
		return
	}
	if silent := d.QueuesIn(v, Dead, Quiet); len(silent) > 0 || len(v.Queues()) == 0 {
		d.hold(HoldPollers, "%s", d.WhyNoPollers(v, silent))
		d.lookSoon(v.LastPodReady())
		return
	}
	unread := without(v.Queues(), seen)
	d.holdUnknown("the pollers of "+ListQueues(unread), d.firstFault(unread))
}

func (s *Snapshot) firstFault(queues []Queue) *Fault {
	for _, q := range queues {
		if fault := s.Queues[q].Fault; fault != nil {
			return fault
		}
	}
	return s.Heartbeats.Fault
}

// WhyNoPollers says that a version does not poll these queues, or any at all, and what to check.
func (s *Snapshot) WhyNoPollers(v *Version, queues []Queue) string {
	if why := v.WhyNoPods(s.Now); why != "" && len(queues) > 0 {
		return fmt.Sprintf("No worker of %s polls %s. %s%s", v.Build, ListQueues(queues), why, s.credentialHint())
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
	return fmt.Sprintf("%s has ready pods, but %s.%s %s", s.whoPolled(v, queues), what, s.credentialHint(), check)
}

// credentialHint is a sentence to append, or nothing.
func (s *Snapshot) credentialHint() string {
	if s.CredentialFlaw == "" {
		return ""
	}
	return fmt.Sprintf(" Workers get their Secret as it is, and %s.", s.CredentialFlaw)
}

// LastPodReady is when the newest of the version's pods became ready.
func (v *Version) LastPodReady() (t time.Time) {
	for _, pod := range v.activePods() {
		t = Later(t, readySince(pod))
	}
	return t
}
