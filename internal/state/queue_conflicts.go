package state

import (
	"fmt"
	"slices"
)

// A task queue belongs to the worker deployment that last changed its routing. So a mistyped or copied queue name can
// take another team's work. Only a person may allow that.

// QueueConflicts returns the queues that the next change of the routing would take from other worker deployments, and
// those deployments. It leaves out what a person has allowed.
func (s *Snapshot) QueueConflicts() (taken []Queue, owners []string) {
	if !s.TrafficShouldMove() {
		return nil, nil
	}
	agreed := s.TargetVersion().Record.TakesQueuesFrom
	return s.RoutedElsewhere(slices.DeleteFunc(s.Destination().SharedQueues(), func(q Queue) bool {
		return slices.Contains(agreed, s.Queues[q].Value.RoutedTo)
	}))
}

// RoutedElsewhere returns the queues that Temporal routes to other worker deployments, and those deployments.
func (s *Snapshot) RoutedElsewhere(queues []Queue) (elsewhere []Queue, owners []string) {
	for _, q := range queues {
		if to := s.Queues[q].Value.RoutedTo; to != "" {
			elsewhere, owners = append(elsewhere, q), append(owners, to)
		}
	}
	slices.Sort(owners)
	return elsewhere, slices.Compact(owners)
}

// DescribeOwners completes the sentence "Temporal routes the queue to ...". It names only the first owner.
func DescribeOwners(owners []string) string {
	text := fmt.Sprintf("the worker deployment %.200q", owners[0])
	if len(owners) > 1 {
		text += " and others"
	}
	return text
}

// SharesNoQueue reports whether a target under analysis polls none of the current version's queues. Such a target would
// get no workflows for the analysis to count, and would go live unchecked.
func (s *Snapshot) SharesNoQueue() bool {
	current := s.Current()
	if s.Spec.Analysis == nil || current == nil || s.TargetShare() > 0 || len(s.TargetVersion().Queues()) == 0 {
		return false
	}
	theirs := current.SharedQueues()
	return len(theirs) > 0 && !slices.ContainsFunc(s.TargetVersion().Queues(), func(q Queue) bool {
		return slices.ContainsFunc(theirs, func(other Queue) bool { return other.Name == q.Name })
	})
}
