package state

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Dependency is the state of an object that the workers need.
type Dependency struct {
	// Key identifies the object by group, kind and name. It does not depend on the API version.
	Key string
	// Object is nil for a dependency that is too malformed to name one.
	Object    *v1alpha1.HoldObject
	Readiness metav1.Condition
	// Seen is set if the object was read, and Absent if it does not exist.
	Seen, Absent bool
	// Finished marks a Job that is complete.
	Finished bool
}

// NotReadyDependencies returns the dependencies that are not ready. A Job that completed for this target still counts
// as ready after its TTL has removed it.
func (s *Snapshot) NotReadyDependencies() (unready []Dependency) {
	target := s.TargetVersion()
	for _, dependency := range s.Dependencies {
		ranOnce := dependency.Absent && target != nil && slices.Contains(target.Record.FinishedJobs, dependency.Key)
		if dependency.Readiness.Status != metav1.ConditionTrue && !ranOnce {
			unready = append(unready, dependency)
		}
	}
	return unready
}
