package rollout

import (
	"slices"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout/move"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// applyVerdictAndRequests returns a copy of the snapshot in which the records have any new verdict, and the effect of
// each new request. While the routing is unknown, it changes nothing: we cannot tell what a request means then, and no
// traffic can grow anyway.
func applyVerdictAndRequests(s *state.Snapshot) (amended *state.Snapshot, changed []state.BuildID) {
	if s.TargetVersion() == nil || !s.Routing.Known() {
		return s, nil
	}
	amend := func(build state.BuildID, record state.Record) {
		if s = s.WithRecord(build, record); !slices.Contains(changed, build) {
			changed = append(changed, build)
		}
	}
	// A request may end a step, so the open runs of its gate are stored with it.
	if record, isNew := withVerdict(s); isNew || steering.Unanswered(s.Spec.Annotations, steering.Answers(s)) {
		amend(s.Target, record)
	}
	for answered, found := steering.Decide(s); found; answered, found = steering.Decide(s) {
		amend(answered.Build, withRequest(s, answered))
	}
	// This is stored before a promotion too. Otherwise a controller that died just after it would skip the analysis.
	if record, replaces := s.TargetVersion().Record, traffic.Replaces(s); replaces != record.Replaces {
		record.Replaces = replaces
		amend(s.Target, record)
	}
	return s, changed
}

func withVerdict(s *state.Snapshot) (record state.Record, isNew bool) {
	stored := s.TargetVersion().Record
	record = stored
	record.TrafficRecord = traffic.JudgeStepGate(s, traffic.Judge(s))
	if s.WithdrawalOverruled() {
		record.SteeringRecord = steering.Reset(record.SteeringRecord)
	}
	if s.Verifying() && record.Verdict != nil {
		record.SteeringRecord = steering.GoBackTo(record.SteeringRecord, s.Baseline())
	}
	return record,
		s.WithdrawalOverruled() || record.Verdict != stored.Verdict || record.ReportedVerdict != stored.ReportedVerdict
}

func withRequest(s *state.Snapshot, answered steering.Decision) state.Record {
	record := s.Version(answered.Build).Record
	record.SteeringRecord = answered.Record
	switch {
	case answered.RestartsRollout:
		record.TrafficRecord = traffic.RestartRollout(record.TrafficRecord)
	case answered.RestartsDeadline:
		record.TrafficRecord = traffic.RestartDeadline(record.TrafficRecord)
	case answered.AcceptsVersion:
		record.TrafficRecord = traffic.AcceptVersion(record.TrafficRecord)
	case answered.StartsMove != nil:
		record.MoveRecord = move.Start(s, record.MoveRecord, *answered.StartsMove)
	}
	return record
}

// commitFirst makes a plan store the changed records before anything else. More traffic, and the start or end of the
// target's gates, wait for the next reconcile. Otherwise a controller that died between a promotion and its record
// would promote twice. Taking traffic away does not wait.
func commitFirst(s *state.Snapshot, changed []state.BuildID, p plan.Plan) plan.Plan {
	var commits []plan.Action
	for _, build := range changed {
		v := s.Version(build)
		commits = append(commits, plan.CommitRecord{
			SaveRevision: plan.SaveRevision{Subject: plan.Of(v), Record: v.Record, Groups: v.Groups},
		})
	}
	needsStoredRecord := func(a plan.Action) bool {
		return plan.Is[plan.SetRoute](a) || plan.Is[plan.StartGate](a) || plan.Is[plan.EndGate](a) && a.Version() == s.Target
	}
	p.Actions = slices.Concat(commits, slices.DeleteFunc(p.Actions, needsStoredRecord))
	p.FinalActions = slices.DeleteFunc(p.FinalActions, func(a plan.Action) bool {
		return slices.Contains(changed, a.Version())
	})
	return p
}
