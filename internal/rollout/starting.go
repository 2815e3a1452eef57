package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Starting reports whether a version lacks workers only because its pods are new, as after a restart or on
// the way up from zero. That raises no alarm for as long as a poll would count, and ends none that was raised.
func (s *Snapshot) Starting(v *Version) bool {
	return s.Recent(s.StartingSince(v)) && !s.alreadyReportedWithoutWorkers(v)
}

// StartingSince is since when the version has been waiting for new pods that show no fault; zero if it is
// not. Pods that are replaced again and again do not start that time anew.
func (s *Snapshot) StartingSince(v *Version) time.Time {
	onlyNewPods := func(g *Group) bool {
		return g.Wanted() > 0 && g.count(func(pod *corev1.Pod) bool { return !s.Recent(pod.CreationTimestamp.Time) }) == 0
	}
	if !slices.ContainsFunc(v.Groups, onlyNewPods) || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.failure(s.Now) != "" }) ||
		len(v.Queues()) > 0 && len(s.QueuesIn(v, PollersDead, PollersNotListed)) == 0 && v.WhyNoPods(s.Now) == "" {
		return time.Time{}
	}
	return cmp.Or(v.FirstSeenStarting, s.Now)
}
