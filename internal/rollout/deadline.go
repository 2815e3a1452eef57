package rollout

import "slices"

// trackDeadline times how long the rollout has gone without progress. The clock starts again with
// each new generation, and after each wait that is meant to be.
func (d *decision) trackDeadline() {
	record := d.record(d.target)
	if !d.deadlineRuns() {
		record.Wait = Wait{}
		return
	}
	if record.Wait.Generation != d.Spec.Generation || record.Wait.Since.IsZero() {
		record.Wait = Wait{MicroTime(d.Now), d.Spec.Generation}
	}
	deadline := record.Wait.Since.Add(d.Spec.ProgressDeadline)
	d.plan.Overdue = !d.Now.Before(deadline)
	d.lookAt(deadline)
}

func (d *decision) deadlineRuns() bool {
	switch {
	case d.plan.Complete:
		return len(d.NotReadyDependencies()) > 0
	case d.plan.Held(HoldStep, HoldManual, HoldPaused):
		return false
	case slices.ContainsFunc(d.plan.Holds, func(h Hold) bool { return h.Kind.NeedsPerson() }):
		return false
	case !d.Routing.Known() && !d.plan.Held(HoldConnection):
		// An outage stops no clock. It starts none for a finished rollout, or one that waited for a person.
		record := d.target.Record
		return record.Wait != Wait{} || !record.Current && !record.Steering.Paused && !d.target.Withdrawn() && (!d.Spec.Manual() || !d.target.HasRevision)
	}
	return true
}
