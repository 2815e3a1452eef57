package rollout

import (
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout/move"
	"github.com/rollcall/rollcall/internal/rollout/restart"
	"github.com/rollcall/rollcall/internal/rollout/retire"
	"github.com/rollcall/rollcall/internal/rollout/scale"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// maxVersionDeletions limits how many versions one reconcile deletes in Temporal. By default Temporal allows a
// namespace ten writes a second, and rollouts need those more.
const maxVersionDeletions = 4

// decideVersions gives each version the workers that its role needs, and saves its revision. If the spec describes
// the target, its Deployments are decided earlier, and targetRecord is the record from that decision.
func decideVersions(s *state.Snapshot, routed traffic.Decision, targetRecord state.ScaleRecord) plan.Plan {
	p := plan.Plan{
		KeptBy: map[state.BuildID]string{}, AwakeUntil: map[state.BuildID]time.Time{},
		Reserved: map[state.BuildID][]v1alpha1.ReservedReplicas{}, Restarts: map[state.BuildID]*v1alpha1.RestartStatus{},
	}
	p.Add(decideConfigSnapshots(s))
	nextToRestart := restart.Turn(s)
	deletions, requestedMove, movedTo := 0, steering.RequestedMove(s.Spec.Annotations), s.LastMovedTo()
	for _, v := range s.Versions {
		role := s.Role(v)
		retirement := retire.Decide(s, v, role, deletions < maxVersionDeletions)
		if retirement.Phase == retire.PhaseGone {
			if v.HasRevision {
				p.FinalActions = append(p.FinalActions, plan.DeleteRevision{Subject: plan.Of(v)})
			}
			continue
		}
		if slices.ContainsFunc(retirement.Actions, plan.Is[plan.DeleteVersion]) {
			deletions++
		}
		if retirement.KeptBy != "" {
			p.KeptBy[v.Build] = retirement.KeptBy
		}
		if retirement.Phase == retire.PhaseAwake {
			p.AwakeUntil[v.Build] = s.AwakeUntil(v)
		}
		moving := move.Decide(s, v, requestedMove)
		if v == movedTo {
			p.Move = move.Status(s, v, moving.Record.Move)
		}
		p.NeedsFreshRead = p.NeedsFreshRead || retirement.NeedsFreshRead || moving.NeedsFreshRead

		scaling := scale.Decision{Record: targetRecord}
		if role != state.RoleTarget || !s.DescribesTarget() {
			scaling = scaleVersion(s, v, role, retirement.Phase, routed.MinReplicas)
		}
		reserved, reservationEnds := scale.Reservations(s, v, routed.MinReplicas)
		if len(reserved) > 0 {
			p.Reserved[v.Build] = reserved
		}
		restarting := restart.Decide(s, v, v == nextToRestart)
		if restarting.Status != nil {
			p.Restarts[v.Build] = restarting.Status
		}
		p.Add(reservationEnds, scaling.Result, restarting.Result, retirement.Result, moving.Result, traffic.EndGates(s, v),
			versionProblems(s, v, role, routed.Result))
		p.FinalActions = append(p.FinalActions, saveIfChanged(s, v, state.Record{
			SteeringRecord: steering.Record(s, v),
			TrafficRecord:  routed.Record(s, v),
			ScaleRecord:    scaling.Record,
			RetireRecord:   retirement.Record,
			MoveRecord:     moving.Record,
			RestartRecord:  restarting.Record,
		})...)
	}
	return p
}

// scaleVersion is for a version that the spec does not describe.
func scaleVersion(
	s *state.Snapshot, v *state.Version, role state.Role, phase retire.Phase, minReplicas scale.MinReplicas,
) scale.Decision {
	switch {
	case role == state.RoleTarget, role == state.RoleRouted:
		return scale.Keep(s, v, state.RoleRouted, minReplicas)
	case role == state.RoleDraining:
		return scale.Keep(s, v, role, minReplicas)
	case role == state.RoleUnknown, phase == retire.PhaseWaiting:
		return scale.FollowConnection(s, v)
	case phase == retire.PhaseAwake:
		return scale.Keep(s, v, role, nil)
	case phase == retire.PhaseStopped:
		return scale.Adopt(s, v)
	}
	return scale.Unchanged(v)
}

// saveIfChanged stores a version's record and Deployments if they differ from its revision. A version that only
// Temporal knows is not ours, and gets no revision.
func saveIfChanged(s *state.Snapshot, v *state.Version, record state.Record) []plan.Action {
	if !v.HasRevision && !v.HasDeployment() && v.Build != s.Target {
		return nil
	}
	groups := slices.DeleteFunc(slices.Clone(v.Groups), func(g *state.Group) bool {
		return v.Build == s.Target && s.DescribesTarget() && s.Spec.Group(g.Name) == nil && g.Deployment == nil
	})
	dataChanged := len(groups) < len(v.Groups) || slices.ContainsFunc(groups, (*state.Group).ChangedSinceSaved)
	// The first comparison is faster. The second treats nil and empty as equal.
	recordChanged := !reflect.DeepEqual(&record, &v.Record) && record.Encode() != v.Record.Encode()
	if v.HasRevision && !v.HasExtraRevisions && !dataChanged && !recordChanged {
		return nil
	}
	return []plan.Action{plan.SaveRevision{Subject: plan.Of(v), Record: record, Groups: groups}}
}
