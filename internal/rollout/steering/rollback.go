package steering

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/internal/state"
)

func abort(s *state.Snapshot, _ Request) (Decision, error) {
	if err := cmp.Or(requireRollout(s), requireOurRouting(s)); err != nil {
		return Decision{}, err
	}
	record := targetRecord(s)
	record.Steering = state.Steering{Aborted: true}
	return accept(record, "Version %s is aborted, and new workflows go to %s.",
		s.Target, state.DescribeBuild(s.Routing.Value.Current))
}

// rollBack aborts the target, and names the version that should become current instead.
func rollBack(s *state.Snapshot, r Request) (Decision, error) {
	to, current := cmp.Or(r.To, previousVersion(s)), s.Routing.Value.Current
	target, older, record := s.TargetVersion(), s.Version(to), targetRecord(s)
	switch {
	case s.ManagedElsewhere():
		return Decision{}, requireOurRouting(s)
	case to == "":
		return refuse("no other version that is still here has been current, and was never withdrawn, aborted or " +
			"rolled back from; name one with --to, or apply its manifest")
	case to == s.Target:
		return refuse(`%s is the target; "rollcall retry" or "rollcall promote" moves traffic to it`, to)
	case older == nil || !older.HasDeployment() && to != current:
		return refuse("there is no version %q with a Deployment; apply its manifest instead", to)
	case older.LacksApproval() && to != current:
		return refuse("version %s needs an approval before it gets all traffic; apply its manifest instead", to)
	case !older.Registration.Value.EverRouted && len(older.Groups) < len(target.Groups):
		// The spec may have changed again before all Deployments of that version were created.
		return refuse(
			"version %s has never had traffic, and may lack some of its worker groups; apply its manifest instead", to)
	case to == cmp.Or(record.Steering.RollbackTo, current) && target.Withdrawn():
		return refuse("version %s serves already, or is about to", to)
	}
	record.Steering = state.Steering{Aborted: true, RollbackTo: to}
	return accept(record, "Version %s is aborted, and %s takes over as soon as its workers poll.", s.Target, to)
}

// previousVersion is the default destination of a rollback. During a rollout that is the current version. Otherwise it
// is the version that was current last. Versions that may be bad are skipped.
func previousVersion(s *state.Snapshot) (build state.BuildID) {
	mayBeBad := func(v *state.Version) bool { return v.Withdrawn() || v.Record.Unreadable != "" || s.RolledBackFrom(v) }
	if current := s.Current(); s.RollingOut() {
		if current == nil || mayBeBad(current) {
			return ""
		}
		return current.Build
	}
	var latest time.Time
	for _, v := range s.Versions {
		if v.Build != s.Target && v.HasDeployment() && !mayBeBad(v) && v.LastCurrent().After(latest) {
			build, latest = v.Build, v.LastCurrent()
		}
	}
	return build
}
