package health

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// Heartbeats count attempts, and have no activity types. One poisoned activity on an idle worker looks like a worker
// that fails everything. So the counters only start a search for workflows whose activities fail.

const (
	// minWorkflows is in how many workflows the failures must be seen.
	minWorkflows = 3
	// unconfirmedRate is the failures a minute that need no workflow as proof. It is well above what one activity makes
	// if it is retried every second.
	unconfirmedRate = 100
	// After quickSearches in a row that found too few workflows, there is one search in each window.
	quickSearches = 3
)

// activityWatch is what we remember about one version's activities.
type activityWatch struct {
	attempts attemptLog
	// callers are the workflows that had a failing activity in the last search. The next search starts with them.
	callers []temporal.Run
	// misses counts the searches in a row that found too few workflows. searches counts all, and varies the sample.
	misses   int
	searches byte
	searched time.Time
}

func (c *check) checkActivities(ctx context.Context) {
	var beats []state.Heartbeat
	if slices.ContainsFunc(c.subject.versions, func(v version) bool { return v.hasActivities }) {
		var err *state.Error
		if beats, err = c.subject.deployment.SharedHeartbeats(ctx, c.timing.ListAge); !c.answered(err) {
			return
		}
	}
	watches := map[state.BuildID]*activityWatch{}
	for _, v := range c.subject.versions {
		watch := c.activities[v.build]
		if watch == nil {
			watch = &activityWatch{}
		}
		watches[v.build] = watch
		watch.attempts.add(beats, v.build, time.Now())
		c.checkActivitiesOf(ctx, v.build, watch)
	}
	c.activities = watches
}

func (c *check) checkActivitiesOf(ctx context.Context, build state.BuildID, watch *activityWatch) {
	id := state.HealthCheck{Reason: v1alpha1.ReasonActivitiesFailing, Build: build}
	troubled := c.troubled(id)
	if !watch.attempts.suspect(troubled) {
		c.found[id], watch.callers, watch.misses = state.Finding{}, nil, 0
		return
	}
	if !troubled && watch.misses >= quickSearches && time.Since(watch.searched) < window || !c.admit() {
		return
	}
	s := &search{check: c, build: build, seen: map[string]bool{}}
	s.run(ctx, watch, c.subject.reported[id])
	if len(s.callers) > 0 || !s.interrupted {
		watch.callers = s.callers
	}
	watch.searches++
	if s.interrupted && len(s.failures) < minWorkflows {
		return
	}
	watch.misses, watch.searched = watch.misses+1, time.Now()
	if len(s.failures) >= minWorkflows {
		watch.misses = 0
	}
	switch {
	case s.proves(&watch.attempts, troubled, len(c.settings.IgnoreActivityTypes) > 0):
		c.found[id] = state.Finding{
			Count: max(watch.attempts.newest(math.MaxInt64).Failed, int64(len(s.failures)), 1),
			Cause: analysis.Commonest(s.failures, c.settings.OmitErrorMessages),
		}
	case troubled && len(s.failures) > 0 && watch.misses > 0 && watch.misses < quickSearches:
		// The sample may have missed the other workflows, so the problem stays for now.
	default:
		c.found[id] = state.Finding{}
	}
}

// evidence is what a search has found.
type evidence struct {
	// failures has one entry for each workflow with a failing activity whose type is not ignored.
	failures []analysis.Failure
	// failedAttempts is how often the activities of those workflows have failed.
	failedAttempts int64
	// sawIgnored is set if an activity of an ignored type is failing.
	sawIgnored bool
}

