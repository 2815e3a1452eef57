package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// healthProblems reports what the health checks have found. A check without a result keeps its stored problem, so a
// restart or an outage neither clears a problem nor repeats its event.
func healthProblems(s *state.Snapshot) (problems []v1alpha1.Problem) {
	if s.Spec.Health.DisableChecks {
		return nil
	}
	for _, stored := range s.StoredStatus.Problems {
		if slices.Contains(state.HealthReasons, stored.Reason) && mayHaveWork(s, state.BuildID(stored.BuildID)) {
			problems = append(problems, updateProblem(s, stored)...)
		}
	}
	for _, v := range s.Versions {
		for _, reason := range state.HealthReasons {
			check := state.HealthCheck{Reason: reason, Build: v.Build}
			if _, stored := s.StoredProblem(check); !stored && s.Health[check].Count > 0 && mayHaveWork(s, v.Build) {
				problems = append(problems, healthProblem(s, check, s.Health[check]))
			}
		}
	}
	return problems
}

// mayHaveWork is false only if the readings show that a version is no longer checked.
func mayHaveWork(s *state.Snapshot, build state.BuildID) bool {
	v := s.Version(build)
	return !s.Routing.Known() || v != nil && (s.HasWork(v) || s.Role(v) == state.RoleUnknown && !v.OnOldConnection)
}

// updateProblem returns one problem or none. It keeps the stored text while that is still about right, because counts
// and examples differ in every check.
func updateProblem(s *state.Snapshot, stored v1alpha1.Problem) []v1alpha1.Problem {
	check := state.HealthCheck{Reason: stored.Reason, Build: state.BuildID(stored.BuildID)}
	found, checked := s.Health[check]
	if checked && found.Count == 0 {
		return nil
	}
	found.Count = cmp.Or(found.Count, stored.Count)
	if check.Reason == v1alpha1.ReasonActivitiesFailing {
		found.Count = max(found.Count, stored.Count) // After a restart, the attempts are counted from zero again.
	}
	updated := healthProblem(s, check, found)
	saysMore := stored.WorkflowID == "" && updated.WorkflowID != "" || !quotesError(stored) && quotesError(updated)
	if state.ChangedALot(stored.Count, found.Count) || saysMore || s.Spec.Health.OmitErrorMessages && quotesError(stored) {
		return []v1alpha1.Problem{updated}
	}
	return []v1alpha1.Problem{stored}
}

func quotesError(p v1alpha1.Problem) bool {
	return strings.Contains(p.Message, "The most common error")
}

func healthProblem(s *state.Snapshot, check state.HealthCheck, found state.Finding) v1alpha1.Problem {
	problem := v1alpha1.Problem{Reason: check.Reason, BuildID: string(check.Build), Count: found.Count}
	switch {
	case check.Reason == v1alpha1.ReasonActivitiesFailing:
		problem.Message = fmt.Sprintf("Nearly all activities of version %s fail: at least %d attempts have failed.",
			check.Build, found.Count)
	case found.Count == 1:
		problem.Message = fmt.Sprintf("Version %s has 1 stuck workflow, whose workflow task keeps failing.", check.Build)
	default:
		problem.Message = fmt.Sprintf("Version %s has about %d stuck workflows, whose workflow tasks keep failing.",
			check.Build, found.Count)
	}
	if found.Cause != nil {
		problem.Message += found.DescribeCause(s.Spec.Health.OmitErrorMessages)
		problem.WorkflowID = found.Cause.WorkflowID
	}
	return problem
}
