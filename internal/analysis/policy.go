package analysis

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Policy is a spec's analysis, with its defaults. Rates are from 0 to 1.
type Policy struct {
	Tolerance float64
	// Ceiling is 1 if there is none.
	Ceiling float64
	// DurationFactor is how many times as long the target's workflows may take. It is zero if that is not checked.
	DurationFactor float64
	MinSample      int64
	HoldOnNoData   bool
	// IgnoredTypes are workflow types. IgnoredActivities are activity types.
	IgnoredTypes, IgnoredActivities []string
	Checks                          []Check
	// AfterPromotion is how long the analysis goes on once the target is current. With ReportOnly, a failure in that
	// time causes no rollback.
	AfterPromotion time.Duration
	ReportOnly     bool
	// Steps and Signals count the steps of the ramp and the signals. α is divided equally among all their tests.
	Steps, Signals int
}

// NewPolicy returns nil for a rollout without analysis. The caller parses AfterPromotion and Checks.
func NewPolicy(rollout v1alpha1.Rollout) *Policy {
	spec := rollout.Analysis
	if spec == nil || rollout.Strategy == v1alpha1.StrategyManual {
		return nil
	}
	policy := &Policy{
		Tolerance:    ptr.Deref(spec.ToleratedIncreasePercentage, 2) / 100,
		Ceiling:      ptr.Deref(spec.MaxFailurePercentage, 100) / 100,
		MinSample:    int64(ptr.Deref(spec.MinSample, 10)),
		HoldOnNoData: spec.OnNoData == v1alpha1.NoDataHold,
		IgnoredTypes: spec.IgnoreWorkflowTypes,
		ReportOnly:   spec.OnFailureAfterPromotion == v1alpha1.FailureReport,
	}
	if increase := spec.MaxDurationIncreasePercentage; increase != nil {
		policy.DurationFactor = 1 + float64(*increase)/100
	}
	if rollout.Strategy == v1alpha1.StrategyProgressive {
		policy.Steps = len(rollout.Steps)
	}
	return policy
}
