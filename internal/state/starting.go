package state

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Starting reports whether a version has no pollers only because its pods are new, as after a restart or a scale-up
// from zero. That raises no alarm for PollerFreshness. It does not clear an alarm that the status already shows.
func (s *Snapshot) Starting(v *Version) bool {
	return s.Recent(s.StartingSince(v)) && !s.alreadyReportedWithoutWorkers(v)
}

// StartingSince returns when the version began to wait for new pods that show no failure, or zero if it is not waiting.
// Replacing the pods again and again does not restart this time.
func (s *Snapshot) StartingSince(v *Version) time.Time {
	onlyNewPods := func(g *Group) bool {
		return g.Wanted() > 0 && g.count(func(pod *corev1.Pod) bool { return !s.Recent(pod.CreationTimestamp.Time) }) == 0
	}
	if !slices.ContainsFunc(v.Groups, onlyNewPods) ||
		slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Failure(s.Now) != "" }) ||
		len(v.Queues()) > 0 && len(s.QueuesIn(v, PollersDead, PollersNotListed)) == 0 && v.WhyNoPods(s.Now) == "" {
		return time.Time{}
	}
	return cmp.Or(v.FirstSeenStarting, s.Now)
}
