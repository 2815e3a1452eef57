package autoscale

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// describe gives the load of the queue that uses the most slots, and the backlog of all.
func describe(p Policy, f Fleet, demands []demand, replicas int32) string {
	var (
		busiest demand
		backlog int64
	)
	for _, d := range demands {
		if backlog += d.Backlog; d.slots > 0 && (busiest.slots == 0 || d.busy > busiest.busy) {
			busiest = d
		}
	}
	waiting := fmt.Sprintf("%d tasks waiting", backlog)
	if backlog == 1 {
		waiting = "1 task waiting"
	}
	switch {
	case replicas == 0:
		return "No work. A task, an update, a query or a Nexus call starts a pod."
	case f.Wanted == 0 && p.Min == 0:
		return "Work has arrived, " + waiting + "."
	case busiest.slots > 0:
		waiting = fmt.Sprintf("%.0f of %d slots busy, %s", busiest.busy, int64(f.Ready)*int64(busiest.slots), waiting)
	}
	if replicas == p.Max && backlog > 0 {
		return waiting + ". This is maxReplicas."
	}
	return waiting + "."
}

// firstHeartbeat is how long after its start a worker has usually sent a heartbeat.
const firstHeartbeat = 90 * time.Second

func limits(f Fleet, demands []demand, longTasks bool, now time.Time) (all []v1alpha1.AutoscalingLimit) {
	add := func(reason v1alpha1.Reason, message string) {
		all = append(all, v1alpha1.AutoscalingLimit{Reason: reason, Message: message})
	}
	heard := slices.ContainsFunc(demands, func(d demand) bool { return len(d.Heartbeats) > 0 })
	activities := slices.ContainsFunc(demands, func(d demand) bool { return !d.Workflow })
	unsized := slices.ContainsFunc(demands, func(d demand) bool {
		return d.unsized && d.slots == 0 && d.Workflow != activities
	})
	slotsKnown := slices.ContainsFunc(demands, func(d demand) bool { return d.slots > 0 })
	switch {
	case !heard && f.Ready > 0 && now.Sub(f.ReadySince) > firstHeartbeat:
		add(v1alpha1.ReasonNoHeartbeats, "The workers send no heartbeats, so it is unknown what they are running. "+
			"No pod is removed while there is work, and the last pod stays. Heartbeats need Temporal 1.30 and a recent SDK.")
	case unsized && (!slotsKnown || slotsUnknown(demands)):
		add(v1alpha1.ReasonSlotsUnknown, "The workers have their SDK's default number of slots, or no fixed number. "+
			"Busy pods may then look idle, so no pod is removed while there is work. Set autoscaling.slotsPerPod.")
	}
	if longTasks {
		add(v1alpha1.ReasonLongTasks, fmt.Sprintf("Tasks take about as long as the pods' grace period of %s, or longer. "+
			"So only idle pods are removed. Raise terminationGracePeriodSeconds and the worker's stop timeout.", f.GracePeriod))
	}
	if slices.ContainsFunc(demands, func(d demand) bool { return d.stalled }) {
		add(v1alpha1.ReasonMorePodsWouldNotHelp, "Tasks are waiting although the workers could take them, as under a "+
			"task queue's rate limit. No pods are added for that backlog.")
	}
	return all
}
