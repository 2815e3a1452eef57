// Package operatorstatus publishes a controller's own health by OpenShift's conventions, without
// importing OpenShift's libraries.
//
// The controller reports its observations as inputs: conditions such as CachesAvailable or StoreDegraded.
// [Status.Next] combines the inputs into Available, Progressing, Degraded and Upgradeable. A [Reporter] does
// that periodically, and stores the result in an object that the controller chooses and optionally in a
// ClusterOperator. The Reporter also renews a Lease, which tells readers that the result is up to date.
package operatorstatus

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/pkg/conditions"
)

// The summary conditions. Each is the union of the inputs whose type ends in its name.
const (
	// Available is False when an administrator must act immediately.
	Available = "Available"
	// Progressing is True while the controller is changing version.
	Progressing = "Progressing"
	// Degraded is True once a loss of service has lasted DegradedAfter.
	Degraded = "Degraded"
	// Upgradeable is False to block the whole cluster's minor upgrades.
	Upgradeable = "Upgradeable"
)

// DegradedAfter is how long an input must be bad before Degraded is True.
const DegradedAfter = 2 * time.Minute

const operatorVersion = "operator"

var summaries = map[string]metav1.ConditionStatus{
	Available:   metav1.ConditionTrue,
	Progressing: metav1.ConditionFalse,
	Degraded:    metav1.ConditionFalse,
	Upgradeable: metav1.ConditionTrue,
}

// Status has the same fields as a ClusterOperator's status.
type Status struct {
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	Versions       []Version          `json:"versions,omitempty"`
	RelatedObjects []ObjectReference  `json:"relatedObjects,omitempty"`
}

// Version is the version of one component. The controller's own entry is named "operator".
type Version struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ObjectReference names what a support bundle should collect. An empty name means all of a resource.
type ObjectReference struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Observation is what a controller observes about its own health.
type Observation struct {
	// Inputs are conditions whose type is a prefix followed by the name of a summary condition. Pass the same types
	// every time. An input that is Unknown with the reason NoData keeps its stored value, so a restart of the
	// controller neither hides a problem nor resets its transition time.
	Inputs []metav1.Condition
	// Version is the controller's version, or empty while pods of another version still exist.
	Version        string
	RelatedObjects []ObjectReference
}

func (o Observation) without(inputTypes []string) Observation {
	o.Inputs = slices.DeleteFunc(slices.Clone(o.Inputs), func(input metav1.Condition) bool {
		return slices.Contains(inputTypes, input.Type)
	})
	return o
}

// Next returns the status that results from applying an observation to s. The status also contains the inputs,
// because their transition times show how long each state has lasted. Conditions and versions from other writers
// are kept, but do not affect the summary conditions.
func (s Status) Next(observed Observation, now time.Time) Status {
	next := Status{
		Conditions: slices.Clone(s.Conditions), Versions: slices.Clone(s.Versions), RelatedObjects: observed.RelatedObjects,
	}
	var inputs []metav1.Condition
	for _, input := range observed.Inputs {
		if input.Reason != conditions.ReasonNoData || meta.FindStatusCondition(next.Conditions, input.Type) == nil {
			next.set(input, now)
		}
		input = *meta.FindStatusCondition(next.Conditions, input.Type)
		// The extra second is needed because the stored time is truncated to whole seconds.
		if strings.HasSuffix(input.Type, Degraded) && now.Sub(input.LastTransitionTime.Time) < DegradedAfter+time.Second {
			input.Status = metav1.ConditionFalse
		}
		inputs = append(inputs, input)
	}
	for summary, good := range summaries {
		next.set(conditions.Union(summary, good, inputs), now)
	}
	next.setVersion(observed.Version)
	return next
}

// mirror returns s with the summaries, version and related objects of another status.
func (s Status) mirror(of Status) Status {
	next := Status{
		Conditions: slices.Clone(s.Conditions), Versions: slices.Clone(s.Versions), RelatedObjects: of.RelatedObjects,
	}
	for _, c := range of.Conditions {
		if _, isSummary := summaries[c.Type]; isSummary {
			next.set(c, c.LastTransitionTime.Time)
		}
	}
	for _, v := range of.Versions {
		if v.Name == operatorVersion {
			next.setVersion(v.Version)
		}
	}
	return next
}

func (s *Status) set(c metav1.Condition, now time.Time) {
	c.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
	meta.SetStatusCondition(&s.Conditions, c)
	slices.SortFunc(s.Conditions, byType)
}

func byType(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) }

func (s *Status) setVersion(version string) {
	if version != "" {
		s.Versions = slices.DeleteFunc(s.Versions, func(v Version) bool { return v.Name == operatorVersion })
		s.Versions = append(s.Versions, Version{operatorVersion, version})
		slices.SortFunc(s.Versions, func(a, b Version) int { return cmp.Compare(a.Name, b.Name) })
	}
}
