package rollout

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Record is what nothing else remembers about a version. It is stored as JSON with the version's
// revision, so later releases must go on reading every field.
type Record struct {
	// Connection is the one that the version uses; empty if that could not be told on adoption.
	Connection ConnectionRef `json:"connection,omitzero"`
	// Registered is whether Temporal has ever listed the version, and Current whether it was current
	// at the last look.
	Registered bool `json:"registered,omitempty"`
	Current    bool `json:"current,omitempty"`
	// Wait is the running progress deadline of the target.
	Wait Wait `json:"wait,omitzero"`
	// Gates are the runs of the gate that have ended. Temporal forgets them after its retention.
	Gates []GateRun `json:"gates,omitempty"`
	// Retries counts how often a person had the rollout start again. Earlier runs of the gate do not count.
	Retries int `json:"retries,omitempty"`
	// Windows are the steps of a ramp that is being analysed, and Verdict what ended it.
	Windows []Window `json:"windows,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	// Steering is stored together with the Answers that led to it, so that each request acts once.
	Steering Steering          `json:"steering,omitzero"`
	Answers  []v1alpha1.Answer `json:"answers,omitempty"`
	// FinishedJobs are the dependencies that were complete while this version was the target.
	FinishedJobs []string `json:"finishedJobs,omitempty"`
	// DeadPollsUntil is the newest poll that was seen while the version had no pods.
	DeadPollsUntil metav1.MicroTime `json:"deadPollsUntil,omitzero"`
	// SizedFor is the last share of traffic for which an autoscaled target was raised.
	SizedFor Percent `json:"sizedFor,omitempty"`
	// Replicas is the last count above zero of each autoscaled group, where it is not one.
	Replicas map[workload.GroupName]int32 `json:"replicas,omitempty"`
	// DroppedQueues are queues that the versions before this one polled, and it does not.
	DroppedQueues []Queue `json:"droppedQueues,omitempty"`
	// JoinedGroups have had a ready pod. It is kept only under a custom build ID.
	JoinedGroups []workload.GroupName `json:"joinedGroups,omitempty"`
	// AbandonedQueues were polled only by groups that have been removed from this version.
	AbandonedQueues []Queue `json:"abandonedQueues,omitempty"`
	// Labels are the keys of the deploymentLabels that its Deployments were given.
	Labels []string `json:"labels,omitempty"`
	// RetiredAt is when the version's pods were due to stop.
	RetiredAt metav1.MicroTime `json:"retiredAt,omitzero"`
}

// Encode returns the record as it is stored.
func (r Record) Encode() string {
	data, _ := json.Marshal(r) // It holds only plain data.
	return string(data)
}

// Wait is a stretch without progress.
type Wait struct {
	Since      metav1.MicroTime `json:"since"`
	Generation int64            `json:"generation"`
}

// record returns the version's record as this decision leaves it, to be changed in place.
func (d *decision) record(v *Version) *Record {
	if d.records[v.Build] == nil {
		record := v.Record
		record.Gates, record.Replicas = slices.Clone(record.Gates), maps.Clone(record.Replicas)
		d.records[v.Build] = &record
	}
	return d.records[v.Build]
}

// remember stores a version's record and Deployments, if they changed. A version that only
// Temporal knows is none of ours, and gets no revision.
func (d *decision) remember(v *Version) {
	if !v.Remembered && !v.HasDeployment() && v != d.target {
		return
	}
	record := d.record(v)
	record.Registered = record.Registered || v.Registration.Present()
	if d.Routing.Known() {
		record.Current = d.Routing.Value.Current == v.Build
	}
	if v != d.target && d.target != nil {
		record.Wait, record.Steering, record.Windows = Wait{}, Steering{}, nil
		if v != d.Destination() {
			record.SizedFor = 0
		}
	}
	record.Answers = d.Spec.StillAsked(record.Answers)
	groups := slices.DeleteFunc(slices.Clone(v.Groups), func(g *Group) bool {
		return v == d.target && d.Spec.group(g.Name) == nil && g.Deployment == nil
	})
	moved := len(groups) < len(v.Groups) || slices.ContainsFunc(groups, (*Group).moved)
	if moved || !v.Remembered || !reflect.DeepEqual(record, &v.Record) && record.Encode() != v.Record.Encode() {
		d.plan.Memos = append(d.plan.Memos, Remember{Of(v), *record, groups})
	}
}
