package rollout

import (
	"slices"

	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
	"github.com/rollcall/rollcall/internal/state"
)

// applyVerdictAndRequests returns a copy of the snapshot in which the target's record has any new verdict, and the
// effect of each new request. While the routing is unknown, it changes nothing: we cannot tell what a request means
// then, and no traffic can grow anyway.
func applyVerdictAndRequests(s *state.Snapshot) (amended *state.Snapshot, changed bool) {
	target := s.TargetVersion()
	if target == nil || !s.Routing.Known() {
		return s, false
	}
	record := target.Record
	record.TrafficRecord = traffic.JudgeStepGate(s, traffic.Judge(s))
	if s.WithdrawalOverruled() {
		record.SteeringRecord = steering.Reset(record.SteeringRecord)
	}
	if s.Verifying() && record.Verdict != nil {
		record.SteeringRecord = steering.GoBackTo(record.SteeringRecord, s.Baseline())
	}
	changed = s.WithdrawalOverruled() ||
		record.Verdict != target.Record.Verdict || record.ReportedVerdict != target.Record.ReportedVerdict
	if changed {
		s = s.WithTargetRecord(record)
	}
	for answered, found := steering.Decide(s); found; answered, found = steering.Decide(s) {
		record.SteeringRecord = answered.Record
		switch {
		case answered.RestartsRollout:
			record.TrafficRecord = traffic.RestartRollout(record.TrafficRecord)
		case answered.RestartsDeadline:
			record.TrafficRecord = traffic.RestartDeadline(record.TrafficRecord)
		case answered.AcceptsVersion:
			record.TrafficRecord = traffic.AcceptVersion(record.TrafficRecord)
		}
		s, changed = s.WithTargetRecord(record), true
	}
	// This is stored before a promotion too. Otherwise a controller that died just after it would skip the analysis.
	if replaces := traffic.Replaces(s); replaces != record.Replaces {
		record.Replaces = replaces
		s, changed = s.WithTargetRecord(record), true
	}
	return s, changed
}

// commitFirst makes a plan store the target's new record before anything else. More traffic, and the start or end of
// its gates, wait for the next reconcile. Otherwise a controller that died between a promotion and its record would
// promote twice. Taking traffic away does not wait.
func commitFirst(s *state.Snapshot, p plan.Plan) plan.Plan {
	target := s.TargetVersion()
	commit := plan.CommitRecord{
		SaveRevision: plan.SaveRevision{Subject: plan.Of(target), Record: target.Record, Groups: target.Groups},
	}
	needsStoredRecord := func(a plan.Action) bool {
		return plan.Is[plan.SetRoute](a) || plan.Is[plan.StartGate](a) || plan.Is[plan.EndGate](a) && a.Version() == s.Target
	}
	p.Actions = slices.Insert(slices.DeleteFunc(p.Actions, needsStoredRecord), 0, plan.Action(commit))
	p.FinalActions = slices.DeleteFunc(p.FinalActions, func(a plan.Action) bool { return a.Version() == target.Build })
	return p
}
