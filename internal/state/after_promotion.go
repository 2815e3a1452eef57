package state

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
)

// Verifying reports whether the target is current, and its analysis goes on because of analysis.afterPromotion.
func (s *Snapshot) Verifying() bool {
	target := s.TargetVersion()
	return target != nil && target.Record.Replaces != "" && !target.Withdrawn() &&
		s.Spec.AfterPromotion() > 0 && s.Routing.Value.Current == s.Target
}

// AfterPromotion is zero unless the analysis goes on after a promotion.
func (s Spec) AfterPromotion() time.Duration {
	if s.Analysis == nil {
		return 0
	}
	return s.Analysis.AfterPromotion
}

// Baseline is the build that the analysis compares the target with. It is empty for unversioned workers.
func (s *Snapshot) Baseline() BuildID {
	if s.Verifying() {
		return s.TargetVersion().Record.Replaces
	}
	return s.Routing.Value.Current
}

// OutageSeen returns the next value of that field in the target's record.
func (s *Snapshot) OutageSeen() bool {
	return s.Verifying() && (s.TargetVersion().Record.OutageSeen ||
		slices.ContainsFunc(s.Signals(), func(signal analysis.Signal) bool { return s.StepMeasurement(signal).Value.Outage }))
}

// KeptForRollback reports whether the version keeps all its pods, because the target that replaced it may still fail.
func (s *Snapshot) KeptForRollback(v *Version) bool { return s.Verifying() && v.Build == s.Baseline() }
