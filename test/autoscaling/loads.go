// Package autoscaling defines the comparison of autoscalers: its loads, its arms and its figures. This package's test
// runs it in a fast simulation, and "make bench ONLY=autoscaling" runs it on the real servers.
package autoscaling

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// These are the same for every arm.
const (
	Length      = 10 * time.Minute
	SlotsPerPod = 10
	MaxReplicas = 20
	// StartDelay is the time from a pod's creation to its first poll.
	StartDelay  = 10 * time.Second
	GracePeriod = 30 * time.Second
)

// Load is a pattern of arrivals.
type Load struct {
	Name string
	// rate is the mean number of tasks a second at a time, and seconds is their mean duration.
	rate    func(second float64) float64
	seconds int
}

// Loads are the five loads.
var Loads = []Load{
	{"steady", func(float64) float64 { return 2 }, 10},
	{"wave", func(t float64) float64 { return 2 - 1.8*math.Cos(2*math.Pi*t/Length.Seconds()) }, 10},
	{"bursts", func(t float64) float64 {
		if phase := math.Mod(t, 200); phase >= 30 && phase < 40 {
			return 10
		}
		return 0.1
	}, 10},
	{"long", func(float64) float64 { return 0.25 }, 90},
	{"trickle", func(float64) float64 { return 1.0 / 30 }, 10},
}

// Task is one activity.
type Task struct {
	At      time.Duration
	Seconds int
}

// Tasks returns random arrivals in order. Each task takes from half to one and a half times the mean.
func (l Load) Tasks(seed uint64) (tasks []Task) {
	const tick = 10 * time.Millisecond
	random := rand.New(rand.NewPCG(seed, uint64(len(l.Name))))
	for at := time.Duration(0); at < Length; at += tick {
		if random.Float64() < l.rate(at.Seconds())*tick.Seconds() {
			tasks = append(tasks, Task{at, l.seconds/2 + random.IntN(l.seconds+1)})
		}
	}
	return tasks
}

// Arm is one way to scale. Those with a Metric are HorizontalPodAutoscalers with the default behavior.
type Arm struct {
	Name, Metric string
	// Target is the metric's wanted value for each pod.
	Target float64
}

// The metrics.
const (
	Backlog   = "backlog"
	UsedSlots = "slots"
)

// The arms. TestKEDAsBestTarget says why that target is the best.
var (
	KEDADefault = Arm{"keda-default", Backlog, 5}
	KEDABest    = Arm{"keda-best", Backlog, 10}
	SlotsHPA    = Arm{"hpa-slots", UsedSlots, 0.8 * SlotsPerPod}
	Rollcall    = Arm{Name: "rollcall"}

	Arms = []Arm{KEDADefault, KEDABest, SlotsHPA, Rollcall}
)

// Result is what one arm did under one load, or under several.
type Result struct {
	// PodSeconds includes the time that a pod takes to start and to stop.
	PodSeconds float64
	// Waits has the seconds from each task's arrival to the start of its last attempt.
	Waits []float64
	// InterruptedShort counts the interrupted tasks that are shorter than the grace period, and InterruptedLong the rest.
	InterruptedShort, InterruptedLong int
}

// Interrupt counts a task that had to start again.
func (r *Result) Interrupt(task Task) {
	if task.Seconds < int(GracePeriod.Seconds()) {
		r.InterruptedShort++
	} else {
		r.InterruptedLong++
	}
}

// Add includes the result of another load.
func (r *Result) Add(other Result) {
	r.PodSeconds, r.Waits = r.PodSeconds+other.PodSeconds, append(r.Waits, other.Waits...)
	r.InterruptedShort += other.InterruptedShort
	r.InterruptedLong += other.InterruptedLong
}

// P95 returns the 95th percentile of the waits.
func (r Result) P95() float64 { return slices.Sorted(slices.Values(r.Waits))[len(r.Waits)*95/100] }

// Beats reports whether a result is better than another in both cost and wait.
func (r Result) Beats(other Result) bool {
	return r.PodSeconds < other.PodSeconds && r.P95() < other.P95()
}
