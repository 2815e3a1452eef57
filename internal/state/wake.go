package state

import "time"

const (
	// QueryCheckInterval is how often a stopped version is checked for queries. Temporal shows one for about 30 s.
	QueryCheckInterval = 15 * time.Second
	// rateWindow is how long after a version's last task Temporal may still show a rate above zero.
	rateWindow = 35 * time.Second
)

// AwakeUntil is the time until which a version without work keeps a pod, because of a request or a query.
func (s *Snapshot) AwakeUntil(v *Version) time.Time {
	switch {
	case s.Spec.Deletion != nil:
		return time.Time{}
	case s.Spec.WakeOnQuery:
		return Later(v.Record.WakeUntil.Time, s.QueriedUntil(v))
	}
	return v.Record.WakeUntil.Time
}

// QueriedUntil returns the next value of RetireRecord.QueriedUntil. A query extends it only once half of the time has
// passed, so steady queries cause few writes.
func (s *Snapshot) QueriedUntil(v *Version) time.Time {
	idleTime, until := 4*s.Settings.PollerFreshness, v.Record.QueriedUntil.Time
	if v.Queried.Value && until.Sub(v.Queried.At) < idleTime/2 {
		return v.Queried.At.Add(idleTime).Truncate(time.Second)
	}
	return until
}

// WatchesForQueries reports whether a query would wake the version, or keep it awake. A version without open workflows
// gets no other tasks.
func (s *Snapshot) WatchesForQueries(v *Version) bool {
	return s.Spec.WakeOnQuery && s.Spec.Deletion == nil && s.Role(v) == RoleRetired && v.HasDeployment() &&
		!v.OnOldConnection && v.Registration.Value.EverRouted &&
		!s.Now.Before(v.DrainedSince().Add(max(s.Spec.ScaledownDelay, rateWindow)))
}
