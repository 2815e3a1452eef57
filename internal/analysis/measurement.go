package analysis

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Signal names one source of measurements. The names appear in the status.
type Signal string

// The signals. docs/analysis.md describes each. Every analysis has Workflows.
const (
	Workflows     Signal = "workflows"
	Activities    Signal = "activities"
	Replays       Signal = "replays"
	ActivityTasks Signal = "activityTasks"
	NexusTasks    Signal = "nexusTasks"
	Duration      Signal = "duration"
)

// Percent is a share of new workflows, from 0 to 100.
type Percent float32

// Fraction returns the share from 0 to 1.
func (p Percent) Fraction() float64 { return float64(p / 100) }

// Window is the time during which the target had one share of new workflows. It is part of a stored Record.
type Window struct {
	Share Percent          `json:"share"`
	Since metav1.MicroTime `json:"since"`
	// Until is zero for the step that is running.
	Until time.Time `json:"-"`
}

// Ended reports whether a later step has begun.
func (w Window) Ended() bool { return !w.Until.IsZero() }

// Query asks a signal how both versions did in one window.
type Query struct {
	Window
	// RoutedSince is when the target got its first traffic.
	RoutedSince time.Time
	// Current is the version to compare with. It is empty if unversioned workers get the rest of the traffic.
	Target, Current workload.BuildID
	// Promoted is set if the target has replaced Current. Current then gets no new work, so its results come from the
	// time before the window.
	Promoted bool
	// OutageSeen is set once a measurement of this window has had Outage.
	OutageSeen bool
	// Gates are the workflow IDs of the steps' gates, which are no results of the application.
	Gates []string
	// Queues are the target's workflow queues, without those that Temporal cannot search for.
	Queues []string
	// HasActivities and HasNexus say which other types of task the target polls for.
	HasActivities, HasNexus bool
	Policy                  Policy
	// Subjects describe Target and Current to the checks.
	Subjects struct{ Target, Current Subject }
}

// Measurement is a signal's answer to a Query.
type Measurement struct {
	Window
	Counts Comparison
	Method Method
	// BadMeans completes the sentence "3 of its 20 ...", as in "workflows failed, timed out or got stuck".
	BadMeans string
	// Estimated is set if the counts were extrapolated from a sample.
	Estimated bool
	// Open is set if the counts may still change after the window has ended.
	Open bool
	// Expected is set if the signal cannot tell yet, and more data is likely to come.
	Expected bool
	// Excused is set if the counts must not fail the analysis, because something other than the release explains them.
	Excused bool
	// Outage is set if that is an outage since the promotion. Its failures stay in the counts when it has ended.
	Outage bool
	// Note says why the measurement is Excused, or why it has no data.
	Note string
	// RetryingSince is the start time of the oldest workflow whose first task is being retried on the target. It is
	// zero if there is none, or if the current version has such workflows too.
	RetryingSince time.Time
	// Failures are examples of what is bad on the target.
	Failures []Failure
	// Check is set in place of all the fields above, except Window, for a signal that IsCheck.
	Check *CheckMeasurement
}

// Status returns a signal's measurement as a status shows it.
func (p Policy) Status(signal Signal, m Measurement) v1alpha1.SignalStatus {
	if m.Check != nil {
		return m.Check.Status()
	}
	status := v1alpha1.SignalStatus{
		Name: string(signal), Result: v1alpha1.SignalPass, Message: m.Note,
		Target:  v1alpha1.SignalCounts{Total: m.Counts.Target.Started, Bad: m.Counts.Target.Bad},
		Current: v1alpha1.SignalCounts{Total: m.Counts.Current.Started, Bad: m.Counts.Current.Bad},
	}
	switch {
	case p.Judge(m) != Nothing:
		status.Result = v1alpha1.SignalFail
	case !p.HasData(m):
		status.Result = v1alpha1.SignalNoData
	case m.Counts.Current.Started == 0 && m.Method != CompareWithShare:
		status.Result, status.Message = v1alpha1.SignalNoData, "The other version has nothing to compare with."
	}
	return status
}
