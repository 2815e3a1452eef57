package state

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// HealthReasons are the problems that the health checks report.
var HealthReasons = []v1alpha1.Reason{v1alpha1.ReasonWorkflowsStuck, v1alpha1.ReasonActivitiesFailing}

// HealthCheck is one of the HealthReasons on one version.
type HealthCheck struct {
	Reason v1alpha1.Reason
	Build  BuildID
}

// Finding is the result of a HealthCheck. The zero value means that nothing is wrong.
type Finding struct {
	// Count is the number of stuck workflows, or of failed attempts of activities.
	Count int64
	// Cause is a result of analysis.Commonest.
	Cause *analysis.Failure
}

// DescribeCause returns a sentence with a space before it, or nothing if there is no cause.
func (f Finding) DescribeCause(omitError bool) string {
	if f.Cause == nil {
		return ""
	}
	cause := *f.Cause
	if omitError {
		cause.Error = ""
	}
	return analysis.DescribeFailure(&cause)
}

// Findings has the latest result of each check. A check that has no result yet has no entry.
type Findings map[HealthCheck]Finding

// HasWork reports whether a version may have workflows or activities of the application. A target that has only run its
// gate has none.
func (s *Snapshot) HasWork(v *Version) bool {
	return s.NeedsPollers(v) && (v.Registration.Value.EverRouted || v.Pinned.Value.Any)
}

// StoredProblem returns the problem that the stored status has for a check.
func (s *Snapshot) StoredProblem(check HealthCheck) (problem v1alpha1.Problem, found bool) {
	i := slices.IndexFunc(s.StoredStatus.Problems, func(p v1alpha1.Problem) bool {
		return p.Reason == check.Reason && p.BuildID == string(check.Build)
	})
	if i < 0 {
		return problem, false
	}
	return s.StoredStatus.Problems[i], true
}
