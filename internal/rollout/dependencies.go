package rollout

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Dependency is how something that the workers need stands.
type Dependency struct {
	// Key identifies the object, whichever version of its kind names it.
	Key       string
	Readiness metav1.Condition
	// Seen is set if the object was read, and Absent if it does not exist.
	Seen, Absent bool
	// Finished marks a Job that is complete.
	Finished bool
}

// NotReadyDependencies returns the readiness of each dependency that is not ready. A Job that was complete stays
// so for that build, when its TTL has removed it.
func (s *Snapshot) NotReadyDependencies() (unready []metav1.Condition) {
	target := s.Version(s.Target)
	for _, dependency := range s.Dependencies {
		ranOnce := dependency.Absent && target != nil && slices.Contains(target.Record.FinishedJobs, dependency.Key)
		if dependency.Readiness.Status != metav1.ConditionTrue && !ranOnce {
			unready = append(unready, dependency.Readiness)
		}
	}
	return unready
}

func (d *decision) holdForDependencies() {
	for _, readiness := range d.NotReadyDependencies() {
		d.hold(HoldDependency, "%s", readiness.Message)
	}
}

// recordFinishedJobs forgets a Job only when it is run again, or no longer named.
func (d *decision) recordFinishedJobs() {
	record := d.record(d.target)
	var finished []string
	for _, dependency := range d.Dependencies {
		if dependency.Finished || (!dependency.Seen && slices.Contains(record.FinishedJobs, dependency.Key)) {
			finished = append(finished, dependency.Key)
		}
	}
	slices.Sort(finished)
	record.FinishedJobs = slices.Compact(finished)
}
