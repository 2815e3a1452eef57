package temporal

import (
	"context"
	"slices"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

const pinnedPageSize = 200

// PinnedQuery asks which versions have open pinned workflows.
type PinnedQuery struct {
	// Each of Builds must get an answer.
	Builds []state.BuildID
	// The Draining versions keep their workers anyway. They get an answer only if that needs no further call.
	Draining []state.BuildID
	// GateID is needed to tell a gate, also that of a step, from other workflows.
	GateID func(build state.BuildID, queue string) string
}

// Pinned answers for all versions with one visibility query. It makes another query only if some versions' workflows
// fill the page, and so may hide those of the other versions.
func (d Deployment) Pinned(ctx context.Context, query PinnedQuery) map[state.BuildID]state.Reading[state.Pinned] {
	readings := map[state.BuildID]state.Reading[state.Pinned]{}
	for asked := slices.Concat(query.Builds, query.Draining); len(asked) > 0; {
		reply, err := d.ListWorkflows(ctx, d.pinnedQuery(asked), pinnedPageSize)
		if err != nil {
			for _, build := range asked {
				readings[build] = state.Failed[state.Pinned](d.Client.Classify(err))
			}
			break
		}
		// Elasticsearch gives a token after a short page too.
		complete := len(reply.GetNextPageToken()) == 0 || len(reply.GetExecutions()) < pinnedPageSize
		var unanswered []state.BuildID
		for _, build := range asked {
			pinned := d.pinnedTo(build, reply.GetExecutions(), query)
			if !complete {
				pinned.Example = "" // The oldest may be on a later page.
			}
			if !pinned.Any && !state.Searchable(string(build)) {
				continue // The query cannot match this build ID. Rollcall's own build IDs are all searchable.
			}
			if complete || pinned.Any {
				readings[build] = state.Found(pinned, time.Now())
			} else if slices.Contains(query.Builds, build) {
				unanswered = append(unanswered, build)
			}
		}
		if len(unanswered) == len(asked) {
			break // The page has only gates. The versions stay unknown until some gates have ended.
		}
		asked = unanswered
	}
	return readings
}

func (d Deployment) pinnedQuery(builds []state.BuildID) string {
	versions := make([]string, len(builds))
	for i, build := range builds {
		versions[i] = d.VersionName(build)
	}
	return openAndPinnedTo(versions...)
}

// CountPinned counts the open workflows that are pinned to a version.
func (d Deployment) CountPinned(ctx context.Context, build state.BuildID) state.Reading[int64] {
	count, err := d.CountWorkflows(ctx, openAndPinnedTo(d.VersionName(build)))
	if err != nil {
		return state.Failed[int64](d.Client.Classify(err))
	}
	return state.Found(count.GetCount(), time.Now())
}

func (d Deployment) pinnedTo(
	build state.BuildID, open []*workflowpb.WorkflowExecutionInfo, query PinnedQuery,
) (pinned state.Pinned) {
	var oldest time.Time
	for _, workflow := range open {
		if versionOf(workflow) != d.VersionName(build) {
			continue
		}
		id, started := workflow.GetExecution().GetWorkflowId(), TimeOf(workflow.GetStartTime())
		if workload.WithoutStep(id) == query.GateID(build, workflow.GetTaskQueue()) {
			pinned.Gates = append(pinned.Gates, state.Execution{WorkflowID: id, RunID: workflow.GetExecution().GetRunId()})
		} else if !pinned.Any || started.Before(oldest) {
			pinned.Any, pinned.Example, oldest = true, id, started
		}
	}
	return pinned
}
