// Package analysis says which measurements of a ramp are due, and judges them. It is pure.
//
// The counts are checked again and again. With a p-value, every release would fail such a test sooner or later. So each
// test here is an e-process: a likelihood ratio that, for a good release, reaches 1/α with a probability of at most α,
// however often it is checked (Ville's inequality).
package analysis

import (
	"math"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// falseAlarms is α: the share of good releases that may be withdrawn.
const falseAlarms = 0.01

// Counts are the counts of one version in one step.
type Counts = v1alpha1.WorkflowCounts

// Comparison counts what started while the target had one share of the traffic.
//
// Steps are never added up. Otherwise an outage during a step of 50%, after a quiet step of 1%, would hit most of the
// target's workflows and few of the current version's. A workflow counts from its start, and not from its end. So both
// versions have the same mix of ages, however long workflows take.
type Comparison struct {
	// Share is the target's share of the traffic, from 0 to 1. With 1, Current has counts from an earlier time.
	Share           float64
	Target, Current Counts
}

// Method is the statistical test that fits the way in which a signal counts.
type Method int

// The methods.
const (
	// CompareFailures compares the rates of all workflows of both versions. The ceiling applies only to this method.
	CompareFailures Method = iota
	// CompareRates does the same without the ceiling.
	CompareRates
	// CompareSamples compares the rates in samples, whose sizes do not follow from the ramp.
	CompareSamples
	// CompareAttempts compares rates of attempts. Those are not independent, so it needs a much larger difference.
	CompareAttempts
	// CompareWithShare checks whether the target has more than its share of the bad workflows. It is for workflows of
	// which we cannot tell how many did well on the current version, and how many were only idle.
	CompareWithShare
)

const (
	// attemptsPerWorkflow is how many attempts CompareAttempts counts as one independent result. One workflow may have
	// many activities, and all of them go to the same version.
	attemptsPerWorkflow = 3
	// attemptsTolerance is the least tolerance of CompareAttempts.
	attemptsTolerance = 0.3
)

// Finding is what is wrong with a target.
type Finding int

// The findings.
const (
	Nothing Finding = iota
	WorseThanCurrent
	AboveCeiling
	FailedCheck
)

// HasData reports whether a measurement is large enough to be judged.
func (p Policy) HasData(m Measurement) bool {
	switch m.Method {
	case CompareAttempts:
		return m.Counts.Target.Started >= p.MinSample*attemptsPerWorkflow
	case CompareWithShare:
		return m.Counts.Target.Started > 0 // No more of these workflows will start, so there is nothing to wait for.
	default:
		return m.Counts.Target.Started >= p.MinSample
	}
}

// Judge returns a finding only if chance cannot explain the counts, or if a check that withdraws has failed.
func (p Policy) Judge(m Measurement) Finding {
	if m.Check != nil && m.Check.Failed() && m.Check.Check.OnFailure == v1alpha1.CheckWithdraw {
		return FailedCheck
	}
	tests := max(p.Signals, 1)
	if p.Ceiling < 1 {
		tests++
	}
	target := m.Counts.Target
	switch needed := math.Log(float64(max(p.Steps, 1)*tests) / falseAlarms); {
	case m.Excused || !p.HasData(m):
		return Nothing
	case p.evidence(m.Method, m.Counts) >= needed:
		return WorseThanCurrent
	case m.Method == CompareFailures && rate(target) > p.Ceiling &&
		logMixture(target)-logLikelihood(target, p.Ceiling) >= needed:
		return AboveCeiling
	}
	return Nothing
}

// evidence is the logarithm of the e-value for "the target is worse".
func (p Policy) evidence(method Method, step Comparison) float64 {
	switch {
	case method == CompareSamples:
		return evidenceOfIncrease(step.Target, step.Current, p.Tolerance)
	case method == CompareAttempts:
		// Each count is rounded in favor of the target.
		const n = attemptsPerWorkflow
		target, current := step.Target, step.baseline()
		return evidenceOfIncrease(
			Counts{Started: (target.Started + n - 1) / n, Bad: target.Bad / n},
			Counts{Started: (current.Started + n - 1) / n, Bad: (current.Bad + n - 1) / n},
			max(p.Tolerance, attemptsTolerance))
	case method == CompareWithShare && step.Share < 1:
		if rate(step.Target) <= p.Tolerance {
			return math.Inf(-1)
		}
		return evidenceOfExcess(Counts{Started: step.Target.Bad + step.Current.Bad, Bad: step.Target.Bad}, step.Share)
	}
	return evidenceOfIncrease(step.Target, step.baseline(), p.Tolerance)
}

// evidenceOfExcess is for the bad workflows of both versions, of which hits.Bad are on the target. If the release is
// good, each is there with the probability share. Half of the prior is on "all of them", which is what a release that
// breaks replay does.
//
// At a share of 25%, 5 of 5 give ln((1 + 0.246) / 2 / 0.25⁵) = 6.5.
func evidenceOfExcess(hits Counts, share float64) float64 {
	if hits.Bad == 0 || rate(hits) <= share {
		return math.Inf(-1)
	}
	mixture := logMixture(hits)
	if hits.Bad == hits.Started {
		mixture = math.Log1p(math.Exp(mixture))
	}
	return mixture - math.Ln2 - logLikelihood(hits, share)
}

// baseline returns the current version's counts, limited to as many workflows as the ramp can have given it. Old
// workflows that are pinned to it continue as new, and start children. The target has none of those. They would make
// the current version look healthier than it is for new work.
func (s Comparison) baseline() Counts {
	if s.Share == 1 {
		return s.Current
	}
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
