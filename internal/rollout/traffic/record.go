package traffic

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/state"
)

// Record returns the traffic record to store for a version.
func (d Decision) Record(s *state.Snapshot, v *state.Version) state.TrafficRecord {
	record := v.Record.TrafficRecord
	switch target := s.TargetVersion(); {
	case v == target:
		record = d.targetRecord(s)
	case target != nil:
		// These were about the version's own rollout. Its verdict and its gate runs stay.
		record = AcceptVersion(record)
		record.Wait, record.Windows, record.LastOutage = state.Wait{}, nil, metav1.MicroTime{}
		if v != s.Destination() {
			record.SizedFor = 0
		}
	}
	if d.sizedFor != 0 && v == s.Destination() {
		record.SizedFor = d.sizedFor
	}
	if s.Routing.Known() {
		record = withTimesAsCurrent(s, v, record)
	}
	record.StepGates = withoutEndedGates(s, v, record.StepGates)
	if s.Spec.Health.OmitErrorMessages {
		record.Gates, record.StepGates = withoutErrors(record.Gates), withoutErrors(record.StepGates)
	}
	record.DeadPollsUntil = deadPollsUntil(s, v)
	if slices.ContainsFunc(record.DroppedQueues, s.NamedAfterAnyPod) { // The first release recorded such queues too.
		record.DroppedQueues = slices.DeleteFunc(slices.Clone(record.DroppedQueues), s.NamedAfterAnyPod)
	}
	return record
}

func (d Decision) targetRecord(s *state.Snapshot) state.TrafficRecord {
	target := s.TargetVersion()
	record := target.Record.TrafficRecord
	if s.DescribesTarget() {
		record.FinishedJobs, record.Wait = finishedJobs(s), d.wait
	}
	if s.Routing.Known() {
		record.DroppedQueues, record.Gates, record.StepGates = droppedQueues(s), endedGates(s), stepGates(s)
		// If this reconcile set the share, ShareSince is from our clock. The next reconcile gets Temporal's time.
		if windows := s.Windows(); len(windows) == 0 || s.Verifying() {
			record.Windows = nil
		} else if !s.Routing.Value.ShareSince.After(s.StartedAt) {
			record.Windows = windows
		}
		record.OutageSeen = s.OutageSeen()
		if s.RollingOut() {
			record.ReportedVerdict = nil // It was about the time in which the version was current.
		}
	}
	underAnalysis := s.Spec.Analysis != nil && !record.Current && !target.Withdrawn() || s.Verifying()
	if underAnalysis && s.LastOutage.After(record.LastOutage.Time) && recoveringFromOutage(s) {
		record.LastOutage = state.MicroTime(s.LastOutage)
	}
	return record
}

func withTimesAsCurrent(s *state.Snapshot, v *state.Version, record state.TrafficRecord) state.TrafficRecord {
	current := s.Routing.Value.Current == v.Build
	if current && (!record.Current || record.LastCurrent.IsZero()) {
		record.LastCurrent = state.MicroTime(s.Routing.Value.CurrentSince)
	}
	if !current && v.LastCurrent().IsZero() {
		record.LastCurrent = state.MicroTime(s.CompletedAt(v.Build))
	}
	if record.FirstCurrent.IsZero() {
		record.FirstCurrent = state.MicroTime(v.FirstPromotedAt)
	}
	// A version that was rolled back to a newer one must not come back by a fast rollback either.
	record.RolledBack = s.RolledBackFrom(v) || record.Current && !current && v.Withdrawn()
	record.Current = current
	return record
}

// RestartDeadline returns the record without its progress deadline.
func RestartDeadline(record state.TrafficRecord) state.TrafficRecord {
	record.Wait = state.Wait{}
	return record
}

// RestartRollout returns the record without the results of the rollout so far.
func RestartRollout(record state.TrafficRecord) state.TrafficRecord {
	record.Verdict, record.ReportedVerdict, record.Gates, record.SizedFor = nil, nil, nil, 0
	// An open run stays until it has been ended.
	ended := func(r state.GateRun) bool { return !r.Running() }
	record.StepGates = slices.DeleteFunc(slices.Clone(record.StepGates), ended)
	return RestartDeadline(record)
}
