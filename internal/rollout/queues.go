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
	// RoutedTo is another worker deployment, if Temporal sends any of the queue's new tasks to one.
	RoutedTo string
	// BacklogAge is how long the oldest task has waited. It is read for dropped queues only.
	BacklogAge time.Duration
	// PinnedBacklogAge is the same for the tasks that wait for a version which polls the queue.
	PinnedBacklogAge time.Duration
}

const (
	// RegistrationTime is how long after a version's first poll its other queues are waited for.
	RegistrationTime = 30 * time.Second
	// A task that is younger may just be on its way to a worker.
	strandedAfter = 5 * time.Second
	// Temporal caches each figure of a backlog for up to ten seconds.
	backlogSkew = 15 * time.Second
	// PropagationTime is how long after a change of routing a queue may still show the old one.
	PropagationTime = 5 * time.Second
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

func Without(queues, others []Queue) []Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return slices.Contains(others, q) })
}

func SortQueues(queues []Queue) []Queue {
	slices.SortFunc(queues, Queue.Compare)
	return slices.Compact(queues)
}

// holdForQueues gives a new version time to register all the queues that the current one has.
func (d *decision) holdForQueues() {
	v, current := d.target, d.Current()
	if current == nil || len(v.Queues()) == 0 {
		return
	}
	rollback := d.plan.Route.Rollback
	if !current.Details.Known() {
		if !rollback {
			d.holdUnknown(fmt.Sprintf("the task queues of %s", current.Build), current.Details.Err)
		}
		return
	}
	d.plan.MissingQueues = Without(current.SharedQueues(), v.Queues())
	// Temporal would otherwise wait for ever for the new version to poll the queues of the old one's pods.
	d.plan.Route.IgnoreMissingQueues = len(d.plan.MissingQueues) == 0 && (current.HasPodQueues() || slices.ContainsFunc(current.Details.Value.Queues, current.Ignores))
	if len(d.plan.MissingQueues) > 0 && !rollback && d.stillRegistering() {
		d.hold(HoldPollers, "Version %s does not poll %s yet, as %s does.", v.Build, ListQueues(d.plan.MissingQueues), current.Build)
	}
}

// recordDroppedQueues notes what the target does not poll of its predecessor's queues: the version
// that is current, or was until this pass. The predecessor will be gone while they still matter.
func (d *decision) recordDroppedQueues() {
	before := d.Current()
	if i := slices.IndexFunc(d.Versions, func(v *Version) bool { return v.Record.Current }); before == d.target && i >= 0 {
		before = d.Versions[i]
	}
	if before == nil || before == d.target || !before.Details.Known() || len(d.target.Queues()) == 0 {
		return
	}
	dropped := Without(slices.Concat(before.SharedQueues(), Without(before.Record.DroppedQueues, before.Queues())), d.target.Queues())
	dropped = slices.DeleteFunc(dropped, d.target.Ignores)
	d.record(d.target).DroppedQueues = SortQueues(dropped[:min(len(dropped), maxDroppedQueues)])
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

// DroppedQueues are the queues that earlier versions polled, and the current one does not.
func (s *Snapshot) DroppedQueues() []Queue {
	current := s.Current()
	if current == nil || !current.Details.Present() {
		return nil
	}
	return SortQueues(slices.DeleteFunc(Without(slices.Concat(current.Record.DroppedQueues, current.Record.AbandonedQueues), current.Queues()), current.Ignores))
}

// watchQueues reports queues that the current version has lost, or has dropped while still in use.
func (d *decision) watchQueues() {
	current := d.Current()
	if current == nil {
		return
	}
	d.watchLostQueues(current)
	stranded := slices.DeleteFunc(d.DroppedQueues(), func(q Queue) bool {
		state := d.Queues[q].Value
		return !state.MayBeStranded() || d.Recent(state.LastUnversionedPoll) || d.Polls(current, q)
	})
	if len(stranded) > 0 {
		d.problem(v1alpha1.ReasonTaskQueueStranded, current.Build,
			"Tasks are waiting on %s, which an earlier version polled and %s does not. Poll it again, or stop sending work to it.",
			ListQueues(stranded), current.Build)
	}
}

// MayBeStranded reports whether the queue has old tasks that no version of ours will take. Those would
// become its oldest, since a version's own tasks move on.
func (q QueueState) MayBeStranded() bool {
	return q.RoutedTo == "" && q.BacklogAge >= strandedAfter && (q.PinnedBacklogAge == 0 || q.BacklogAge > q.PinnedBacklogAge+backlogSkew)
}

// WhyUnversionedUnserved names the queues on which unversioned workers get a share of the new workflows,
// and none polls; empty if there is no such queue. A poll for any type of task shows that one is there.
func (s *Snapshot) WhyUnversionedUnserved() string {
	if s.UnversionedShare() == 0 || len(s.Serving()) == 0 {
		return ""
	}
	queues := s.Serving()[0].SharedQueues()
	unserved := slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool {
		return slices.ContainsFunc(queues, func(sibling Queue) bool {
			reading := s.Queues[sibling]
			return sibling.Name == q.Name && (!reading.Known() || reading.At.Sub(reading.Value.LastUnversionedPoll) < s.Settings.PollerFreshness)
		})
	})
	if len(unserved) == 0 {
		return ""
	}
	return fmt.Sprintf("%g%% of new workflows go to unversioned workers, and none polls %s. Start some, or make a version current.", s.UnversionedShare(), ListQueues(unserved))
}
