package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
	// FirstCurrent is when we first made the version current, and LastCurrent when it last became so.
	// Temporal records the second only from 1.30.
	FirstCurrent metav1.MicroTime `json:"firstCurrent,omitzero"`
	LastCurrent  metav1.MicroTime `json:"lastCurrent,omitzero"`
	// RolledBack is set once traffic has gone back from this version to an older one.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Wait is the running progress deadline of the target.
	Wait Wait `json:"wait,omitzero"`
	// Gates are the runs of the gate that have ended. Temporal forgets them after its retention.
	Gates []GateRun `json:"gates,omitempty"`
	// Retries counts how often a person had the rollout start again. Earlier runs of the gate do not count.
	Retries int `json:"retries,omitempty"`
	// Windows are the steps of a ramp that is being analysed, and Verdict what ended it.
	Windows []Window `json:"windows,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	// LastOutage is that of the Snapshot, during a rollout under analysis.
	LastOutage metav1.MicroTime `json:"lastOutage,omitzero"`
	// TakesQueuesFrom are the worker deployments whose queues a person has let this rollout take.
	TakesQueuesFrom []string `json:"takesQueuesFrom,omitempty"`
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
	// Patched identifies, for each group's Deployment, a change of its settings that admission has undone.
	Patched map[workload.GroupName]string `json:"patched,omitempty"`
	// RetiredAt is when the version's pods were due to stop.
	RetiredAt metav1.MicroTime `json:"retiredAt,omitzero"`
	// Unreadable is the text of an earlier record that could not be parsed. It may have held a verdict.
	Unreadable string `json:"unreadable,omitempty"`
}

// RecordOf is empty for an object that has none.
func RecordOf(holder metav1.Object) (record Record) {
	text, found := holder.GetAnnotations()[workload.AnnotationRecord]
	if found && (!strings.HasPrefix(strings.TrimSpace(text), "{") || json.Unmarshal([]byte(text), &record) != nil) {
		return Record{Unreadable: fmt.Sprintf("%.4096q", text)}
	}
	return record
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
		record.Gates, record.Replicas, record.Patched = slices.Clone(record.Gates), maps.Clone(record.Replicas), maps.Clone(record.Patched)
		d.records[v.Build] = &record
	}
	return d.records[v.Build]
}

// remember stores a version's record and Deployments, if they changed. A version that only
// Temporal knows is none of ours, and gets no revision.
func (d *decision) remember(v *Version) {
	if !v.HasRevision && !v.HasDeployment() && v != d.target {
		return
	}
	record := d.record(v)
	record.Registered = record.Registered || v.Registration.Present()
	if d.Routing.Known() {
		d.recordCurrent(v)
	}
	if v != d.target && d.target != nil {
		// An abort stays with its build, as a verdict does. The rest was about one rollout.
		kept := Steering{Aborted: record.Steering.Aborted}
		if record.Steering.RollbackTo == d.Target && d.Routing.Value.Current != d.Target {
			kept.RollbackTo = d.Target
		}
		record.Wait, record.Steering, record.Windows = Wait{}, kept, nil
		record.LastOutage, record.TakesQueuesFrom, record.Patched = metav1.MicroTime{}, nil, nil
		if v != d.Destination() {
			record.SizedFor = 0
		}
	}
	if slices.ContainsFunc(record.DroppedQueues, d.NamedAfterAnyPod) { // The first release listed those too.
		record.DroppedQueues = slices.DeleteFunc(slices.Clone(record.DroppedQueues), d.NamedAfterAnyPod)
	}
	record.Answers = d.Spec.StillAsked(record.Answers)
	groups := slices.DeleteFunc(slices.Clone(v.Groups), func(g *Group) bool {
		return v == d.target && d.Spec.Invalid == nil && d.Spec.Group(g.Name) == nil && g.Deployment == nil
	})
	moved := len(groups) < len(v.Groups) || v.HasExtraRevisions || slices.ContainsFunc(groups, (*Group).ChangedSinceSaved)
	if moved || !v.HasRevision || !reflect.DeepEqual(record, &v.Record) && record.Encode() != v.Record.Encode() {
		d.plan.FinalActions = append(d.plan.FinalActions, SaveRevision{Of(v), *record, groups})
	}
}

func (d *decision) recordCurrent(v *Version) {
	record, current := d.record(v), d.Routing.Value.Current == v.Build
	if current && (!record.Current || record.LastCurrent.IsZero()) {
		record.LastCurrent = MicroTime(d.Routing.Value.CurrentSince)
	}
	if v.LastCurrent().IsZero() && !current {
		record.LastCurrent = MicroTime(d.CompletedAt(v.Build))
	}
	if record.FirstCurrent.IsZero() {
		record.FirstCurrent = MicroTime(v.FirstPromotedAt)
	}
	record.Current, record.RolledBack = current, d.RolledBackFrom(v)
}

// watchRecord reports a record that was lost. For a rollout that is a hold, and not a problem.
func (d *decision) watchRecord(v *Version) {
	if v.Record.Unreadable != "" && (v != d.target || !d.plan.Held(HoldRecord)) {
		d.problem(v1alpha1.ReasonRecordUnreadable, v.Build, "%s If the version is good, have the record rebuilt: kubectl delete controllerrevisions --namespace %s --selector %s",
			v.describeUnreadable(), d.Spec.Worker.Namespace, ShellQuote(labels.FormatLabels(d.Spec.Worker.Selector(v.Build, ""))))
	}
}

func (d *decision) holdForRecord() {
	if d.target.Record.Unreadable != "" {
		d.hold(HoldRecord, "%s If the version is good, run: %s.", d.target.describeUnreadable(), d.RollcallCommand(v1alpha1.VerbRetry))
	}
}

func (v *Version) describeUnreadable() string {
	return fmt.Sprintf("The annotation %s on the ControllerRevision of %s could not be parsed, so a verdict, an abort or a pause may be lost.", workload.AnnotationRecord, v.Build)
}
