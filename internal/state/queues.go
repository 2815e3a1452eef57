package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// QueueType is a type of task.
type QueueType string

// The types of task.
const (
	Workflow QueueType = "workflow"
	Activity QueueType = "activity"
	Nexus    QueueType = "nexus"
)

// Queue is one type of task on one task queue. Temporal routes each type separately, and lists pollers for each.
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
	// UnversionedPollers are the listed identities that poll without a version.
	UnversionedPollers []string
	// RoutedTo is another worker deployment, if Temporal sends any of the queue's new tasks to one.
	RoutedTo string
	// BacklogAge is how long the oldest task has waited. It is read for dropped queues only.
	BacklogAge time.Duration
	// PinnedBacklogAge is the same age for the tasks that wait for a version of ours which still polls the queue.
	PinnedBacklogAge time.Duration
}

const (
	// RegistrationTime is how long after a version's first poll we wait for its other queues to appear.
	RegistrationTime = 30 * time.Second
	// PropagationTime is how long after a change of the routing a queue may still show the old routing.
	PropagationTime = 5 * time.Second
	// A task that is younger than strandedAfter may be on its way to a worker.
	strandedAfter = 5 * time.Second
	// Temporal caches each figure of a backlog for up to ten seconds, so two figures can differ by backlogSkew.
	backlogSkew     = 15 * time.Second
	maxQueuesListed = 10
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

// Without returns the queues that are not among the others.
func Without(queues, others []Queue) []Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return slices.Contains(others, q) })
}

// SortQueues sorts in place, and removes duplicates.
func SortQueues(queues []Queue) []Queue {
	slices.SortFunc(queues, Queue.Compare)
	return slices.Compact(queues)
}

// WorkflowQueues returns the names of the queues that the version polls for workflow tasks.
func (v *Version) WorkflowQueues() []string {
	var names []string
	for _, q := range v.Queues() {
		if q.Type == Workflow {
			names = append(names, q.Name)
		}
	}
	return names
}

// DroppedQueues returns the queues that earlier versions polled, and that the current version does not.
func (s *Snapshot) DroppedQueues() []Queue {
	current := s.Current()
	if current == nil || !current.Details.Present() {
		return nil
	}
	earlier := slices.Concat(current.Record.DroppedQueues, current.Record.AbandonedQueues)
	return SortQueues(slices.DeleteFunc(Without(earlier, current.Queues()), current.Ignores))
}

// MayBeStranded reports whether the queue has old tasks that no version of ours will take. Such tasks become the oldest
// in the queue, because the tasks for a polling version keep moving.
func (q QueueState) MayBeStranded() bool {
	return q.RoutedTo == "" && q.BacklogAge >= strandedAfter &&
		(q.PinnedBacklogAge == 0 || q.BacklogAge > q.PinnedBacklogAge+backlogSkew)
}

// WhyUnversionedUnserved names the queues where unversioned workers get a share of new workflows, but none polls. It is
// empty if there is no such queue. A poll for any type of task counts.
func (s *Snapshot) WhyUnversionedUnserved() string {
	if s.UnversionedShare() == 0 || len(s.Serving()) == 0 {
		return ""
	}
	queues := s.Serving()[0].SharedQueues()
	unserved := slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool {
		return slices.ContainsFunc(queues, func(sibling Queue) bool {
			reading := s.Queues[sibling]
			return sibling.Name == q.Name &&
				(!reading.Known() || reading.At.Sub(reading.Value.LastUnversionedPoll) < s.Settings.PollerFreshness)
		})
	})
	if len(unserved) == 0 {
		return ""
	}
	return fmt.Sprintf("%g%% of new workflows go to unversioned workers, and none polls %s. "+
		"Start some, or make a version current.", s.UnversionedShare(), ListQueues(unserved))
}
