package observe

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// summary is the last summary of a version's open workflows, and the time of the last attempt to read one.
type summary struct {
	workflows *v1alpha1.OpenWorkflows
	triedAt   time.Time
}

// readOpenWorkflows summarizes what keeps each old version. No action depends on that. So it reads for one version at a
// time, only with spare tokens, and keeps the last summary after a failure.
func (r *reader) readOpenWorkflows(ctx context.Context) {
	const timeLimit = 3 * time.Second
	s, runs := r.updateNow(), r.runs()
	kept, mayRead := map[state.BuildID]summary{}, !r.deferred()
	for _, v := range s.Versions {
		if !v.KeptByWorkflows() || v.OnOldConnection {
			continue
		}
		last := r.Cache.summaries[v.Build]
		if mayRead && r.Policy.OpenWorkflowsDue(s, v, last.triedAt) && runs.HasSpareTokens() {
			limited, cancel := context.WithTimeout(ctx, timeLimit)
			stored := ptr.Deref(s.StoredVersion(v.Build).OpenWorkflows, v1alpha1.OpenWorkflows{})
			oldest := ptr.Deref(stored.OldestStartedAt, metav1.Time{}).Time
			found, err := runs.Summarize(limited, state.Selection{From: v.Build}, oldest)
			if cancel(); err == nil {
				last.workflows = &found.OpenWorkflows
			}
			last.triedAt, mayRead = s.Now, false
		}
		kept[v.Build], v.OpenWorkflows = last, last.workflows
	}
	r.Cache.summaries = kept
}

// readQueries asks whether a version without work has had a task lately. Temporal counts a query in a queue's rate of
// tasks, and never in its backlog.
func (r *reader) readQueries(ctx context.Context) {
	s := r.updateNow()
	for _, v := range s.Versions {
		if !s.WatchesForQueries(v) {
			continue
		}
		v.Queried = v.In(&r.Cache.previous).Queried
		if r.choose(r.Policy.Queries(s, v.Queried)) != Cached && r.admitOrDefer() {
			v.Queried = r.deployment().HadWorkflowTasks(ctx, v.Build)
		}
	}
}
