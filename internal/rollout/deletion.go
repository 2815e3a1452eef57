package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout/scale"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// decideDeletion carries out the deletion policy of an object that has been deleted.
func decideDeletion(s *state.Snapshot) plan.Plan {
	var (
		p          plan.Plan
		done       bool
		leftBehind string
	)
	switch deletion := s.Spec.Deletion; {
	case deletion.NamespaceGone:
		done, leftBehind = true, describeLeftBehind(s)
	case deletion.Policy == v1alpha1.DeletionOrphan, orphanedByCascade(s):
		p.Result, done = scale.Orphan(s)
	case !s.Spec.HasFinalizer, !everRan(s):
		done = true
	case deletion.Policy == v1alpha1.DeletionForce:
		// Force waits only for a Temporal that answers, and for failing writes only during the grace period.
		p.Result = traffic.UnsetRouting(s)
		failing := deletion.WritesFailingSince
		done = len(p.Actions) == 0 || !failing.IsZero() && s.Now.Sub(failing) >= state.FailureGracePeriod
	default:
		p, done = drain(s)
	}
	if done {
		// The garbage collector then deletes the children that still have our owner reference.
		p.FinalActions = []plan.Action{plan.RemoveFinalizer{LeftBehind: leftBehind}}
	}
	if len(p.Holds) == 0 {
		p.Add(plan.Hold(v1alpha1.HoldDeleting, "The controller is cleaning up."))
	}
	return p
}

// everRan is false for an object that cannot have left anything in Kubernetes or Temporal.
func everRan(s *state.Snapshot) bool {
	return s.Routing.Present() ||
		slices.ContainsFunc(s.Versions, func(v *state.Version) bool { return v.HasDeployment() || v.Record.Registered })
}

// orphanedByCascade finds a Deployment without an owner. Once the garbage collector is done, that is the only sign of
// kubectl delete --cascade=orphan.
func orphanedByCascade(s *state.Snapshot) bool {
	ownerless := func(g *state.Group) bool { return g.Live() && metav1.GetControllerOfNoCopy(g.Deployment) == nil }
	return slices.ContainsFunc(s.Versions, func(v *state.Version) bool { return slices.ContainsFunc(v.Groups, ownerless) })
}

// describeLeftBehind is for a namespace that is being deleted. No worker can start there, and the Connection's Secret
// is deleted too, so we cannot clean up. It uses the status, because the revisions may be gone already.
func describeLeftBehind(s *state.Snapshot) string {
	worker := s.Spec.Worker
	for _, v := range state.ListedVersions(s.StoredStatus) {
		if v.Status != "" && v.Status != v1alpha1.VersionNotRegistered {
			return fmt.Sprintf("WorkerDeployment %s was deleted with its namespace, and Temporal was left as it was: it may "+
				"still route to these workers, and have workflows pinned to them. "+
				"See: temporal worker deployment describe --name %s --namespace %s",
				worker.Name, worker.TemporalName(), state.ShellQuote(worker.TemporalNamespace))
		}
	}
	return ""
}

// drain retires every version like any old version, and then deletes the worker deployment in Temporal.
func drain(s *state.Snapshot) (p plan.Plan, done bool) {
	p = decideVersions(s, traffic.Decision{}, state.ScaleRecord{})
	p.Result = plan.Merge(traffic.UnsetRouting(s), p.Result)
	// The revisions stay until the end, because they show that there is something to clean up.
	p.FinalActions = slices.DeleteFunc(p.FinalActions, plan.Is[plan.DeleteRevision])

	waitFor := func(format string, args ...any) plan.Result {
		return plan.Hold(v1alpha1.HoldDeleting, format, args...).
			WithAdvice("The deletion policy Force ends the wait, and stops the workers even if they have work.")
	}
	switch remaining := remainingVersions(s, p.KeptBy); {
	case !s.Routing.Known():
		p.Add(waitFor("The deletion waits for Temporal: %v.", s.Routing.Err))
	case remaining != "" && s.ManagedElsewhere():
		p.Add(waitFor("The deletion waits until every version is removed."), plan.Hold(v1alpha1.HoldManagedElsewhere,
			"The controller cannot clean up while %.200q manages the routing.", s.Routing.Value.Manager))
	case remaining != "":
		p.Add(waitFor("%s", remaining))
	case s.Routing.Present():
		p.Add(plan.AsManager(s, plan.DeleteWorkerDeployment{}))
	default:
		done = true
	}
	return p, done
}

// remainingVersions has a sentence for each version that is not gone yet.
func remainingVersions(s *state.Snapshot, keptBy map[state.BuildID]string) string {
	const maxListed = 10
	var sentences []string
	for _, v := range s.Versions {
		if v.HasDeployment() || v.Registration.Presence != state.Absent || s.Role(v) != state.RoleRetired {
			reason := cmp.Or(keptBy[v.Build], "work that it may still have")
			sentences = append(sentences, fmt.Sprintf("Version %s is kept by %s.", v.Build, reason))
		}
	}
	return strings.Join(sentences[:min(len(sentences), maxListed)], " ")
}