// proves reports whether suspect counters mean that nearly all activities fail.
func (e evidence) proves(attempts *attemptLog, troubled, ignoresTypes bool) bool {
	recent := attempts.newest(minAttempts)
	if len(e.failures) >= minWorkflows {
		// The share of failures may be high only because of ignored types. Then hardly anything else may succeed.
		return !e.sawIgnored || recent.Processed-recent.Failed <= int64(len(e.failures))
	}
	rate := float64(unconfirmedRate)
	if troubled {
		rate /= 2
	}
	explained := len(e.failures) > 0 && 2*e.failedAttempts >= recent.Failed
	return !ignoresTypes && !explained && attempts.failuresPerMinute >= rate &&
		(troubled || attempts.newest(math.MaxInt64).Failed >= unconfirmedRate)
}

// search looks for workflows whose activities fail on one version. It ends when it has enough of them.
type search struct {
	*check
	evidence
	build   state.BuildID
	callers []temporal.Run
	seen    map[string]bool
	// interrupted is set after a call that may work next time, and refused after a workflow that we may not read.
	interrupted, refused bool
}

func (s *search) run(ctx context.Context, watch *activityWatch, example string) {
	known := watch.callers
	if len(known) == 0 && example != "" {
		known = []temporal.Run{{Execution: state.Execution{WorkflowID: example}}}
	}
	s.sample(ctx, known, len(known), s.addPending)
	d := s.subject.deployment
	for _, source := range []struct {
		list func(context.Context, state.BuildID) ([]temporal.Run, *state.Error)
		size int
		add  func(context.Context, temporal.Run) error
	}{
		{d.OpenOn, sampleSize / 2, s.addPending},
		{d.OpenElsewhere, sampleSize, s.addPending},
		{func(ctx context.Context, build state.BuildID) ([]temporal.Run, *state.Error) {
			return d.FailedOn(ctx, build, time.Now().Add(-window))
		}, minWorkflows + 1, s.addFatal},
	} {
		if s.done() || !state.Searchable(string(s.build)) {
			return
		}
		runs, err := source.list(ctx, s.build)
		s.note(err)
		s.sample(ctx, shuffled(runs, watch.searches), source.size, source.add)
	}
}

func (s *search) done() bool { return s.interrupted || s.refused || len(s.failures) >= minWorkflows }

func (s *search) note(err *state.Error) {
	s.interrupted, s.refused = !s.answered(err), temporal.Refused(err)
}

func (s *search) sample(
	ctx context.Context, runs []temporal.Run, size int, add func(context.Context, temporal.Run) error,
) {
	for _, run := range runs {
		if size > 0 && !s.done() && !s.seen[run.WorkflowID] && !s.subject.deployment.IsGate(run.WorkflowID) {
			s.seen[run.WorkflowID], size = true, size-1
			s.note(s.classify(add(ctx, run)))
		}
	}
}

func (s *search) addPending(ctx context.Context, run temporal.Run) error {
	found, err := s.subject.deployment.Inspect(ctx, run.Proto())
	counted := false
	for _, activity := range found.Activities {
		if !found.Open || activity.Failures == 0 || activity.RanOn != s.subject.deployment.WorkerVersion(s.build) ||
			s.ignores(activity.Type) {
			continue
		}
		s.failedAttempts += int64(activity.Failures)
		if !counted {
			counted, s.callers = true, append(s.callers, run)
			s.addFailure(run, activity.Type, activity.Error)
		}
	}
	return err
}

// addFatal finds activities that are not retried for long, and so are hardly ever pending.
func (s *search) addFatal(ctx context.Context, run temporal.Run) error {
	activityType, message, err := s.subject.deployment.FatalActivity(ctx, run)
	if activityType != "" && !s.ignores(activityType) {
		s.addFailure(run, activityType, message)
	}
	return err
}

// ignores also notes that it has seen an ignored type.
func (s *search) ignores(activityType string) bool {
	ignored := slices.Contains(s.settings.IgnoreActivityTypes, activityType)
	s.sawIgnored = s.sawIgnored || ignored
	return ignored
}

func (s *search) addFailure(run temporal.Run, activityType, message string) {
	s.failures = append(s.failures, analysis.Failure{
		WorkflowID: run.WorkflowID, WorkflowType: run.Type, ActivityType: activityType, Error: message,
	})
}
