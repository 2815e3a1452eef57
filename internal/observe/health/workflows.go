package health

import (
	"context"
	"math"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/temporal"
)

// errorsRead is of how many stuck workflows of one version we read the error.
const errorsRead = 5

// checkWorkflows finds the stuck workflows of each version. Visibility has the version that last completed a task. For
// a workflow that is not pinned, the failing task may have gone to another version, so a sample is described.
func (c *check) checkWorkflows(ctx context.Context) {
	stuck, answered := c.listStuck(ctx)
	stuck.Runs = slices.DeleteFunc(stuck.Runs, func(run temporal.Run) bool {
		return c.subject.deployment.IsGate(run.WorkflowID)
	})
	if !answered || len(stuck.Runs) > 0 && !c.admit() {
		return
	}
	groups := groupRuns(stuck)
	finished := c.describeSample(ctx, groups)
	taskErrors := map[state.Execution]string{}
	for _, v := range c.subject.versions {
		id := state.HealthCheck{Reason: v1alpha1.ReasonWorkflowsStuck, Build: v.build}
		count, runs := estimate(groups, c.subject.deployment.VersionName(v.build))
		sampled := stuck.Truncated || slices.ContainsFunc(groups, (*group).partlyKnown)
		switch {
		case count > 0:
			c.found[id] = state.Finding{Count: count, Cause: c.commonestTaskError(ctx, runs, taskErrors)}
		case finished && (!sampled || !c.exampleMayBeStuck(ctx, id)):
			c.found[id] = state.Finding{}
		}
	}
	c.taskErrors = taskErrors
}

func (c *check) listStuck(ctx context.Context) (stuck temporal.StuckRuns, answered bool) {
	var queues []string
	for _, v := range c.subject.versions {
		queues = append(queues, v.workflowQueues...)
	}
	if len(queues) == 0 {
		return stuck, true
	}
	slices.Sort(queues)
	queues = slices.Compact(queues)
	stuck, crowded, err := c.subject.deployment.SharedStuck(ctx, queues, c.timing.ListAge)
	searchable := slices.DeleteFunc(queues, func(queue string) bool { return !state.Searchable(queue) })
	if err == nil && crowded && len(searchable) > 0 {
		if !c.admit() {
			return stuck, false
		}
		stuck, err = c.subject.deployment.StuckOn(ctx, searchable)
	}
	return stuck, c.answered(err)
}

// group is the stuck workflows that visibility shows in the same way.
type group struct {
	runs []temporal.Run
	// weight is how many workflows each of runs stands for.
	weight float64
	// routedTo has the version of each of the first runs. It is empty for a run that has ended, or has no version.
	routedTo []string
}

func (g *group) partlyKnown() bool { return len(g.routedTo) < len(g.runs) || g.weight > 1 }

// groupRuns orders the runs in the same way in each check. So the estimate changes only if the runs do.
func groupRuns(stuck temporal.StuckRuns) (groups []*group) {
	listed := map[string]float64{}
	for _, run := range stuck.Runs {
		listed[run.Version]++
	}
	for _, run := range shuffled(stuck.Runs, 0) {
		i := slices.IndexFunc(groups, func(g *group) bool {
			return g.runs[0].Version == run.Version && g.runs[0].Pinned == run.Pinned
		})
		if i < 0 {
			i, groups = len(groups), append(groups, &group{weight: 1 + float64(stuck.Unlisted[run.Version])/listed[run.Version]})
		}
		groups[i].runs = append(groups[i].runs, run)
		if run.Pinned {
			groups[i].routedTo = append(groups[i].routedTo, run.Version)
		}
	}
	return groups
}

// describeSample takes from each group in turn, so that a large group hides no small one. It returns false if a call
// failed.
func (c *check) describeSample(ctx context.Context, groups []*group) (finished bool) {
	left := sampleSize
	for range sampleSize {
		for _, g := range groups {
			if left == 0 || len(g.routedTo) == len(g.runs) {
				continue
			}
			left--
			found, err := c.subject.deployment.Inspect(ctx, g.runs[len(g.routedTo)].Proto())
			if err != nil {
				return c.answered(c.classify(err))
			}
			routedTo := ""
			if found.Open && found.RoutedTo.Deployment == c.subject.deployment.Name {
				routedTo = c.subject.deployment.VersionName(found.RoutedTo.Build)
			}
			g.routedTo = append(g.routedTo, routedTo)
		}
	}
	return true
}

// estimate returns how many workflows are stuck on a version, and those that are known to be.
func estimate(groups []*group, version string) (count int64, known []temporal.Run) {
	sum := 0.0
	for _, g := range groups {
		for i, routedTo := range g.routedTo {
			if routedTo == version {
				sum += g.weight * float64(len(g.runs)) / float64(len(g.routedTo))
				known = append(known, g.runs[i])
			}
		}
	}
	return int64(math.Round(sum)), known
}

// exampleMayBeStuck keeps a problem from being cleared only because a sample has missed its workflows.
func (c *check) exampleMayBeStuck(ctx context.Context, id state.HealthCheck) bool {
	example := temporal.Run{Execution: state.Execution{WorkflowID: c.subject.reported[id]}}
	if cause := c.findings[id].Cause; cause != nil {
		example.WorkflowID = cause.WorkflowID
	}
	if example.WorkflowID == "" || !c.admit() {
		return example.WorkflowID != ""
	}
	found, err := c.subject.deployment.Inspect(ctx, example.Proto())
	return !c.answered(c.classify(err)) ||
		found.Open && found.TaskAttempt > 1 && found.RoutedTo == c.subject.deployment.WorkerVersion(id.Build)
}

// commonestTaskError adds the errors that it uses to read. A problem is reported also if no error can be read.
func (c *check) commonestTaskError(
	ctx context.Context, runs []temporal.Run, read map[state.Execution]string,
) *analysis.Failure {
	var failures []analysis.Failure
	for _, run := range runs[:min(len(runs), errorsRead)] {
		text, known := c.taskErrors[run.Execution]
		if !known && !c.settings.OmitErrorMessages {
			last, err := c.subject.deployment.LastFailure(ctx, run.Proto())
			text, known = state.Truncate(last.Error), err == nil || temporal.Refused(c.classify(err))
		}
		if known {
			read[run.Execution] = text
		}
		failures = append(failures, analysis.Failure{WorkflowID: run.WorkflowID, WorkflowType: run.Type, Error: text})
	}
	if withError := slices.DeleteFunc(slices.Clone(failures), func(f analysis.Failure) bool {
		return f.Error == ""
	}); len(withError) > 0 {
		failures = withError
	}
	return analysis.Commonest(failures, c.settings.OmitErrorMessages)
}
