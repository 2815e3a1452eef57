// Package report computes a WorkerDeployment's status from a reconcile, and its events from the difference between two
// statuses. It is pure.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// Conditions declares the conditions of a WorkerDeployment.
var Conditions = conditions.Set{
	Parts: []string{
		string(v1alpha1.ConditionConnectionHealthy),
		string(v1alpha1.ConditionDependenciesReady),
		string(v1alpha1.ConditionRolloutComplete),
		string(v1alpha1.ConditionAvailable),
	},
	Others:      []string{string(v1alpha1.ConditionProgressing), string(v1alpha1.ConditionDegraded)},
	ReadyReason: string(v1alpha1.ReasonRolloutComplete),
}

// Input is what one reconcile saw and did.
type Input struct {
	// Snapshot is the state after our writes, and Plan is the decision about that state.
	Snapshot *state.Snapshot
	Plan     plan.Plan
	// IntendedRoute is the route that was decided before our writes. It is zero if the target was current then.
	IntendedRoute state.Route
	// Failures are the writes that failed. FailingSince is when writes began to fail.
	Failures     []plan.Outcome
	FailingSince time.Time
	// WaitingSince is when the plan began to have a hold of the type Unknown.
	WaitingSince time.Time
}

// Status returns the status to store. It equals the stored one if nothing has changed.
//
// What could not be read is shown as it was last seen, and a condition says that it could not be.
func Status(stored v1alpha1.WorkerDeploymentStatus, in Input) v1alpha1.WorkerDeploymentStatus {
	r := &reporter{Input: in, stored: stored, status: *stored.DeepCopy()}
	r.status.ObservedGeneration = in.Snapshot.Spec.Generation
	r.versions()
	r.status.Problems, r.status.Warnings = r.problems(), cleanWarnings(in.Snapshot.Warnings())
	observed, stage := r.conditions()
	r.status.Conditions = Conditions.Derive(stored.Conditions, observed, r.status.ObservedGeneration, in.Snapshot.Now)
	r.status.Holds, r.status.Answers = r.holds(stage), r.answers(stage)
	r.status.Move, r.status.CheckRun = r.move(), cmp.Or(in.Snapshot.CheckRun, r.status.CheckRun)
	r.status.History = r.history()
	if onlyDrifted(stored, r.status) {
		return stored
	}
	return r.status
}

type reporter struct {
	Input
	stored, status v1alpha1.WorkerDeploymentStatus
}

// storedCondition returns the zero value for a condition that is absent.
func (r *reporter) storedCondition(conditionType v1alpha1.ConditionType) metav1.Condition {
	return find(r.stored, conditionType)
}

func find(status v1alpha1.WorkerDeploymentStatus, conditionType v1alpha1.ConditionType) metav1.Condition {
	if c := meta.FindStatusCondition(status.Conditions, string(conditionType)); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// inGracePeriod reports whether the failed reads of this reconcile are temporary, and too recent to report.
func (r *reporter) inGracePeriod() bool {
	s, healthy := r.Snapshot, r.storedCondition(v1alpha1.ConditionConnectionHealthy).Status
	return (healthy == metav1.ConditionTrue || healthy == metav1.ConditionUnknown) &&
		s.Now.Sub(s.FailingSince) < state.FailureGracePeriod &&
		!slices.ContainsFunc(s.ReadErrors(), func(f *state.Error) bool { return !f.Temporary() })
}

// failures returns the failed writes to report: those that are permanent, have lasted for the grace period, or are in
// the status already.
func (r *reporter) failures() []v1alpha1.Problem {
	var problems []v1alpha1.Problem
	for _, o := range r.Failures {
		if _, retiring := o.Action.(plan.DeleteVersion); retiring || plan.ChangesWorkflow(o.Action) ||
			plan.IsTemplateError(r.Snapshot, o) {
			continue // The plan already reports these.
		}
		problem := v1alpha1.Problem{
			Reason: o.Action.FailureReason(), BuildID: string(o.Action.Version()),
			Message: "Cannot " + o.Action.String() + ": " + o.Err.Message + ".",
		}
		if !o.Err.Temporary() || r.Snapshot.Now.Sub(r.FailingSince) >= state.FailureGracePeriod ||
			hasProblem(r.stored, problem) {
			problems = append(problems, problem)
		}
	}
	return problems
}

const (
	maxProblems = 20
	maxMessage  = 1024
)

func (r *reporter) problems() []v1alpha1.Problem {
	s := r.Snapshot
	problems := slices.Concat(r.failures(), r.Plan.Problems)
	errs := s.ReadErrors()
	if len(errs) > 0 && s.Routing.Known() && !r.inGracePeriod() {
		problems = append(problems, r.failedRead(errs[0])...)
	}
	if len(errs) > 0 && (!s.Routing.Known() || r.inGracePeriod()) {
		// Keep the known problems, because we could not check whether they are solved.
		problems = append(problems, r.stored.Problems...)
	}
	for i := range problems {
		problems[i].Message = conditions.Clean(problems[i].Message, maxMessage)
	}
	slices.SortStableFunc(problems, compareProblems)
	problems = slices.CompactFunc(problems, func(a, b v1alpha1.Problem) bool { return compareProblems(a, b) == 0 })
	return problems[:min(len(problems), maxProblems)]
}

// failedRead reports a read that keeps failing while the routing is known. Its message is only the error. So if a hold
// quotes the same error, a view can tell that it has shown it already.
func (r *reporter) failedRead(err *state.Error) []v1alpha1.Problem {
	problem := v1alpha1.Problem{Reason: v1alpha1.ReasonTemporalStateFetchFailed, Message: err.Message + "."}
	if err.Kubernetes {
		quotes := func(hold v1alpha1.Hold) bool { return strings.Contains(hold.Message, problem.Message) }
		if slices.ContainsFunc(r.Plan.Holds, quotes) {
			return nil // RolloutComplete reports it already, with the same reason.
		}
		problem.Reason = v1alpha1.ReasonPlanGenerationFailed
	}
	return []v1alpha1.Problem{problem}
}

func compareProblems(a, b v1alpha1.Problem) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.BuildID, b.BuildID))
}

func hasProblem(status v1alpha1.WorkerDeploymentStatus, problem v1alpha1.Problem) bool {
	return slices.ContainsFunc(status.Problems, func(p v1alpha1.Problem) bool { return compareProblems(p, problem) == 0 })
}

// timestamp truncates to seconds, as the API server does. So a status is still equal to itself after it is stored.
func timestamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}
