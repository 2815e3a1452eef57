package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// QueueType is a type of task.
type QueueType string

// The types of task.
const (
	Workflow QueueType = "workflow"
	Activity QueueType = "activity"
	Nexus    QueueType = "nexus"
)

// Queue is one type of task on one task queue. Temporal routes and counts pollers for each.
type Queue struct {
	Name string    `json:"name"`
	Type QueueType `json:"type"`
}

// Compare orders queues by name, then type.
func (q Queue) Compare(other Queue) int {
	return cmp.Or(cmp.Compare(q.Name, other.Name), cmp.Compare(q.Type, other.Type))
}

// QueueState is what Temporal's matching service says of a queue.
type QueueState struct {
	// LastPoll is the newest listed poll of each of our versions.
	LastPoll            map[BuildID]time.Time
	LastUnversionedPoll time.Time
	// Pollers are the listed identities of each of our versions.
	Pollers map[BuildID][]string
	// RoutedTo is another worker deployment, if Temporal sends the queue's new tasks to one.
	RoutedTo string
	// BacklogAge is how long the oldest task has waited. It is read for dropped queues only.
	BacklogAge time.Duration
}

const (
	// RegistrationTime is how long after a version's first poll its other queues are waited for.
	RegistrationTime = 30 * time.Second
	// A task that is younger may just be on its way to a worker.
	strandedAfter = 5 * time.Second
	// Each dropped queue costs a call at every idle look.
	maxDroppedQueues = 20
	maxQueuesListed  = 10
)

// ListQueues names sorted queues for a message: "orders" (activity, workflow), "mail" (activity).
func ListQueues(queues []Queue) string {
	var names []string
	for i := 0; i < len(queues); {
		if len(names) == maxQueuesListed {
			return strings.Join(names, ", ") + " and others"
		}
		name, types := queues[i].Name, []string{}
		for ; i < len(queues) && queues[i].Name == name; i++ {
			types = append(types, string(queues[i].Type))
		}
		names = append(names, fmt.Sprintf("%.200q (%s)", name, strings.Join(types, ", ")))
	}
	return strings.Join(names, ", ")
}

func without(queues, others []Queue) []Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return slices.Contains(others, q) })
}

func sorted(queues []Queue) []Queue {
	slices.SortFunc(queues, Queue.Compare)
	return slices.Compact(queues)
}

// holdForQueues gives a new version time to register all the queues that the current one has.
func (d *decision) holdForQueues() {
	v, current := d.target, d.current()
	if current == nil || len(v.Queues()) == 0 {
		return
	}
	rollback := d.plan.Route.Rollback
	if !current.Details.Known() {
		if !rollback {
			d.holdUnknown(fmt.Sprintf("the task queues of %s", current.Build), current.Details.Fault)
		}
		return
	}
	d.plan.Lacking = without(current.Queues(), v.Queues())
	if len(d.plan.Lacking) > 0 && !rollback && d.stillRegistering() {
		d.hold(HoldPollers, "Version %s does not poll %s yet, as %s does.", v.Build, ListQueues(d.plan.Lacking), current.Build)
	}
}

// recordDroppedQueues notes what the target does not poll of its predecessor's queues: the version
// that is current, or was until this pass. The predecessor will be gone while they still matter.
func (d *decision) recordDroppedQueues() {
	before := d.current()
	if i := slices.IndexFunc(d.Versions, func(v *Version) bool { return v.Record.Current }); before == d.target && i >= 0 {
		before = d.Versions[i]
	}
	if before == nil || before == d.target || !before.Details.Known() || len(d.target.Queues()) == 0 {
		return
	}
	dropped := without(slices.Concat(before.Queues(), without(before.Record.DroppedQueues, before.Queues())), d.target.Queues())
	d.record(d.target).DroppedQueues = sorted(dropped[:min(len(dropped), maxDroppedQueues)])
}

// stillRegistering reports whether more of the target's queues may yet appear, and if so watches.
func (d *decision) stillRegistering() bool {
	created := d.target.Registration.Value.Created
	if end := created.Add(RegistrationTime); d.Now.Before(end) {
		d.lookSoon(created)
		d.lookAt(end)
		return true
	}
	return false
}

// conflicts are the queues that the target would take away from another worker deployment, which is
// what a mistyped or copied queue name would do. A live ramp means that somebody has accepted it.
func (s *Snapshot) conflicts() (taken []Queue, other string) {
	if s.liveShare() > 0 {
		return nil, ""
	}
	claimed := s.Version(s.Target).Queues()
	if current := s.current(); current != nil {
		claimed = without(claimed, current.Queues())
	}
	return s.routedElsewhere(claimed)
}

func (d *decision) holdForConflict() {
	if taken, other := d.conflicts(); len(taken) > 0 {
		d.hold(HoldConflict, "Version %s polls %s, which Temporal routes to the worker deployment %.200q. It gets no traffic until that one lets go. To take the queue over, run: %s.",
			d.Target, ListQueues(taken), other, d.ownCommand(v1alpha1.VerbPromote))
	}
}

func (s *Snapshot) routedElsewhere(queues []Queue) (taken []Queue, other string) {
	for _, q := range queues {
		if to := s.Queues[q].Value.RoutedTo; to != "" && (other == "" || to == other) {
			taken, other = append(taken, q), to
		}
	}
	return taken, other
}

// DroppedQueues are the queues that earlier versions polled, and the current one does not.
func (s *Snapshot) DroppedQueues() []Queue {
	current := s.current()
	if current == nil || !current.Details.Present() {
		return nil
	}
	return sorted(without(slices.Concat(current.Record.DroppedQueues, current.Record.AbandonedQueues), current.Queues()))
}

// watchQueues reports queues that the current version has lost, or has dropped while still in use.
func (d *decision) watchQueues() {
	current := d.current()
	if current == nil {
		return
	}
	if lost, other := d.routedElsewhere(current.Queues()); len(lost) > 0 {
		d.problem(v1alpha1.ReasonTaskQueueLost, current.Build,
			"Temporal now routes %s to the worker deployment %.200q, so %s gets none of its new tasks. Give each worker deployment its own queues.",
			ListQueues(lost), other, current.Build)
	}
	stranded := slices.DeleteFunc(d.DroppedQueues(), func(q Queue) bool {
		state := d.Queues[q].Value
		return state.BacklogAge < strandedAfter || state.RoutedTo != "" || d.fresh(state.LastUnversionedPoll) || d.polls(current, q)
	})
	if len(stranded) > 0 {
		d.problem(v1alpha1.ReasonTaskQueueStranded, current.Build,
			"Tasks are waiting on %s, which an earlier version polled and %s does not. Poll it again, or stop sending work to it.",
			ListQueues(stranded), current.Build)
	}
}
