package rollout

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// A queue belongs to the worker deployment that last changed its routing. So a mistyped or copied queue
// name takes another team's work, and only a person may let that happen.

// QueueConflicts are the queues that the next change of routing would take from other worker deployments, and
// that nobody has agreed to take.
func (s *Snapshot) QueueConflicts() (taken []Queue, owners []string) {
	if !s.TrafficShouldMove() {
		return nil, nil
	}
	agreed := s.Version(s.Target).Record.TakesQueuesFrom
	return s.RoutedElsewhere(slices.DeleteFunc(s.Destination().SharedQueues(), func(q Queue) bool { return slices.Contains(agreed, s.Queues[q].Value.RoutedTo) }))
}

func (s *Snapshot) RoutedElsewhere(queues []Queue) (elsewhere []Queue, owners []string) {
	for _, q := range queues {
		if to := s.Queues[q].Value.RoutedTo; to != "" {
			elsewhere, owners = append(elsewhere, q), append(owners, to)
		}
	}
	slices.Sort(owners)
	return elsewhere, slices.Compact(owners)
}

// DescribeOwners fits after "Temporal routes the queue to".
func DescribeOwners(owners []string) string {
	text := fmt.Sprintf("the worker deployment %.200q", owners[0])
	if len(owners) > 1 {
		text += " and others"
	}
	return text
}

func (d *decision) holdForConflict() {
	if taken, owners := d.QueueConflicts(); len(taken) > 0 {
		d.hold(HoldConflict, "Version %s polls %s, which Temporal routes to %s. It gets no more traffic until that one lets go. To take the queue over, run: %s.",
			d.Destination().Build, ListQueues(taken), DescribeOwners(owners), d.RollcallCommand(v1alpha1.VerbPromote))
	}
}

// watchLostQueues goes only by readings from after our own last change has spread. An earlier one may show
// the owner from whom we have just taken the queue.
func (d *decision) watchLostQueues(current *Version) {
	spread := d.Routing.Value.CurrentSince.Add(PropagationTime)
	elsewhere, _ := d.RoutedElsewhere(current.SharedQueues())
	lost, owners := d.RoutedElsewhere(slices.DeleteFunc(slices.Clone(elsewhere), func(q Queue) bool { return d.Queues[q].At.Before(spread) }))
	if len(lost) < len(elsewhere) {
		d.lookBy(spread)
	}
	if len(lost) > 0 {
		d.problem(v1alpha1.ReasonTaskQueueLost, current.Build,
			"Temporal now routes %s to %s, which gets the new tasks in place of %s. Give each worker deployment its own queues.",
			ListQueues(lost), DescribeOwners(owners), current.Build)
	}
}

// SharesNoQueue reports whether a target under analysis polls none of the current version's queues. It would
// get no workflow to be judged by, and go live.
func (s *Snapshot) SharesNoQueue() bool {
	current := s.Current()
	if s.Spec.Analysis == nil || current == nil || s.TargetShare() > 0 || len(s.Version(s.Target).Queues()) == 0 {
		return false
	}
	theirs := current.SharedQueues()
	return len(theirs) > 0 && !slices.ContainsFunc(s.Version(s.Target).Queues(), func(q Queue) bool {
		return slices.ContainsFunc(theirs, func(other Queue) bool { return other.Name == q.Name })
	})
}

func (d *decision) holdForMismatch() {
	if d.SharesNoQueue() {
		d.hold(HoldMismatch, "Version %s polls %s, and none of the queues of %s: %s. The analysis could not judge it. Correct the queue's name, or if the change is meant, run: %s.",
			d.Target, ListQueues(d.target.Queues()), d.Current().Build, ListQueues(d.Current().SharedQueues()), d.RollcallCommand(v1alpha1.VerbPromote))
	}
}
