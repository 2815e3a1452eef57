package state

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/workload"
)

// Record is what only Rollcall knows about a version. It is stored as one flat JSON object, in an annotation of the
// version's revision. Later releases must still read every field.
//
// Each part belongs to one package in internal/rollout. Any package may read it, but only that one computes it.
type Record struct {
	SteeringRecord
	TrafficRecord
	ScaleRecord
	RetireRecord
	MoveRecord
	RestartRecord
}

// SteeringRecord is what people have asked for.
type SteeringRecord struct {
	// Steering is stored together with the Answers that led to it, so that each request acts exactly once.
	Steering Steering          `json:"steering,omitzero"`
	Answers  []v1alpha1.Answer `json:"answers,omitempty"`
	// Retries counts how often a person has restarted the rollout. Gate runs from before a retry do not count.
	Retries int `json:"retries,omitempty"`
	// TakesQueuesFrom are the worker deployments whose queues a person has allowed this rollout to take.
	TakesQueuesFrom []string `json:"takesQueuesFrom,omitempty"`
	// Approvals are the steps that only some groups may approve, from every spec that has described this rollout.
	Approvals []RequiredApproval `json:"approvals,omitempty"`
	// WakeUntil is the end of the time for which a person has woken the version.
	WakeUntil metav1.MicroTime `json:"wakeUntil,omitzero"`
	// Unreadable is the text of an earlier record that could not be parsed. It may have held a verdict or an abort.
	Unreadable string `json:"unreadable,omitempty"`
}

// TrafficRecord is the progress of the version's rollout, and the history of its traffic.
type TrafficRecord struct {
	// Current is set if the version was current at the last reconcile.
	Current bool `json:"current,omitempty"`
	// FirstCurrent is when we first made the version current, and LastCurrent is when it last became current. Temporal
	// itself records the second time only from 1.30 on.
	FirstCurrent metav1.MicroTime `json:"firstCurrent,omitzero"`
	LastCurrent  metav1.MicroTime `json:"lastCurrent,omitzero"`
	// RolledBack is set once traffic has gone back from this version to an older one.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Wait is set while the target's progress deadline is running.
	Wait Wait `json:"wait,omitzero"`
	// Gates are the gate runs that have ended. Temporal deletes them after its retention period.
	Gates []GateRun `json:"gates,omitempty"`
	// StepGates are the runs of the steps' gates. Open runs are here too, so that they can be ended when their step is.
	StepGates []GateRun `json:"stepGates,omitempty"`
	// Windows are the steps of a ramp that is being analysed. Verdict is set if the analysis or a step's gate failed.
	Windows []analysis.Window `json:"windows,omitempty"`
	Verdict *Verdict          `json:"verdict,omitempty"`
	// Replaces is the version to compare with after the promotion. It is stored before the promotion, and cleared when
	// that analysis ends. ReportedVerdict is set if that analysis failed, and the version stays current.
	Replaces        BuildID  `json:"replaces,omitempty"`
	ReportedVerdict *Verdict `json:"reportedVerdict,omitempty"`
	// OutageSeen is set once that analysis has blamed failures on an outage. Its signals then give no verdict.
	OutageSeen bool `json:"outageSeen,omitempty"`
	// LastOutage keeps Snapshot.LastOutage across a restart of the controller, during a rollout under analysis.
	LastOutage metav1.MicroTime `json:"lastOutage,omitzero"`
	// FinishedJobs are the dependencies that completed while this version was the target.
	FinishedJobs []string `json:"finishedJobs,omitempty"`
	// DeadPollsUntil is the newest poll that Temporal listed while the version had no pods. Polls up to then do not count.
	DeadPollsUntil metav1.MicroTime `json:"deadPollsUntil,omitzero"`
	// SizedFor is the last share of traffic for which an autoscaled version was scaled up in advance.
	SizedFor Percent `json:"sizedFor,omitempty"`
	// DroppedQueues are the queues that earlier versions polled, and that this version does not.
	DroppedQueues []Queue `json:"droppedQueues,omitempty"`
}

// ScaleRecord is what is needed to keep the version's Deployments up to date.
type ScaleRecord struct {
	// Connection is the one that the version uses. It is empty if that was unclear when the version was adopted.
	Connection ConnectionRef `json:"connection,omitzero"`
	// Replicas has the last number of replicas above zero for each autoscaled group. It leaves out the number one.
	Replicas map[workload.GroupName]int32 `json:"replicas,omitempty"`
	// JoinedGroups are the groups that have had a ready pod. It is kept only with a custom build ID.
	JoinedGroups []workload.GroupName `json:"joinedGroups,omitempty"`
	// AbandonedQueues were polled only by groups that have been removed from this version.
	AbandonedQueues []Queue `json:"abandonedQueues,omitempty"`
	// Labels are the keys from deploymentLabels that were set on the version's Deployments.
	Labels []string `json:"labels,omitempty"`
	// Patched has, for each group, the last SettingsChange that admission undid.
	Patched map[workload.GroupName]string `json:"patched,omitempty"`
}

// RetireRecord is what is needed to remove the version.
type RetireRecord struct {
	// Registered is set if Temporal has ever listed the version.
	Registered bool `json:"registered,omitempty"`
	// RetiredAt is when the version's pods were due to stop.
	RetiredAt metav1.MicroTime `json:"retiredAt,omitzero"`
	// QueriedUntil is the end of the time for which a query has woken the version.
	QueriedUntil metav1.MicroTime `json:"queriedUntil,omitzero"`
}

// Steering is what people have asked of the target. When the spec names another version, only an abort stays.
type Steering struct {
	Paused    bool       `json:"paused,omitempty"`
	Promotion *Promotion `json:"promotion,omitempty"`
	Aborted   bool       `json:"aborted,omitempty"`
	// RollbackTo is the version that should become current instead. It is cleared once that has happened.
	RollbackTo BuildID `json:"rollbackTo,omitempty"`
}

// Promotion ends the step with the share From. With Full, it ends all steps.
type Promotion struct {
	From Percent `json:"from"`
	Full bool    `json:"full,omitempty"`
}

// Wait is a time in which a rollout has made no progress.
type Wait struct {
	Since      metav1.MicroTime `json:"since"`
	Generation int64            `json:"generation"`
}

// RecordOf returns the record in an object's annotation. It is empty if there is no annotation.
func RecordOf(holder metav1.Object) (record Record) {
	text, found := holder.GetAnnotations()[workload.AnnotationRecord]
	if found && (!strings.HasPrefix(strings.TrimSpace(text), "{") || json.Unmarshal([]byte(text), &record) != nil) {
		return Record{SteeringRecord: SteeringRecord{Unreadable: fmt.Sprintf("%.4096q", text)}}
	}
	return record
}

// Encode returns the record as it is stored.
func (r Record) Encode() string {
	data, _ := json.Marshal(r) // It holds only plain data.
	return string(data)
}

// DescribeUnreadableRecord says that the version's record could not be parsed.
func (v *Version) DescribeUnreadableRecord() string {
	return fmt.Sprintf("The annotation %s on the ControllerRevision of %s could not be parsed, so a verdict, an abort "+
		"or a pause may be lost.", workload.AnnotationRecord, v.Build)
}
