package state

import (
	"math"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/autoscale"
	"github.com/rollcall/rollcall/internal/workload"
)

// Load is what a check has found out about one group's load. Those checks run apart from the reconciles.
type Load struct {
	// Recommendation is for a group with autoscaling, while it had the replicas Wanted.
	autoscale.Recommendation
	Wanted int32
	// Overdue is set if a task has waited for longer than a pod needs to start and poll.
	Overdue bool
	// Err is set if the last check has failed, and Lasting once checks have failed for a while. The other fields are
	// then empty.
	Err     *Error
	Lasting bool
}

// QueueLoad is what Temporal's matching service says of one version's tasks on a queue.
type QueueLoad struct {
	Backlog               int64
	BacklogAge            time.Duration
	AddRate, DispatchRate float64
	RateLimited           bool
}

// Autoscaling returns a group's policy, in either mode.
func (s *Snapshot) Autoscaling(g *Group) (policy autoscale.Policy, found bool) {
	policy, found = s.Spec.autoscaling[g.Name]
	return policy, found && s.Spec.Invalid == nil
}

// OwnAutoscaling returns the policy of a group whose replicas Rollcall sets from its load.
func (s *Snapshot) OwnAutoscaling(g *Group) (policy autoscale.Policy, found bool) {
	policy, found = s.Autoscaling(g)
	return policy, found && !policy.RecommendOnly
}

// WatchesLoad reports whether a group's load must be checked: to size the group, or to see that its rendered
// autoscaler does start a pod.
func (s *Snapshot) WatchesLoad(v *Version, g *Group) bool {
	_, sized := s.Autoscaling(g)
	return g.Live() && s.NeedsPollers(v) && (sized || g.Wanted() == 0 && g.ScalerMax > 0)
}

// MustStayAwake reports whether a version needs a pod although it has no tasks: for its rollout, for a rollback to
// it, or for a move. A version that has never polled cannot be woken, because Temporal does not know its queues.
func (s *Snapshot) MustStayAwake(v *Version) bool {
	return s.AwaitsTraffic(v) || v.Build == s.Target && s.Verifying() || s.KeptForRollback(v) || s.aboutToBeReplaced(v) ||
		s.KeptForMove(v) || v.Record.Move.Running() || v.OnOldConnection || s.Now.Before(v.Record.WakeUntil.Time) ||
		v.Registration.Presence == Absent || v.Build == s.Routing.Value.Ramping
}

// aboutToBeReplaced reports whether the version will be KeptForRollback once the target is promoted. That can happen in
// the same reconcile that would put the version to sleep.
func (s *Snapshot) aboutToBeReplaced(v *Version) bool {
	return s.RollingOut() && s.TargetVersion().Record.Replaces == v.Build
}

// AwaitsTraffic reports whether a rollout or a rollback is moving traffic to the version.
func (s *Snapshot) AwaitsTraffic(v *Version) bool {
	return v == s.Destination() && s.TrafficShouldMove()
}

// MaxReplicas is the largest size that the group's autoscaler allows. It is zero unless Rollcall can keep that
// autoscaler from removing pods.
func (s *Snapshot) MaxReplicas(g *Group) int32 {
	if policy, ours := s.OwnAutoscaling(g); ours {
		return policy.Max
	} else if s.Autoscaled(g) {
		return g.ScalerMax
	}
	return 0
}

// ReplicasForNewTraffic returns a group's part of the pods that served its traffic before. It is zero once the group's
// autoscaler has had time to measure that traffic, which is at the time until.
func (s *Snapshot) ReplicasForNewTraffic(v *Version, g *Group) (replicas int32, until time.Time) {
	routing, from, share := s.Routing.Value, s.Current(), s.Routing.Value.Share
	switch measuringTime := 2 * s.Settings.PollerFreshness; v.Build {
	case routing.Ramping:
		until = routing.ShareSince.Add(measuringTime)
	case routing.Current:
		until, from, share = routing.CurrentSince.Add(measuringTime), s.lastReplaced(), All
	}
	if from == nil || !s.Now.Before(until) || s.MaxReplicas(g) == 0 {
		return 0, time.Time{}
	}
	pods := from.Group(g.Name).Wanted()
	if s.Role(from) == RoleRetired {
		pods = max(pods, from.Record.Replicas[g.Name])
	}
	return min(ShareOf(pods, share), s.MaxReplicas(g)), until
}

// lastReplaced returns the version that was current before the present one, or nil.
func (s *Snapshot) lastReplaced() (replaced *Version) {
	for _, v := range s.Versions {
		wasCurrent := v != s.Current() && !v.LastCurrent().IsZero()
		if wasCurrent && (replaced == nil || v.LastCurrent().After(replaced.LastCurrent())) {
			replaced = v
		}
	}
	return replaced
}

// ShareOf returns a share of some pods, rounded up.
func ShareOf(pods int32, share Percent) int32 {
	return int32(math.Ceil(float64(pods) * float64(share) / float64(All)))
}

// ReservedIn returns a group's reserved replicas from a status.
func ReservedIn(v v1alpha1.Version, group workload.GroupName) int32 {
	ofGroup := func(r v1alpha1.ReservedReplicas) bool { return r.WorkerGroup == string(group) }
	if i := slices.IndexFunc(v.ReservedReplicas, ofGroup); i >= 0 {
		return v.ReservedReplicas[i].Replicas
	}
	return 0
}
