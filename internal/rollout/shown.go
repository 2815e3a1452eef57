package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// What a decision takes from the stored status.

// StoredVersion is empty for a version that the stored status does not list.
func (s *Snapshot) StoredVersion(build BuildID) v1alpha1.Version {
	if target := s.StoredStatus.TargetVersion; target != nil && target.BuildID == string(build) {
		return target.Version
	}
	if current := s.StoredStatus.CurrentVersion; current != nil && current.BuildID == string(build) {
		return *current
	}
	if i := slices.IndexFunc(s.StoredStatus.DeprecatedVersions, func(v v1alpha1.DeprecatedVersion) bool { return v.BuildID == string(build) }); i >= 0 {
		return s.StoredStatus.DeprecatedVersions[i].Version
	}
	return v1alpha1.Version{}
}

// CompletedAt is when the history last saw a build become current; zero if it did not. Neither Temporal
// 1.29 nor a record of the first release has that time.
func (s *Snapshot) CompletedAt(build BuildID) time.Time {
	for _, past := range s.StoredStatus.History {
		if past.BuildID == string(build) && past.Outcome == v1alpha1.RolloutCompleted && past.EndedAt != nil {
			return past.EndedAt.Time
		}
	}
	return time.Time{}
}

func (s *Snapshot) storedReason(conditionType v1alpha1.ConditionType) v1alpha1.Reason {
	if condition := meta.FindStatusCondition(s.StoredStatus.Conditions, string(conditionType)); condition != nil {
		return v1alpha1.Reason(condition.Reason)
	}
	return ""
}

// rebuildRecord takes from the status what it shows of a target that has no record. Somebody may have
// removed the record, or another controller may have run the gates, which Temporal forgets in time.
func (s *Snapshot) rebuildRecord() {
	target, stored := s.Version(s.Target), s.StoredStatus.TargetVersion
	if target == nil || target.HasRecord || stored == nil || stored.BuildID != string(s.Target) {
		return
	}
	record := &target.Record
	for _, run := range stored.TestWorkflows {
		if run.Status == v1alpha1.WorkflowCompleted || endings[run.Status] != "" {
			record.Gates = append(record.Gates, GateRun{Queue: run.TaskQueue, RunID: run.RunID, Status: run.Status})
		}
	}
	reason := s.storedReason(v1alpha1.ConditionRolloutComplete)
	record.Steering = Steering{Paused: reason == v1alpha1.ReasonPaused, Aborted: reason == v1alpha1.ReasonAborted}
	if reason == v1alpha1.ReasonAnalysisFailed && stored.Analysis != nil {
		record.Verdict = &Verdict{Message: fmt.Sprintf("Version %s was withdrawn by the analysis.", s.Target), Counts: *stored.Analysis.DeepCopy()}
	}
}

// alreadyReportedWithoutWorkers reports whether the status says already that nobody runs the version's tasks.
func (s *Snapshot) alreadyReportedWithoutWorkers(v *Version) bool {
	return s.storedReason(v1alpha1.ConditionAvailable) == v1alpha1.ReasonNoActivePollers && slices.Contains(s.Serving(), v) ||
		slices.ContainsFunc(s.StoredStatus.Problems, func(p v1alpha1.Problem) bool {
			return p.Reason == v1alpha1.ReasonVersionWithoutWorkers && p.BuildID == string(v.Build)
		})
}
