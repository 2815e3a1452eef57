// Package autoscale computes the number of pods for a measured load. It is pure: a [Tracker] gets one measurement after
// another, and has no client, clock or logger.
package autoscale

import (
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Policy is spec.autoscaling, with its defaults.
type Policy struct {
	Min, Max int32
	// Utilization is the largest fraction of the slots that should be in use.
	Utilization                    float64
	DrainTime, Window, IdleTimeout time.Duration
	// SlotsPerPod is zero unless the user has set it.
	SlotsPerPod   int32
	RecommendOnly bool
}

// DefaultPolicy has every setting except Max.
var DefaultPolicy = Policy{
	Min: 1, Utilization: 0.8, DrainTime: time.Minute, Window: 30 * time.Second, IdleTimeout: 5 * time.Minute,
}

// Fleet is the pods of one group of one version.
type Fleet struct {
	// Wanted is the Deployment's replicas.
	Wanted, Ready int32
	// Pods are the names of the pods that are not stopping.
	Pods []string
	// ReadySince is when a pod last became ready.
	ReadySince time.Time
	// GracePeriod is how long a pod has to finish its tasks when it is stopped.
	GracePeriod time.Duration
}

// Queue is the load of one type of task on one task queue.
type Queue struct {
	// ID is unique among the queues of a measurement, and the same in each measurement.
	ID string
	// Workflow is set for workflow tasks. They are short, and are retried at once if their pod stops.
	Workflow   bool
	Backlog    int64
	BacklogAge time.Duration
	// AddRate and DispatchRate are tasks a second, over about the last 30 s. They leave out sticky workflow tasks, and
	// eager activities. A worker starts those itself if it has a free slot, so they may be nearly all of the activities.
	AddRate, DispatchRate float64
	RateLimited           bool
	Heartbeats            []Heartbeat
}

// Heartbeat is a worker's last report about a queue. By default it is up to a minute old.
type Heartbeat struct {
	// Pod is empty if the worker's identity names none.
	Pod string
	At  time.Time
	// Slots is zero if Unsized is set, or if the worker has not reported it yet.
	Used, Slots int32
	// Unsized is set if the worker has no fixed number of slots, or has its SDK's default.
	Unsized bool
	// FinishRate is the tasks a second that the worker has finished since its heartbeat before this one.
	FinishRate float64
}

// Recommendation is the result of one measurement.
type Recommendation struct {
	// Replicas is within the policy's limits. Zero means that the fleet has no work, and may sleep.
	Replicas int32
	// Message gives the load in words, such as "34 of 40 slots busy, 120 tasks waiting".
	Message string
	Limits  []v1alpha1.AutoscalingLimit
	// Stop are the pods that should stop first, if Replicas is below the fleet's size.
	Stop []string
}
