package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
)

// Percent is a share of new workflows.
type Percent = analysis.Percent

// All is the share of the current version when nothing ramps.
const All Percent = 100

// Routing is where Temporal sends new workflows. An empty build ID means unversioned workers.
type Routing struct {
	Current BuildID
	Ramping BuildID
	Share   Percent
	// CurrentSince, RampingSince and ShareSince are when Current, Ramping and Share last changed.
	CurrentSince, RampingSince, ShareSince time.Time

	Manager      string
	LastModifier string
	Token        []byte
}

// HasRamp reports whether a ramp is set, to a version or to unversioned workers.
func (r Routing) HasRamp() bool { return r.Ramping != "" || r.Share > 0 }

// Route is a share of new workflows for one version.
type Route struct {
	Build BuildID
	Share Percent
	// Rollback is set if the traffic goes back to an older version, without the gate and the steps.
	Rollback bool
	// IgnoreMissingQueues turns off Temporal's check that the version polls every queue in use.
	IgnoreMissingQueues bool
}

func (r Route) String() string {
	if r.Share == All {
		return fmt.Sprintf("make %s current", r.Build)
	}
	return fmt.Sprintf("ramp %s to %g%%", r.Build, r.Share)
}

// Current returns nil if no version is current.
func (s *Snapshot) Current() *Version { return s.Version(s.Routing.Value.Current) }

// Serving returns the versions that get new workflows: first the current one, then the ramping one.
func (s *Snapshot) Serving() []*Version {
	var serving []*Version
	if v := s.Current(); v != nil {
		serving = append(serving, v)
	}
	if v := s.Version(s.Routing.Value.Ramping); v != nil && s.Routing.Value.Share > 0 {
		serving = append(serving, v)
	}
	return serving
}

// UnversionedShare is the share of new workflows that go to unversioned workers while a version gets the rest.
func (s *Snapshot) UnversionedShare() Percent {
	switch routing := s.Routing.Value; {
	case routing.Current == "" && routing.Ramping != "" && routing.Share > 0:
		return All - routing.Share
	case routing.Current != "" && routing.Ramping == "":
		return routing.Share
	}
	return 0
}

// RollingOut reports whether the routing is known, and the target is not current.
func (s *Snapshot) RollingOut() bool {
	return s.Target != "" && s.Routing.Known() && s.Routing.Value.Current != s.Target
}

// Destination is the version that should get all traffic. That is the target, unless the target is withdrawn. Then it
// is the version that a person rolls back to, or nil.
func (s *Snapshot) Destination() *Version {
	target := s.TargetVersion()
	if target != nil && target.Withdrawn() {
		return s.Version(target.Record.Steering.RollbackTo)
	}
	return target
}

// TrafficShouldMove reports whether the routing is known, and the Destination is not current.
func (s *Snapshot) TrafficShouldMove() bool {
	to := s.Destination()
	return to != nil && s.Routing.Known() && s.Routing.Value.Current != to.Build
}

// ManagedElsewhere reports whether Temporal lets only another identity change the routing.
func (s *Snapshot) ManagedElsewhere() bool {
	manager := s.Routing.Value.Manager
	return manager != "" && manager != s.Settings.Identity && !slices.Contains(s.Settings.FormerIdentities, manager)
}

// WithdrawalOverruled reports whether somebody has made a withdrawn target current directly in Temporal.
func (s *Snapshot) WithdrawalOverruled() bool {
	target := s.TargetVersion()
	return target.Withdrawn() && !s.RollingOut() && target.Record.Steering.RollbackTo == ""
}
