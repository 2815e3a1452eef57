// Package restart restarts the pods of each version in turn, when a ConfigMap or a Secret with the policy Restart has
// changed. It owns state.RestartRecord, and it is pure.
package restart

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Decision is what should happen to one version. Status is nil unless it has a restart.
type Decision struct {
	plan.Result
	Record state.RestartRecord
	Status *v1alpha1.RestartStatus
}

// Turn returns the one version whose restart may go on, or nil.
//
// The current version is first, because it has the most work. A version without working pods is last: its restart may
// fail for another reason, and would then stop those after it.
func Turn(s *state.Snapshot) *state.Version {
	rank := func(v *state.Version) int {
		begun := func(g *state.Group) bool { return g.Live() && hasBegun(g, v.Record.Restart) }
		switch {
		case v == s.Current():
			return 0
		case slices.ContainsFunc(v.Groups, begun):
			return 1
		case v.Ready() > 0 && v.Registration.Present():
			return 2
		}
		return 3
	}
	var first *state.Version
	for _, v := range s.Versions {
		if v.Record.Restart != nil && (first == nil || rank(v) < rank(first)) {
			first = v
		}
	}
	return first
}

// Decide handles one version. A change is first only recorded, and a later reconcile acts on the stored record. So a
// controller that dies in between restarts each pod once.
func Decide(s *state.Snapshot, v *state.Version, hasTurn bool) Decision {
	d, stored := Decision{Record: v.Record.RestartRecord}, v.Record.Restart
	if s.Spec.Invalid == nil {
		d.Record, d.Result = recordChanges(s, v)
	}
	phase := v1alpha1.RestartWaiting
	switch restart := d.Record.Restart; {
	case s.Spec.Invalid != nil: // The spec may not show its policies.
	case restart == nil:
		d.Add(cancelTrials(v, nil))
	case stored == nil || !restart.Since.Equal(&stored.Since):
	case !s.Routing.Known(), !hasTurn:
		phase = cmp.Or(storedPhase(s, v), phase)
	default:
		step := advance(s, v, restart)
		d.Add(cancelTrials(v, restart), step.Result)
		phase, d.Record.Restart = step.phase, nil
		if phase != "" {
			d.Record.Restart = &state.Restart{Since: restart.Since, Sources: restart.Sources, Failure: step.failure}
		}
	}
	restart := d.Record.Restart
	if (restart == nil) != (stored == nil) || restart != nil && !restart.Since.Equal(&stored.Since) {
		d.Add(plan.RequeueBy(s, s.Now)) // No watch reports a change of the record.
	}
	if restart == nil {
		return d
	}
	if restart.Failure != "" {
		phase = v1alpha1.RestartStopped
		d.Add(plan.Problem(v1alpha1.ReasonRestartStopped, v.Build,
			"The restart of %s for the change of %s has stopped: %s. No more pods are restarted. Correct the content, "+
				"or go on anyway with: rollcall restart %s -n %s --build %s",
			v.Build, strings.Join(restart.Sources[:min(len(restart.Sources), 3)], " and "), restart.Failure,
			s.Spec.Worker.Name, s.Spec.Worker.Namespace, state.ShellQuote(string(v.Build))))
	}
	d.Status = &v1alpha1.RestartStatus{Phase: phase, Sources: restart.Sources}
	return d
}

// storedPhase returns the phase that the status shows for a restart that has begun, and has not stopped.
func storedPhase(s *state.Snapshot, v *state.Version) v1alpha1.RestartPhase {
	if stored := s.StoredVersion(v.Build).Restart; stored != nil && stored.Phase != v1alpha1.RestartStopped {
		return stored.Phase
	}
	return ""
}

// recordChanges compares the sources with the record. A source that has no comparable fingerprint there is only
// recorded: the version is new, the policy is new, or the key was lost.
func recordChanges(s *state.Snapshot, v *state.Version) (record state.RestartRecord, result plan.Result) {
	stored, quietAt := v.Record.RestartRecord, s.Configuration.FingerprintsSince.Add(state.QuietTime)
	var restart state.Restart
	if stored.Restart != nil {
		restart = state.Restart{Since: stored.Restart.Since, Failure: stored.Restart.Failure}
	}
	for _, source := range s.RestartSources(v).Sorted() {
		id, reading := source.ID(), s.Configuration.Fingerprints[source]
		fingerprint, changed := stored.Fingerprints[id], false
		switch {
		case !reading.Present(), reading.Value == fingerprint:
		case !fingerprint.Comparable(reading.Value):
			fingerprint = reading.Value
		case s.Now.Before(quietAt):
			result.Add(plan.RequeueIfFuture(s, quietAt))
		default:
			fingerprint, changed, restart.Since, restart.Failure = reading.Value, true, state.MicroTime(s.Now), ""
		}
		if changed || stored.Restart != nil && slices.Contains(stored.Restart.Sources, id) {
			restart.Sources = append(restart.Sources, id)
		}
		if fingerprint == "" {
			continue
		} else if record.Fingerprints == nil {
			record.Fingerprints = map[string]state.Fingerprint{}
		}
		record.Fingerprints[id] = fingerprint
	}
	if len(restart.Sources) > 0 {
		record.Restart = &restart
	}
	return record, result
}

// cancelTrials ends the trials that a restart, which may be nil, does not need.
func cancelTrials(v *state.Version, restart *state.Restart) (result plan.Result) {
	for _, g := range v.Groups {
		if g.Live() && workload.InTrial(g.Deployment) && (restart == nil || !affects(restart, g)) {
			result.Add(update(v, g, workload.CancelTrial(g.Deployment)))
		}
	}
	return result
}

func affects(restart *state.Restart, g *state.Group) bool {
	return slices.ContainsFunc(g.Sources().Sorted(), func(source workload.Source) bool {
		return slices.Contains(restart.Sources, source.ID())
	})
}

func hasBegun(g *state.Group, restart *state.Restart) bool {
	return g.Deployment.Spec.Template.Annotations[workload.AnnotationRestart] == restart.Annotation()
}
