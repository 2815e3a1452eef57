package rollout

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// requeue adds the reconciles that no single decision asks for. A settled object is reconciled when its newest known
// poll is about to become too old. For idle workers that is about once a minute.
func requeue(s *state.Snapshot, decided plan.Result) plan.Result {
	result := plan.Result{RequeueAt: s.StartedAt.Add(s.Settings.PollerFreshness)}
	if len(decided.Holds) > 0 || len(decided.Problems) > 0 {
		result.Add(plan.RequeueWithin(s, state.SlowPollInterval))
	}
	if slices.ContainsFunc(decided.Holds, func(hold v1alpha1.Hold) bool { return traffic.RuleOf(hold).PollsOften }) {
		result.Add(plan.RequeueWithin(s, state.SlowPollInterval/4))
	}
	if s.CheckRunning {
		result.Add(plan.RequeueWithin(s, 5*state.FastPollInterval))
	}
	if len(s.ReadErrors()) > 0 {
		result.Add(plan.RequeueIfFuture(s, state.RetryAt(s.FailingSince, s.Now)))
	}
	if s.Now.Before(s.SettledAt()) && len(s.Deprecated()) > 0 {
		result.Add(plan.RequeueIfFuture(s, s.SettledAt()))
	}
	for _, v := range s.Versions {
		if s.NeedsPollers(v) && !v.ScaledToZero() {
			result.Add(requeueForPollers(s, v))
		}
	}
	return result
}

func requeueForPollers(s *state.Snapshot, v *state.Version) plan.Result {
	freshness, created := s.Settings.PollerFreshness, v.Registration.Value.Created
	// A new version's queues register one by one, usually within a second or two.
	result := plan.Merge(
		plan.RequeueIfFuture(s, created.Add(state.NormalPollInterval)),
		plan.RequeueIfFuture(s, created.Add(state.RegistrationTime)),
	)
	if since := s.StartingSince(v); !since.IsZero() {
		result.Add(plan.RequeueWithBackoff(s, since), plan.RequeueIfFuture(s, since.Add(freshness)))
	}
	for _, q := range v.Queues() {
		switch s.Liveness(v, q) {
		case state.PollersActive:
			result.Add(plan.RequeueBy(s, s.Queues[q].Value.LastPoll[v.Build].Add(freshness)))
			continue
		case state.PollersNotListed:
			result.Add(plan.RequeueBy(s, v.PollerGaps[q].Since.Add(freshness)))
		case state.PollersDead:
			result.Add(plan.RequeueWithBackoff(s, v.LastPodReady()))
		case state.PollersBusy, state.PollersUnknown:
		}
		result.Add(plan.RequeueWithin(s, min(state.SlowPollInterval, freshness/4)))
	}
	return result
}
