package rollout

import (
	"math"
	"slices"
)

// size raises an autoscaled destination, once for each step, to its share of the current version's pods.
// An autoscaler sees load only after the traffic has moved, which is too late. Raising it only once
// leaves the autoscaler free to disagree.
func (d *decision) size(v *Version) {
	record, share := d.record(v), d.plan.Route.Share
	if record.SizedFor == share {
		return
	}
	for _, g := range v.Groups {
		if need := d.shareOfCurrent(g); d.autoscaled(g) && need > max(g.Wanted(), 1) {
			d.floors[g.Name] = need
		}
	}
	if len(d.floors) == 0 && d.shareMatters(v) {
		record.SizedFor = share
	}
}

// shareMatters spares a write for each step where there is nothing to raise.
func (d *decision) shareMatters(v *Version) bool {
	for _, g := range v.Groups {
		if d.autoscaled(g) && d.shareOfCurrent(g) > 1 {
			return true
		}
	}
	return false
}

// holdForCapacity waits until the target can carry the share that it is about to get.
func (d *decision) holdForCapacity() {
	for _, g := range d.target.Groups {
		// A Deployment counts as available with a quarter of its pods missing, and so does a version.
		need := min(shareOf(g.Wanted(), d.load()), g.Wanted()-g.Wanted()/4)
		if d.autoscaled(g) {
			need = max(min(d.shareOfCurrent(g), g.Wanted()), d.floors[g.Name])
		}
		if g.Ready() < need {
			d.hold(HoldCapacity, "%s needs %d ready pods before it gets %g%% of new workflows%s.%s",
				d.target.Describe(g), need, d.plan.Route.Share, Suffix(g.NotReadyReason(d.Now)), d.nexusNotice())
		}
	}
}

// load is the share of the work that the destination must be ready for. Servers 1.29 to 1.32 send all
// Nexus tasks to a version that ramps at 1% or more.
func (d *decision) load() Percent {
	if d.Destination().servesNexus() {
		return All
	}
	return d.plan.Route.Share
}

func (v *Version) servesNexus() bool {
	return slices.ContainsFunc(v.Queues(), func(q Queue) bool { return q.Type == Nexus })
}

// nexusNotice is a sentence to append, or nothing.
func (d *decision) nexusNotice() string {
	if len(d.Spec.Steps) == 0 || !d.target.servesNexus() {
		return ""
	}
	return " Temporal sends a ramping version all Nexus tasks, whatever its share, so it is sized for 100%."
}

func (d *decision) shareOfCurrent(g *Group) int32 {
	if current := d.Current(); current != nil {
		for _, peer := range current.Groups {
			if peer.Name == g.Name {
				return shareOf(peer.Wanted(), d.load())
			}
		}
	}
	return 0
}

func shareOf(pods int32, share Percent) int32 {
	return int32(math.Ceil(float64(pods) * float64(share) / float64(All)))
}

// autoscaled reports whether somebody else owns the group's replicas.
func (d *decision) autoscaled(g *Group) bool {
	group := d.Spec.Group(g.Name)
	return group == nil || group.Spec.Replicas == nil
}

// asleep reports whether a draining group may stay at zero, because its autoscaler would wake it.
// That autoscaler goes with a retired version, so one that is needed again gets a pod first.
func (d *decision) asleep(g *Group) bool { return g.ScalesFromZero && d.autoscaled(g) }

// replicas is the count that a group of a version that we keep should have now.
func (d *decision) replicas(v *Version, g *Group, role Role) int32 {
	var least int32
	if role == RoleDraining && !d.asleep(g) || role == RoleTarget && v.Withdrawn() && d.autoscaled(g) && !g.ScalesFromZero {
		least = 1
	}
	if group := d.Spec.Group(g.Name); !d.autoscaled(g) {
		if role == RoleDraining && group.DrainingReplicas != nil {
			return max(*group.DrainingReplicas, least)
		}
		return max(*group.Spec.Replicas, least)
	}

	record := d.record(v)
	lastSeen := max(record.Replicas[g.Name], 1)
	if g.Wanted() > 1 {
		record.Replicas = with(record.Replicas, g.Name, g.Wanted())
	} else if g.Wanted() == 1 {
		delete(record.Replicas, g.Name)
	}
	switch {
	case v == d.Destination() && d.TrafficShouldMove():
		// Temporal learns of a version, and reports its backlog, only once a worker has polled.
		return max(g.Wanted(), d.floors[g.Name], 1)
	case !g.Live(), g.Wanted() < least:
		return lastSeen
	}
	return g.Wanted()
}

func with[K comparable, V any](all map[K]V, key K, value V) map[K]V {
	if all == nil {
		all = map[K]V{}
	}
	all[key] = value
	return all
}
