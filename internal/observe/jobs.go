package observe

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/state"
)

// withFinishedJobs returns the snapshot's dependencies, with each Job still complete that was seen complete and is not
// in the target's record yet. A Job with a short TTL is reported as complete only once, and that reconcile may store
// nothing. before and after are those Jobs, each with the target at the time.
func withFinishedJobs(
	s *state.Snapshot, before map[string]state.BuildID,
) (dependencies []state.Dependency, after map[string]state.BuildID) {
	target := s.TargetVersion()
	dependencies, after = slices.Clone(s.Dependencies), map[string]state.BuildID{}
	for i := range dependencies {
		job := &dependencies[i]
		build, wasFinished := before[job.Key]
		stillCounts := wasFinished && !job.Seen && (build == s.Target || build == "" || s.Target == "")
		recorded := target != nil && slices.Contains(target.Record.FinishedJobs, job.Key)
		if recorded || !job.Finished && !stillCounts {
			continue
		}
		after[job.Key] = cmp.Or(s.Target, build)
		if job.Absent {
			job.Finished, job.Readiness.Status = true, metav1.ConditionTrue
		}
	}
	return dependencies, after
}
