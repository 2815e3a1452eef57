package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// amended returns a copy of the snapshot in which the target's record has a new request or verdict,
// or nil if there is none.
func (s *Snapshot) amended() *Snapshot {
	at, found := s.find(s.Target)
	if !found || !s.Routing.Known() {
		return nil
	}
	amended, target := *s, *s.Versions[at]
	amended.Versions = slices.Clone(s.Versions)
	amended.Versions[at] = &target

	record, changed := &target.Record, false
	switch {
	case target.Withdrawn() && !s.RollingOut() && record.Steering.RollbackTo == "":
		// Somebody has made it current all the same.
		record.Verdict, record.Steering, changed = nil, Steering{}, true
	case !target.Withdrawn():
		if record.Verdict = target.UnsavedVerdict; record.Verdict == nil {
			record.Verdict = s.judge()
		}
		changed = record.Verdict != nil
	}
	if steered := amended.steer(&target); !steered && !changed {
		return nil
	}
	return &amended
}

// commit stores an amended record before anything that rests on it. Were we to die after a promotion
// and before its record, the next controller would promote again. Taking traffic away does not wait.
func commit(amended *Snapshot) Plan {
	plan, target := decide(amended), amended.Version(amended.Target)
	plan.Actions = slices.DeleteFunc(plan.Actions, func(action Action) bool {
		switch action.(type) {
		case Grow, StartGate:
			return true
		}
		return false
	})
	plan.Actions = slices.Insert(plan.Actions, 0, Action(CommitRecord{SaveRevision{Of(target), target.Record, target.Groups}}))
	plan.FinalActions = slices.DeleteFunc(plan.FinalActions, func(memo Action) bool { return memo.Version() == target.Build })
	return plan
}

// Withdrawn reports whether a verdict or a person has taken the target out of service.
func (v *Version) Withdrawn() bool { return v.Record.Verdict != nil || v.Record.Steering.Aborted }

// Destination is the version that should get all traffic: the target, unless that is withdrawn. Then it
// is the one that a person rolls back to, or nil.
func (s *Snapshot) Destination() *Version {
	target := s.Version(s.Target)
	if target != nil && target.Withdrawn() {
		return s.Version(target.Record.Steering.RollbackTo)
	}
	return target
}

// TrafficShouldMove reports whether the destination is known not to be current yet.
func (s *Snapshot) TrafficShouldMove() bool {
	to := s.Destination()
	return to != nil && s.Routing.Known() && s.Routing.Value.Current != to.Build
}

// withdraw says why the target gets no traffic, and returns the write that carries out a rollback, if
// its version is ready.
func (d *decision) withdraw() (writes []Action) {
	if to := d.Destination(); d.TrafficShouldMove() {
		d.plan.Route = Route{Build: to.Build, Share: All, Rollback: true}
		if to.Ready() == 0 || to.WhyNoPods(d.Now) != "" {
			d.hold(HoldPods, "%s", to.WhyNoPods(d.Now))
		}
		d.holdForPollers(to)
		d.holdForConflict()
		if d.size(to); len(d.plan.Holds) == 0 {
			writes = append(writes, Grow{Route: d.plan.Route})
		}
	}
	kind, what := HoldAborted, fmt.Sprintf("The rollout of %s was aborted.", d.Target)
	if record := d.target.Record; !record.Steering.Aborted {
		kind, what = HoldAnalysisFailed, record.Verdict.Message
	} else if d.TrafficShouldMove() {
		what += fmt.Sprintf(" Traffic goes back to %s as soon as its workers poll.", d.plan.Route.Build)
	} else if d.RolledBackFrom(d.target) {
		what = fmt.Sprintf("Version %s was rolled back, and the spec still describes it.", d.Target)
	}
	wayOut := "Release another version"
	if serving := cmp.Or(d.plan.Route.Build, d.Routing.Value.Current); serving != "" {
		wayOut = fmt.Sprintf("Revert the spec to %s, release another version", serving)
	}
	sentences := []string{what}
	for _, hold := range d.plan.Holds {
		sentences = append(sentences, hold.Message)
	}
	d.hold(kind, "%s %s, or run: %s.", strings.Join(sentences, " "), wayOut, d.RollcallCommand(v1alpha1.VerbRetry))
	if d.target.PinnedCount.Value > 0 {
		d.watchWorkers(d.target)
	}
	return writes
}
