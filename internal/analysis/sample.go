package analysis

import "math"

// Sample describes some of the workflows that have no version, because their first task has never succeeded. Each costs
// a call, so only a few are checked.
type Sample struct {
	// Size is how many were checked, and Rest is how many were not.
	Size, Rest int64
	// Target and Current are how many of the sample are stuck on each version.
	Target, Current int64
}

// Add adds the stuck workflows to the counts. For the workflows that were not checked, the target gets the lowest
// number that the sample allows, and the current version gets the highest.
func (s Comparison) Add(sample Sample) Comparison {
	target, current := sample.Target, sample.Current
	if target > 0 {
		target += int64(float64(sample.Rest) * wilson(sample.Target, sample.Size, -1))
		current += int64(float64(sample.Rest) * wilson(sample.Current, sample.Size, +1))
	}
	s.Target.Started, s.Target.Bad = s.Target.Started+target, s.Target.Bad+target
	s.Current.Started, s.Current.Bad = s.Current.Started+current, s.Current.Bad+current
	return s
}

// wilson is one end of Wilson's interval for a proportion, three standard deviations out.
func wilson(hits, size int64, side float64) float64 {
	const z = 3.0
	k, n := float64(hits), float64(size)
	return (k + z*z/2 + side*z*math.Sqrt(k*(n-k)/n+z*z/4)) / (n + z*z)
}
