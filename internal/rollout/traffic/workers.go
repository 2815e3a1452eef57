package traffic

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// checkPods waits for a ready pod in each of the target's groups, except in those with replicas: 0.
func checkPods(s *state.Snapshot) (result plan.Result) {
	target, groupsAtZero := s.TargetVersion(), 0
	for _, group := range s.Spec.Groups {
		g := target.Group(group.Name)
		if replicas := group.Spec.Replicas; replicas != nil && *replicas == 0 {
			groupsAtZero++
			continue
		}
		if g.Ready() > 0 {
			continue
		}
		result.Add(plan.Hold(v1alpha1.HoldPods, "%s%s", target.DescribeNotReady(g, s.Now), s.CredentialHint()))
		isNew := g.Live() && s.Now.Sub(g.Deployment.CreationTimestamp.Time) < state.SlowPollInterval
		if isNew && g.NotReadyReason(s.Now) == "" {
			result.Add(plan.RequeueWithin(s, state.NormalPollInterval)) // No watch event reports a missing volume.
		}
	}
	if groupsAtZero == len(s.Spec.Groups) {
		result.Add(plan.Hold(v1alpha1.HoldPods,
			"Version %s has replicas: 0, and gets no traffic until a worker of it has polled.", s.Target,
		).WithAdvice("Set replicas to 1 or more."))
	}
	return result.ForBuild(s.Target)
}

// checkPollers waits until this reconcile has seen the version poll all its queues. For a rollback, one is enough.
func checkPollers(s *state.Snapshot, v *state.Version, rollback bool) plan.Result {
	if v.Registration.Present() && !v.Details.Known() {
		return plan.HoldUnknown(s, fmt.Sprintf("the task queues of %s", v.Build), v.Details.Err)
	}
	polled := slices.DeleteFunc(s.QueuesIn(v, state.PollersActive, state.PollersBusy), func(q state.Queue) bool {
		return !s.Queues[q].FreshSince(s.StartedAt)
	})
	rest := state.Without(v.Queues(), polled)
	needsPollers := func(q state.Queue) bool { return !s.ExpectsNoPollers(v, q) }
	if len(polled) > 0 && (rollback || !slices.ContainsFunc(rest, needsPollers)) {
		return plan.Result{}
	}
	unpolled := s.QueuesIn(v, state.PollersDead, state.PollersNotListed)
	if len(unpolled) == 0 && len(v.Queues()) > 0 {
		return plan.HoldUnknown(s, "the pollers of "+state.ListQueues(rest), s.FirstQueueError(rest))
	}
	message, advice := s.ExplainNoPollers(v, unpolled)
	hold := plan.Hold(v1alpha1.HoldPollers, "%s", message).ForBuild(v.Build)
	if s.Now.Sub(v.LastPodReady()) >= usualTimeToFirstPoll {
		hold = hold.WithAdvice("%s", advice)
	}
	return plan.Merge(hold, plan.RequeueWithBackoff(s, v.LastPodReady()))
}

// usualTimeToFirstPoll is how long a ready pod may take to poll before the status gives advice. Every healthy rollout
// waits a moment, and advice that always appears is soon ignored.
const usualTimeToFirstPoll = 10 * time.Second

// checkInPlaceChange keeps a current target from being complete while it still has pods from an earlier template or
// Connection.
func checkInPlaceChange(s *state.Snapshot) (result plan.Result) {
	target, connection := s.TargetVersion(), s.Connections[s.Spec.Connection].Value
	for _, g := range target.Groups {
		needsUpdate := g.Live() && (s.RunsOtherTemplate(g) || !workload.Connected(&g.Deployment.Spec.Template, connection))
		if needsUpdate || g.HasOutdatedPods() || s.Joining(g) {
			result.Add(plan.Hold(v1alpha1.HoldPods, "%s is replacing its pods in place%s.",
				target.Describe(g), state.Suffix(g.NotReadyReason(s.Now))))
		}
	}
	return result.ForBuild(s.Target)
}

// deadPollsUntil returns the newest poll that Temporal still lists for a version without pods. That poll, and any
// earlier one, must not make the version's next pods look alive.
func deadPollsUntil(s *state.Snapshot, v *state.Version) metav1.MicroTime {
	until := v.Record.DeadPollsUntil
	if len(v.Groups) == 0 || len(v.ActivePods()) > 0 || !s.NeedsPollers(v) {
		return until
	}
	for _, q := range v.Queues() {
		if last := s.Queues[q].Value.LastPoll[v.Build]; s.Recent(last) {
			until = state.MicroTime(state.Later(until.Time, last))
		}
	}
	return until
}
