package analysis

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Signal names one source of measurements, such as the results of workflows.
type Signal string

// Workflows is the signal that counts workflows which failed, timed out or got stuck. Every analysis has it.
const Workflows Signal = "workflows"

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

// Query asks a signal how both versions did in one window.
type Query struct {
	Window
	// Current is empty if unversioned workers get the rest of the traffic.
	Target, Current workload.BuildID
	// Queues are the target's workflow queues, without those that Temporal cannot search for.
	Queues []string
	Policy Policy
}

// Measurement is a signal's answer to a Query.
type Measurement struct {
	Window
	Counts Comparison
	// BadMeans completes the sentence "3 of its 20 ...", as in "workflows failed, timed out or got stuck".
	BadMeans string
	// Estimated is set if the counts were extrapolated from a sample.
	Estimated bool
	// Open is set if the counts may still change after the window has ended.
	Open bool
	// RetryingSince is the start time of the oldest workflow whose first task is being retried on the target. It is
	// zero if there is none, or if the current version has such workflows too.
	RetryingSince time.Time
	// Examples are IDs of bad workflows on the target.
	Examples []string
}

// Status returns the measurement as a status shows it.
func (m Measurement) Status() v1alpha1.AnalysisStatus {
	return v1alpha1.AnalysisStatus{Target: m.Counts.Target, Current: m.Counts.Current, Estimated: m.Estimated}
}
