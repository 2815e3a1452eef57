// Package operatorstatus publishes a controller's own health by OpenShift's conventions, without
// importing OpenShift's libraries.
//
// The controller states what it sees as inputs: conditions such as CachesAvailable or StoreDegraded.
// [Status.Next] combines them into Available, Progressing, Degraded and Upgradeable. A [Reporter]
// does that regularly, stores the result in an object of the controller's choice and optionally in a
// ClusterOperator, and renews a Lease by which a reader knows that the result is still fresh.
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
	// Available is False when an administrator is needed now.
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
	Available: metav1.ConditionTrue, Progressing: metav1.ConditionFalse, Degraded: metav1.ConditionFalse, Upgradeable: metav1.ConditionTrue,
}

// Status has the shape of a ClusterOperator's status.
type Status struct {
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	Versions       []Version          `json:"versions,omitempty"`
	RelatedObjects []ObjectReference  `json:"relatedObjects,omitempty"`
}

// Version is the version of one part. That of the controller is named "operator".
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

// Observation is what a controller sees of itself.
type Observation struct {
	// Inputs are conditions whose type is a prefix and then the name of a summary. Give the same
	// types every time. One that is Unknown with the reason NoData keeps its stored value, so that a
	// restart hides nothing and restarts no clock.
	Inputs []metav1.Condition
	// Version is the controller's, or empty while pods of another are left.
	Version        string
	RelatedObjects []ObjectReference
}

// Next returns the status that follows s. It holds the inputs too, whose transition times tell how
// long each has lasted. Other writers' conditions and versions are kept, and do not count.
func (s Status) Next(seen Observation, now time.Time) Status {
	next := Status{Conditions: slices.Clone(s.Conditions), Versions: slices.Clone(s.Versions), RelatedObjects: seen.RelatedObjects}
	var inputs []metav1.Condition
	for _, input := range seen.Inputs {
		if input.Reason != conditions.ReasonNoData || meta.FindStatusCondition(next.Conditions, input.Type) == nil {
			next.set(input, now)
		}
		input = *meta.FindStatusCondition(next.Conditions, input.Type)
		if strings.HasSuffix(input.Type, Degraded) && now.Sub(input.LastTransitionTime.Time) < DegradedAfter+time.Second {
			input.Status = metav1.ConditionFalse // The stored time is cut to the second.
		}
		inputs = append(inputs, input)
	}
	for summary, good := range summaries {
		next.set(conditions.Union(summary, good, inputs), now)
	}
	next.setVersion(seen.Version)
	return next
}

// mirror returns s with the summaries, version and related objects of another status.
func (s Status) mirror(of Status) Status {
	next := Status{Conditions: slices.Clone(s.Conditions), Versions: slices.Clone(s.Versions), RelatedObjects: of.RelatedObjects}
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
		s.Versions = append(slices.DeleteFunc(s.Versions, func(v Version) bool { return v.Name == operatorVersion }), Version{operatorVersion, version})
		slices.SortFunc(s.Versions, func(a, b Version) int { return cmp.Compare(a.Name, b.Name) })
	}
}
