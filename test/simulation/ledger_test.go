package simulation

import (
	"bytes"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/model"
)

// ledger is what the checks know. They go by the models, and not by what the controller believes.
type ledger struct {
	pinned   []*model.Workflow
	requests []rollout.Request
	// accepted has the time at which each request was carried out, by its verb and value.
	accepted map[string]time.Time
	steered  map[string]steered
	// wasCurrent has the versions that a rollback may go to without gate or steps.
	wasCurrent map[string]bool
	// lost has the versions that have lost a Deployment of which the controller had no copy that it trusts.
	lost map[string]bool
	// created has each version's groups that ever got a Deployment. One may be superseded before all have.
	created map[string]sets.Set[workload.GroupName]
	// shortcuts counts the steps of each version that ended early, and the Manual rollouts that went live.
	shortcuts map[string]int
	writes    int
	invalid   bool

	// Of the pass under way: whether it met any fault, and whether its cache was behind.
	troubled, stale bool
	// readAt has the addresses at which its last read of the routing succeeded.
	readAt    map[string]bool
	passBegan time.Time
}

func (l *ledger) readRouting() bool { return len(l.readAt) > 0 }

// steered is what has been stored about a build, and must not be forgotten.
type steered struct {
	withdrawn, paused bool
	// served is set if the build has been current since then, which may end either.
	served bool
}

func newLedger() ledger {
	return ledger{
		accepted: map[string]time.Time{}, steered: map[string]steered{}, wasCurrent: map[string]bool{}, lost: map[string]bool{},
		shortcuts: map[string]int{}, readAt: map[string]bool{}, created: map[string]sets.Set[workload.GroupName]{},
	}
}

func (w *world) becameCurrent(build string) {
	state := w.steered[build]
	state.served = true
	w.steered[build], w.wasCurrent[build] = state, true
}

func (w *world) asked(verb v1alpha1.Verb, build string) (count int) {
	for _, request := range w.requests {
		if request.Verb == verb && string(request.Build) == build {
			if count++; request.Full {
				count += 10
			}
		}
	}
	return count
}

// checkRevision follows each record. A request acts once, and only a reason ends a withdrawal or a pause.
func (w *world) checkRevision(revision *appsv1.ControllerRevision, deleted bool) {
	build := string(workload.BuildOf(revision))
	if deleted {
		// A version is forgotten with its last revision, unless a Deployment carries its record.
		isOf := func(child *appsv1.Deployment) bool { return string(workload.BuildOf(child)) == build }
		if len(w.revisionsOf(build)) == 1 && !slices.ContainsFunc(all[*appsv1.Deployment](w.live), isOf) {
			delete(w.steered, build)
		}
		return
	}
	record, newVerbs := rollout.RecordOf(revision), map[v1alpha1.Verb]bool{}
	for _, answer := range record.Answers {
		request := string(answer.Verb) + " " + answer.Value
		if first, seen := w.accepted[request]; answer.Accepted {
			w.require(!seen || first.Equal(answer.Time.Time), 7, "the request %s acts a second time", request)
			w.accepted[request], newVerbs[answer.Verb] = answer.Time.Time, !seen
		}
	}
	was := w.steered[build]
	is := steered{withdrawn: record.Verdict != nil || record.Steering.Aborted, paused: record.Steering.Paused, served: was.served}
	if is.withdrawn && !was.withdrawn || is.paused && !was.paused {
		is.served = w.routing().Current == build
	}
	w.require(!was.withdrawn || is.withdrawn || was.served || newVerbs[v1alpha1.VerbRetry], 7, "the withdrawal of %s is forgotten", build)
	w.require(!was.paused || is.paused || was.served || len(newVerbs) > 0 || build != w.specified || w.stale || w.invalid, 7, "the pause of %s is forgotten", build)
	w.steered[build] = is
}

func (w *world) revisionsOf(build string) []*appsv1.ControllerRevision {
	return slices.DeleteFunc(all[*appsv1.ControllerRevision](w.live), func(r *appsv1.ControllerRevision) bool { return string(workload.BuildOf(r)) != build })
}

// noteDeletion is told before anybody deletes a Deployment. It can come back only if a status has named a
// revision that holds it.
func (w *world) noteDeletion(deployment *appsv1.Deployment) {
	build := workload.BuildOf(deployment)
	restorable := w.object() != nil && slices.ContainsFunc(w.revisionsOf(string(build)), func(r *appsv1.ControllerRevision) bool {
		return rollout.RevisionHash(r.Data.Raw) == report.Listed(w.object().Status)[build].RevisionHash && bytes.Contains(r.Data.Raw, []byte(`"`+deployment.Name+`"`))
	})
	w.lost[string(build)] = w.lost[string(build)] || !restorable
	if len(w.revisionsOf(string(build))) == 0 {
		delete(w.steered, string(build)) // After a restore, only the Deployment had the record.
	}
}
