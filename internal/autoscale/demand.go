package autoscale

import (
	"math"
	"time"
)

const (
	// A task that has waited for waitingAge has found no free slot. A younger one may be on its way to a worker.
	waitingAge = 2 * time.Second
	// A heartbeat with free slots proves that pods are not the bottleneck only if a task has waited for stalledAge.
	stalledAge = 10 * time.Second
	// rateWindow is the time over which Temporal averages the rates.
	rateWindow = 30 * time.Second
	// taskTimeMemory is how long a measurement counts in the estimate of a task's duration.
	taskTimeMemory = 5 * time.Minute
)

// queueMemory is what a Tracker has learned about one queue.
type queueMemory struct {
	// slots is what the workers last reported. It is kept while the fleet sleeps.
	slots int32
	// These are sums in which old measurements fade. dispatched lacks the eager activities, and finished comes late.
	slotSeconds, dispatched, finished float64
}

// taskTime is a task's mean duration in seconds, by Little's law.
func (m queueMemory) taskTime() float64 { return m.slotSeconds / max(m.dispatched, m.finished, 1) }

// demand is what one queue needs.
type demand struct {
	Queue
	// slots is the number for each pod, or zero if that is unknown.
	slots int32
	// unsized is set if the workers have said that they cannot tell that number.
	unsized bool
	// used is the sum from the heartbeats. busy is the best estimate of the slots that are in use now.
	used, busy float64
	// capacity is the slots of the pods that work.
	capacity, taskTime float64
	// waiting is set if tasks wait for a free slot. stalled is set if they wait for another reason.
	waiting, stalled bool
}

// measure updates the memory with a measurement that covers the time elapsed.
func (m *queueMemory) measure(p Policy, pods int32, q Queue, now time.Time, elapsed time.Duration) demand {
	d := demand{Queue: q}
	reported, finishRate := int32(0), 0.0
	for _, beat := range q.Heartbeats {
		finishRate += beat.FinishRate
		d.used, reported, d.unsized = d.used+float64(beat.Used), max(reported, beat.Slots), d.unsized || beat.Unsized
	}
	if reported > 0 || d.unsized {
		m.slots = reported
	}
	if d.slots = m.slots; p.SlotsPerPod > 0 && (m.slots == 0 || p.SlotsPerPod < m.slots) {
		d.slots = p.SlotsPerPod
	}
	d.stalled = q.Backlog > 0 && pods > 0 && (q.RateLimited || d.waitsBesideFreeSlots(now))
	d.waiting = q.Backlog > 0 && q.BacklogAge >= waitingAge && !d.stalled
	if d.busy, d.capacity = d.used, float64(pods)*float64(d.slots); d.waiting {
		d.busy = max(d.used, d.capacity)
	}
	fade := math.Exp(-elapsed.Seconds() / taskTimeMemory.Seconds())
	m.slotSeconds = m.slotSeconds*fade + d.busy*elapsed.Seconds()
	m.dispatched = m.dispatched*fade + q.DispatchRate*elapsed.Seconds()
	m.finished = m.finished*fade + finishRate*elapsed.Seconds()
	d.taskTime = m.taskTime()
	return d
}

// waitsBesideFreeSlots reports whether the workers had mostly free slots while the oldest task was already waiting.
// That shows a rate limit on servers that do not report one.
func (d demand) waitsBesideFreeSlots(now time.Time) bool {
	var used, slots int32
	for _, beat := range d.Heartbeats {
		if beat.At.After(now.Add(stalledAge - d.BacklogAge)) {
			used, slots = used+beat.Used, slots+d.slots
		}
	}
	return used*2 < slots
}

func (d demand) hasWork() bool {
	return d.Backlog > 0 || d.AddRate > 0 || d.DispatchRate > 0 || d.used > 0
}

// pods is for a queue whose slots are known.
func (d demand) pods(p Policy) float64 {
	rate, backlog := d.AddRate, float64(d.Backlog)
	if d.stalled {
		rate, backlog = d.DispatchRate, 0
	}
	// A heartbeat may be a minute old. The rate shows new load sooner, but says little about tasks beyond its window.
	// After a quiet time Temporal reports far too high a rate, so it counts only up to the tasks that can exist.
	busy := max(d.used, min(rate*min(d.taskTime, rateWindow.Seconds()), d.capacity+backlog))
	// Tasks arrive at random, so a small fleet needs relatively more spare slots than a large one.
	slots := max(busy/p.Utilization, busy+math.Sqrt(busy))
	if d.waiting {
		// A slot runs several short tasks within the drain time. Without an estimate, assume that it runs one.
		part := 1.0
		if d.taskTime > 0 {
			part = min(1, d.taskTime/p.DrainTime.Seconds())
		}
		slots = max(slots, d.busy) + backlog*part
	}
	return slots / float64(d.slots)
}

// growth is for a queue whose tasks wait, and whose slots are unknown. It returns the factor by which the fleet falls
// short of the arrivals and the backlog, at most two.
func (d demand) growth(p Policy) float64 {
	needed := d.AddRate + float64(d.Backlog)/p.DrainTime.Seconds()
	if needed >= 2*d.DispatchRate {
		return 2
	}
	return max(1, needed/d.DispatchRate)
}
