package retire

import (
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
)

// permanentErrorRetry is how often we try again to delete a version after an error that is not expected to end.
const permanentErrorRetry = 5 * time.Minute

// ifNoPinnedWorkflows returns a removal only if a query in this reconcile found no pinned workflow. A cached result
// does not count: never scale down on cached data. In that case it asks for a fresh read.
func ifNoPinnedWorkflows(s *state.Snapshot, v *state.Version, removal plan.Result) Decision {
	if len(removal.Actions) == 0 || v.Pinned.FreshSince(s.StartedAt) {
		return Decision{Result: removal}
	}
	return Decision{Result: plan.RequeueBy(s, v.Pinned.At.Add(state.PinnedCacheTime)), NeedsFreshRead: true}
}

func stopPods(s *state.Snapshot, v *state.Version) Decision {
	var removal plan.Result
	for _, g := range v.Groups {
		if g.Wanted() > 0 {
			removal.Add(plan.Do(plan.ScaleDeployment{Subject: plan.Of(v), Group: g.Name, Deployment: g.Deployment}))
		}
	}
	return ifNoPinnedWorkflows(s, v, removal)
}

func deleteDeployments(s *state.Snapshot, v *state.Version) Decision {
	var removal plan.Result
	for _, g := range v.Groups {
		if g.Live() {
			removal.Add(plan.Do(plan.DeleteDeployment{Subject: plan.Of(v), Group: g.Name, Deployment: g.Deployment}))
		}
	}
	return ifNoPinnedWorkflows(s, v, removal)
}

// deleteVersion deletes the version in Temporal, which refuses for as long as it lists the version's pollers.
func deleteVersion(s *state.Snapshot, v *state.Version, mayDelete bool) Decision {
	if s.ManagedElsewhere() && !v.OnOldConnection {
		return Decision{KeptBy: "another manager identity, which alone may delete its record in Temporal"}
	}
	var d Decision
	action, failure := plan.DeleteVersion{Subject: plan.Of(v)}, v.DeleteFailure
	if failure != nil && s.Now.Before(retryAt(s, failure)) {
		d.Add(plan.RequeueIfFuture(s, retryAt(s, failure)))
	} else if mayDelete {
		d = ifNoPinnedWorkflows(s, v, plan.AsManager(s, action))
	}
	d.KeptBy = "Temporal, which keeps a version's record while it remembers pollers"
	if failure != nil && shouldReport(s, failure) {
		d.KeptBy = "a failure to delete its record in Temporal"
		d.Add(plan.Problem(v1alpha1.ReasonVersionDeleteFailed, v.Build, "Cannot %s: %v.", action, failure.Err))
	}
	return d
}

func retryAt(s *state.Snapshot, failure *state.FailedAttempt) time.Time {
	if failure.Err.Kind == state.ErrorPermanent {
		return failure.At.Add(permanentErrorRetry)
	}
	return failure.At.Add(min(state.SlowPollInterval, s.Settings.PollerFreshness/4))
}

func shouldReport(s *state.Snapshot, failure *state.FailedAttempt) bool {
	return failure.Err.Kind != state.ErrorStillInUse &&
		(!failure.Err.Temporary() || s.Now.Sub(failure.Since) >= state.FailureGracePeriod)
}
