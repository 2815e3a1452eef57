package rollout

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// certificateWarningPeriod is how long before its expiry a client certificate is reported.
const certificateWarningPeriod = 7 * 24 * time.Hour

// objectProblems finds what is wrong with the object as a whole, and does not hold the traffic.
func objectProblems(s *state.Snapshot) (result plan.Result) {
	for _, deployment := range s.Unmanaged {
		home, _ := workload.HomeOf(deployment)
		result.Add(plan.Problem(v1alpha1.ReasonUnmanagedWorkers, workload.BuildOf(deployment),
			"Deployment %s is left as it is: its workers belong to %.200q in the Temporal namespace %.200q, which this "+
				"object does not manage. Delete it once their workflows have ended.",
			deployment.Name, home.Deployment, home.Namespace))
	}
	if current := s.Current(); current != nil {
		result.Add(lostQueues(s, current), strandedQueues(s, current))
	}
	if limit := s.Settings.VersionLimit; s.VersionsInUse()*10 >= limit*9 {
		result.Add(plan.Problem(v1alpha1.ReasonVersionLimitNear, "",
			"The versions that still have work or pods are at or near the limit of %d, past which no new one starts. "+
				"See keptBy in status.deprecatedVersions.", limit))
	}
	if expiry := s.CertificateExpiry; !expiry.IsZero() && expiry.Sub(s.Now) < certificateWarningPeriod {
		result.Add(plan.Problem(v1alpha1.ReasonCertificateExpiring, "",
			"The client certificate of %s expires at %s. Renew it.", s.Spec.Connection, expiry.UTC().Format(time.RFC3339)))
	}
	return result
}

// lostQueues reports queues of the current version that another worker deployment has taken. It ignores readings from
// before our last change had spread, because those may show the owner that we have just taken the queue from.
func lostQueues(s *state.Snapshot, current *state.Version) (result plan.Result) {
	spread := s.Routing.Value.CurrentSince.Add(state.PropagationTime)
	elsewhere, _ := s.RoutedElsewhere(current.SharedQueues())
	readTooEarly := func(q state.Queue) bool { return s.Queues[q].At.Before(spread) }
	lost, owners := s.RoutedElsewhere(slices.DeleteFunc(slices.Clone(elsewhere), readTooEarly))
	if len(lost) < len(elsewhere) {
		result.Add(plan.RequeueBy(s, spread))
	}
	if len(lost) > 0 {
		result.Add(plan.Problem(v1alpha1.ReasonTaskQueueLost, current.Build,
			"Temporal now routes %s to %s, which gets the new tasks in place of %s. "+
				"Give each worker deployment its own queues.",
			state.ListQueues(lost), state.DescribeOwners(owners), current.Build))
	}
	return result
}

// strandedQueues reports queues that still get tasks, although only earlier versions polled them.
func strandedQueues(s *state.Snapshot, current *state.Version) plan.Result {
	stranded := slices.DeleteFunc(s.DroppedQueues(), func(q state.Queue) bool {
		queue := s.Queues[q].Value
		return !queue.MayBeStranded() || s.Recent(queue.LastUnversionedPoll) || s.Polls(current, q)
	})
	if len(stranded) == 0 {
		return plan.Result{}
	}
	return plan.Problem(v1alpha1.ReasonTaskQueueStranded, current.Build,
		"Tasks are waiting on %s, which an earlier version polled and %s does not. "+
			"Poll it again, or stop sending work to it.",
		state.ListQueues(stranded), current.Build)
}

// versionProblems finds what is wrong with one version, and is not already among the holds in routed.
func versionProblems(s *state.Snapshot, v *state.Version, role state.Role, routed plan.Result) plan.Result {
	result := plan.Merge(missingConfiguration(v), notWoken(s, v))
	isTarget := role == state.RoleTarget
	if role == state.RoleDraining || isTarget && v.Withdrawn() && s.Routing.Known() && v.PinnedCount.Value > 0 {
		result.Add(missingWorkers(s, v))
	}
	if v.Record.Unreadable != "" && (!isTarget || !routed.Held(v1alpha1.HoldRecordUnreadable)) {
		selector := labels.FormatLabels(s.Spec.Worker.Selector(v.Build, ""))
		result.Add(plan.Problem(v1alpha1.ReasonRecordUnreadable, v.Build,
			"%s If the version is good, have the record rebuilt: "+
				"kubectl delete controllerrevisions --namespace %s --selector %s",
			v.DescribeUnreadableRecord(), s.Spec.Worker.Namespace, state.ShellQuote(selector)))
	}
	return result
}

// notWoken reports a group without pods, if nothing would start one for its tasks.
func notWoken(s *state.Snapshot, v *state.Version) (result plan.Result) {
	for _, g := range v.Groups {
		_, ours := s.OwnAutoscaling(g)
		switch load := g.Load; {
		case load == nil, g.Wanted() > 0, !s.WatchesLoad(v, g), !s.Routing.Known():
		case ours && load.Lasting:
			result.Add(plan.Problem(v1alpha1.ReasonVersionWithoutWorkers, v.Build,
				"%s sleeps, and cannot be woken, because its load cannot be read: %s.", v.Describe(g), load.Err.Message))
		case !ours && load.Overdue:
			result.Add(plan.Problem(v1alpha1.ReasonVersionWithoutWorkers, v.Build,
				"%s has no pods, and its tasks have waited for over %s. Check why its autoscaler starts none.",
				v.Describe(g), state.FormatDuration(s.Settings.PollerFreshness)))
		}
	}
	return result
}

// missingWorkers reports a version that may have pinned workflows, and has no worker to run them.
func missingWorkers(s *state.Snapshot, v *state.Version) plan.Result {
	scaledToZero := func(g *state.Group) bool { return g.Live() && g.Wanted() == 0 && s.MayStayAtZero(g) }
	if s.Starting(v) || slices.ContainsFunc(v.Groups, scaledToZero) {
		return plan.Result{}
	}
	var why string
	if dead := s.QueuesIn(v, state.PollersDead); len(dead) > 0 && s.NeedsPollers(v) {
		why = s.WhyNoPollers(v, dead)
	} else if len(v.Groups) > 0 { // Without groups, its workers run somewhere else.
		why = v.WhyNoPods(s.Now)
	}
	if why == "" {
		return plan.Result{}
	}
	if v.Status() == v1alpha1.VersionDrained && !v.KeptByWorkflows() {
		return plan.Problem(v1alpha1.ReasonVersionWithoutWorkers, v.Build,
			"Version %s is kept for a rollback or a move, and has no workers for that. %s", v.Build, why)
	}
	return plan.Problem(v1alpha1.ReasonVersionWithoutWorkers, v.Build,
		"Workflows pinned to %s cannot make progress. %s", v.Build, why)
}

// missingConfiguration reports ConfigMaps and Secrets that the version's next pod would need. Running pods do not
// notice that one was pruned, and a stopped version may be needed for a rollback. For a version that has never run, the
// hold for its pods says this already.
func missingConfiguration(v *state.Version) plan.Result {
	const maxNames = 5
	var names []string
	for _, g := range v.Groups {
		for _, source := range g.Missing {
			names = append(names, source.String())
		}
	}
	if len(names) == 0 || !v.Record.Registered {
		return plan.Result{}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return plan.Problem(v1alpha1.ReasonConfigurationMissing, v.Build,
		"Version %s cannot start a new pod, because something that it needs does not exist: %s. "+
			"Create that again, and keep it for as long as the version is listed.",
		v.Build, strings.Join(names[:min(len(names), maxNames)], ", "))
}
