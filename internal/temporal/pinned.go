package temporal

import (
	"context"
	"slices"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/rollcall/rollcall/internal/rollout"
)

const pinnedPageSize = 200

// PinnedQuery asks which versions have open pinned workflows.
type PinnedQuery struct {
	// Builds must each get an answer.
	Builds []rollout.BuildID
	// Draining keep their workers anyway, and get an answer only if it costs no further call.
	Draining []rollout.BuildID
	// GateID tells a gate from other workflows.
	GateID func(build rollout.BuildID, queue string) string
}

// Pinned answers for all versions with one visibility query. It takes another only if one version's
// workflows fill the page, so that they might hide those of the rest.
func (d Deployment) Pinned(ctx context.Context, query PinnedQuery) map[rollout.BuildID]rollout.Reading[rollout.Pinned] {
	readings := map[rollout.BuildID]rollout.Reading[rollout.Pinned]{}
	for asked := slices.Concat(query.Builds, query.Draining); len(asked) > 0; {
		reply, err := d.ListWorkflows(ctx, d.pinnedQuery(asked), pinnedPageSize)
		if err != nil {
			for _, build := range asked {
				readings[build] = rollout.Failed[rollout.Pinned](d.Client.classify(err))
			}
			break
		}
		// Elasticsearch gives a token after a short page too.
		complete := len(reply.GetNextPageToken()) == 0 || len(reply.GetExecutions()) < pinnedPageSize
		var unanswered []rollout.BuildID
		for _, build := range asked {
			pinned := d.pinnedTo(build, reply.GetExecutions(), query)
			if !complete {
				pinned.Example = "" // The oldest may be on a later page.
			}
			if !pinned.Any && !rollout.Searchable(string(build)) {
				continue // Finding nothing means nothing. None of our own build IDs is such a one.
			}
			if complete || pinned.Any {
				readings[build] = rollout.Found(pinned, time.Now())
			} else if slices.Contains(query.Builds, build) {
				unanswered = append(unanswered, build)
			}
		}
		if len(unanswered) == len(asked) {
			break // A page of nothing but gates. They are unknown until some have ended.
		}
		asked = unanswered
	}
	return readings
}

func (d Deployment) pinnedQuery(builds []rollout.BuildID) string {
	versions := make([]string, len(builds))
	for i, build := range builds {
		versions[i] = d.VersionName(build)
	}
	return openAndPinnedTo(versions...)
}

// CountPinned counts the open workflows that are pinned to a version.
func (d Deployment) CountPinned(ctx context.Context, build rollout.BuildID) rollout.Reading[int64] {
	count, err := d.CountWorkflows(ctx, openAndPinnedTo(d.VersionName(build)))
	if err != nil {
		return rollout.Failed[int64](d.Client.classify(err))
	}
	return rollout.Found(count.GetCount(), time.Now())
}

func (d Deployment) pinnedTo(build rollout.BuildID, open []*workflowpb.WorkflowExecutionInfo, query PinnedQuery) (pinned rollout.Pinned) {
	var oldest time.Time
	for _, workflow := range open {
		if versionOf(workflow) != d.VersionName(build) {
			continue
		}
		id, started := workflow.GetExecution().GetWorkflowId(), TimeOf(workflow.GetStartTime())
		if id == query.GateID(build, workflow.GetTaskQueue()) {
			pinned.Gates = append(pinned.Gates, rollout.Execution{WorkflowID: id, RunID: workflow.GetExecution().GetRunId()})
		} else if !pinned.Any || started.Before(oldest) {
			pinned.Any, pinned.Example, oldest = true, id, started
		}
	}
	return pinned
}
