package steering

import (
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

func check(s *state.Snapshot, r Request) (Decision, error) {
	switch v := s.Version(r.Build); {
	case s.Spec.Analysis == nil || len(s.Spec.Analysis.Checks) == 0:
		return refuse("the spec has no rollout.analysis.checks")
	case v == nil || !v.HasDeployment():
		return refuse("there is no version %q with a Deployment", r.Build)
	}
	return accept(targetRecord(s), "The checks are tried against %s.", r.Build)
}

// AcceptedCheck returns the request of "rollcall check" if it was accepted, and the status does not have its results.
func AcceptedCheck(s *state.Snapshot) (Request, bool) {
	for _, request := range ParseRequests(s.Spec.Annotations) {
		if request.Verb == v1alpha1.VerbCheck {
			answer, done := request.AnsweredIn(Answers(s)), s.StoredStatus.CheckRun
			return request, answer != nil && answer.Accepted && (done == nil || done.Request != answer.Value)
		}
	}
	return Request{}, false
}

// Written is the value of the annotation, as an answer has it.
func (r Request) Written() string { return r.written }
