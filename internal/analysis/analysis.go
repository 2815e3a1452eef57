// Package analysis says which measurements of a ramp are due, and judges them. It is pure.
//
// The counts are checked again and again. With a p-value, every release would fail such a test sooner or later. So each
// test here is an e-process: a likelihood ratio that, for a good release, reaches 1/α with a probability of at most α,
// however often it is checked (Ville's inequality).
package analysis

import (
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// falseAlarms is α: the share of good releases that may be withdrawn.
const falseAlarms = 0.01

// Counts are the counts of one version in one step.
type Counts = v1alpha1.WorkflowCounts

// Policy is a spec's analysis, with its defaults. Rates are from 0 to 1.
type Policy struct {
	Tolerance float64
	// Ceiling is 1 if there is none.
	Ceiling      float64
	MinSample    int64
	IgnoredTypes []string
	HoldOnNoData bool
	// AfterPromotion is how long the analysis goes on once the target is current. With ReportOnly, a failure in that
	// time causes no rollback.
	AfterPromotion time.Duration
	ReportOnly     bool
	// Steps and Signals count the steps of the ramp and the signals. α is divided equally among all their tests.
	Steps, Signals int
}

// NewPolicy returns nil for a rollout without analysis.
func NewPolicy(rollout v1alpha1.Rollout) *Policy {
	spec := rollout.Analysis
	if spec == nil || rollout.Strategy != v1alpha1.StrategyProgressive {
		return nil
	}
	return &Policy{
		Tolerance:    ptr.Deref(spec.ToleratedIncreasePercentage, 2) / 100,
		Ceiling:      ptr.Deref(spec.MaxFailurePercentage, 100) / 100,
		MinSample:    int64(ptr.Deref(spec.MinSample, 10)),
		IgnoredTypes: spec.IgnoreWorkflowTypes,
		HoldOnNoData: spec.OnNoData == v1alpha1.NoDataHold,
		Steps:        len(rollout.Steps),
	}
}

// Comparison counts the workflows that started while the target had one share of the traffic.
//
// Steps are never added up. Otherwise an outage during a step of 50%, after a quiet step of 1%, would hit most of the
// target's workflows and few of the current version's. A workflow counts from its start, and not from its end. So both
// versions have the same mix of ages, however long workflows take.
type Comparison struct {
	// Share is the target's share of the traffic, from 0 to 1.
	Share           float64
	Target, Current Counts
}

// Finding is what is wrong with a target.
type Finding int

// The findings.
const (
	Nothing Finding = iota
	WorseThanCurrent
	AboveCeiling
)

// Judge returns a finding only if chance cannot explain the counts.
func (p Policy) Judge(step Comparison) Finding {
	tests := float64(max(p.Steps, 1) * max(p.Signals, 1))
	if p.Ceiling < 1 {
		tests *= 2
	}
	switch needed := math.Log(tests / falseAlarms); {
	case step.Target.Started < p.MinSample:
		return Nothing
	case evidenceOfIncrease(step.Target, step.baseline(), p.Tolerance) >= needed:
		return WorseThanCurrent
	case rate(step.Target) > p.Ceiling && logMixture(step.Target)-logLikelihood(step.Target, p.Ceiling) >= needed:
		return AboveCeiling
	}
	return Nothing
}

// baseline returns the current version's counts, limited to as many workflows as the ramp can have given it. Old
// workflows that are pinned to it continue as new, and start children. The target has none of those. They would make
// the current version look healthier than it is for new work.
func (s Comparison) baseline() Counts {
	peers := int64(math.Ceil(float64(s.Target.Started) * (1 - s.Share) / s.Share))
	return Counts{Started: min(s.Current.Started, max(peers, s.Current.Bad)), Bad: s.Current.Bad}
}

// evidenceOfIncrease is the logarithm of how much better any two rates explain the counts than the
// best two that are within the tolerance.
//
// With no tolerance, 5 bad of 5 against 0 of 15 gives ln(0.246 × 0.144 / (0.25⁵ × 0.75¹⁵)) = 7.9, where a
// rollout of one step needs ln(100) = 4.6.
func evidenceOfIncrease(target, current Counts, tolerance float64) float64 {
	if current.Started == 0 || rate(target) <= rate(current)+tolerance {
		return math.Inf(-1)
	}
	// The best pair is then exactly the tolerance apart, and along that line the likelihood has one peak.
	fit := func(base float64) float64 {
		return logLikelihood(current, base) + logLikelihood(target, base+tolerance)
	}
	low, high := 0.0, 1-tolerance
	for range 60 {
		if third := (high - low) / 3; fit(low+third) < fit(high-third) {
			low += third
		} else {
			high -= third
		}
	}
	return logMixture(target) + logMixture(current) - fit((low+high)/2)
}

func rate(c Counts) float64 { return float64(c.Bad) / float64(c.Started) }

func logLikelihood(c Counts, rate float64) (sum float64) {
	if c.Bad > 0 {
		sum += float64(c.Bad) * math.Log(rate)
	}
	if good := c.Started - c.Bad; good > 0 {
		sum += float64(good) * math.Log1p(-rate)
	}
	return sum
}

// logMixture is the likelihood averaged over all rates, by Jeffreys' prior.
func logMixture(c Counts) float64 {
	logGamma := func(x float64) float64 { y, _ := math.Lgamma(x); return y }
	bad, all := float64(c.Bad), float64(c.Started)
	return logGamma(bad+0.5) + logGamma(all-bad+0.5) - logGamma(all+1) - math.Log(math.Pi)
}
