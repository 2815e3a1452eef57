package analysis

import "math"

// Sample is a look at some of the workflows that no version is known for, because their first task
// has never succeeded. Each costs a call, so of very many only a few are looked at.
type Sample struct {
	// Size is how many were looked at, and Rest how many like them were not.
	Size, Rest int64
	// Target and Current are how many of the sample are stuck on each version.
	Target, Current int64
}

// Add counts the stuck workflows in. For those that were not looked at, the target gets the fewest that
// the sample allows, and the current version the most.
func (s Step) Add(sample Sample) Step {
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
