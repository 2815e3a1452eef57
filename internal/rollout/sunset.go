package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

const (
	// PinnedCacheTime is how long a look for pinned workflows serves later passes. Visibility queries
	// share a small limit with the application.
	PinnedCacheTime = 5 * time.Second
	// Temporal allows a namespace ten writes a second, which rollouts need more.
	maxRecordDeletions = 4
	// stuckRecordRetry is for a record that Temporal refuses to delete for no reason that will pass.
	stuckRecordRetry = 5 * time.Minute
)

func (d *decision) explainDraining(v *Version) {
	d.lookWithin(SlowPollInterval)
	switch pinned := v.Pinned.Value; {
	case pinned.Example != "":
		d.plan.KeptBy[v.Build] = fmt.Sprintf("open pinned workflows, the oldest %.200q", pinned.Example)
	case pinned.Any:
		d.plan.KeptBy[v.Build] = "open pinned workflows"
	case v.Pinned.Known():
		d.plan.KeptBy[v.Build] = "Temporal's next drainage check"
	case v.Registration.Value.Deactivated.After(d.StartedAt):
		d.lookWithin(NormalPollInterval) // It lost its traffic in this very pass, so nobody has asked yet.
	}
	d.watchWorkers(v)
}

// watchWorkers reports a version that may have pinned workflows, and nobody to run them.
func (d *decision) watchWorkers(v *Version) {
	if d.Starting(v) || slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Live() && g.Wanted() == 0 && d.asleep(g) }) {
		return
	}
	why := v.WhyNoPods(d.Now)
	if dead := d.QueuesIn(v, PollersDead); len(dead) > 0 && d.NeedsPollers(v) {
		why = d.WhyNoPollers(v, dead)
	} else if len(v.Groups) == 0 {
		return // Its workers run somewhere else.
	}
	if why != "" {
		d.problem(v1alpha1.ReasonVersionWithoutWorkers, v.Build, "Workflows pinned to %s cannot make progress. %s", v.Build, why)
	}
}

// retire stops a version that has no work, then removes it: the Deployments, Temporal's record, and
// last the revision, from which it could be restored until then. It reports whether nothing is left.
//
// With scaledownDelay 1h and deleteDelay 24h, a version that drained on Monday at 12:00 loses its
// pods at 13:00 and its Deployment on Tuesday at 13:00. One that never had traffic has nothing to
// linger for, and loses its pods at once.
func (d *decision) retire(v *Version) (forgotten bool) {
	stop := d.stopTime(v)
	remove := stop.Add(d.Spec.DeleteDelay)
	neverExisted := !slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.LastSeen() != nil })
	if !v.Registration.Present() && !v.HasDeployment() && (neverExisted || !d.Now.Before(remove)) {
		if v.HasRevision {
			d.plan.FinalActions = append(d.plan.FinalActions, DeleteRevision{Of(v)})
		}
		return true
	}

	d.lookWithin(SlowPollInterval)
	switch {
	case d.Now.Before(stop):
		d.keptUntil(v, "sunset.scaledownDelay", stop)
		d.leave(v)
	case d.Now.Before(remove) || v.Wanted() > 0:
		d.keptUntil(v, "sunset.deleteDelay", remove)
		d.stopPods(v)
	case v.HasDeployment():
		d.deleteDeployments(v)
	default:
		d.deleteRecord(v)
	}
	return false
}

func (d *decision) stopTime(v *Version) time.Time {
	registration := v.Registration.Value
	switch record := d.record(v); {
	case registration.EverRouted:
		stop := registration.DrainedSince.Add(d.Spec.ScaledownDelay)
		if !d.Now.Before(stop) {
			record.RetiredAt = MicroTime(stop) // For when Temporal's record is gone.
		}
		return stop
	case len(v.Groups) == 0 && !v.HasRevision:
		return registration.Created
	case record.RetiredAt.IsZero():
		record.RetiredAt = MicroTime(d.Now)
		fallthrough
	default:
		return record.RetiredAt.Time
	}
}

func (d *decision) keptUntil(v *Version, field string, end time.Time) {
	d.plan.KeptBy[v.Build] = fmt.Sprintf("%s, until %s", field, end.UTC().Format(time.RFC3339))
	if !end.After(d.Now) {
		d.plan.KeptBy[v.Build] = "its pods, which are about to be stopped"
	}
	d.lookAt(end)
}

// confirmedIdle reports whether this very pass saw no pinned workflow, and if not has one do so.
func (d *decision) confirmedIdle(v *Version) bool {
	if v.Pinned.FreshSince(d.StartedAt) {
		return true
	}
	d.plan.NeedsFreshRead = true
	d.lookBy(v.Pinned.At.Add(PinnedCacheTime))
	return false
}

func (d *decision) stopPods(v *Version) {
	for _, g := range v.Groups {
		if !g.Live() {
			continue
		}
		// A Connection's change must not roll pods that are about to stop; waking applies it.
		d.update(v, g, d.connected(v, g, Reading[v1alpha1.ConnectionSpec]{}))
		if g.Wanted() > 0 && d.confirmedIdle(v) {
			d.scale(v, g, 0)
		}
	}
}

func (d *decision) deleteDeployments(v *Version) {
	d.plan.KeptBy[v.Build] = "the deletion of its Deployment"
	for _, g := range v.Groups {
		if g.Live() && d.confirmedIdle(v) {
			d.do(DeleteDeployment{Of(v), g.Name, g.Deployment})
		}
	}
}

func (d *decision) deleteRecord(v *Version) {
	if d.ManagedElsewhere() && !v.OnOldConnection {
		d.plan.KeptBy[v.Build] = "another manager identity, which alone may delete its record in Temporal"
		return
	}
	d.plan.KeptBy[v.Build] = "Temporal, which keeps a version's record while it remembers pollers"
	if refusal := v.DeleteFailure; refusal != nil {
		retry := min(SlowPollInterval, d.Settings.PollerFreshness/4)
		if refusal.Err.Kind == ErrorPermanent {
			retry = stuckRecordRetry
		}
		if refusal.Err.Kind != ErrorStillInUse && (!refusal.Err.Temporary() || d.Now.Sub(refusal.Since) >= FailureGracePeriod) {
			d.plan.KeptBy[v.Build] = "a failure to delete its record in Temporal"
			d.problem(v1alpha1.ReasonVersionDeleteFailed, v.Build, "Cannot %s: %v.", DeleteVersion{Of(v)}, refusal.Err)
		}
		if due := refusal.At.Add(retry); d.Now.Before(due) {
			d.lookAt(due)
			return
		}
	}
	if d.recordDeletions() < maxRecordDeletions && d.confirmedIdle(v) {
		d.asManager(DeleteVersion{Of(v)})
	}
}

func (d *decision) recordDeletions() (n int) {
	for _, action := range d.plan.Actions {
		if _, ok := action.(DeleteVersion); ok {
			n++
		}
	}
	return n
}
