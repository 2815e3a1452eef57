package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// RequiredApproval is a step that only some groups may approve. It is part of a stored Record, so that no later spec
// can remove the step from a running rollout.
type RequiredApproval struct {
	Share    Percent  `json:"share"`
	Groups   []string `json:"groups"`
	Approved bool     `json:"approved,omitempty"`
}

// RequiredApprovals returns those of the target's record, and those that the spec adds ahead of the ramp, in order. It
// is empty unless the target is rolling out. A rollback and a first version have no steps, so they add none.
func (s *Snapshot) RequiredApprovals() []RequiredApproval {
	if !s.RollingOut() {
		return nil
	}
	required := slices.Clone(s.TargetVersion().Record.Approvals)
	for _, step := range s.Spec.Steps {
		recorded := slices.ContainsFunc(required, func(a RequiredApproval) bool { return a.Share == step.Share })
		if step.Approval != nil && len(step.Approval.Groups) > 0 && !recorded && step.Share >= s.TargetShare() &&
			s.DescribesTarget() && !s.RollingBack() && s.hasTrafficToShare() {
			required = append(required, RequiredApproval{Share: step.Share, Groups: step.Approval.Groups})
		}
	}
	slices.SortFunc(required, func(a, b RequiredApproval) int { return cmp.Compare(a.Share, b.Share) })
	return required
}

// NextRequiredApproval returns the first that has not been given, or nil. The target gets no more than its share.
func (s *Snapshot) NextRequiredApproval() *RequiredApproval {
	required := s.RequiredApprovals()
	if i := slices.IndexFunc(required, func(a RequiredApproval) bool { return !a.Approved }); i >= 0 {
		return &required[i]
	}
	return nil
}

// DueApproval returns the NextRequiredApproval if the ramp has reached its step, or else nil.
func (s *Snapshot) DueApproval() *RequiredApproval {
	if next := s.NextRequiredApproval(); next != nil && s.TargetShare() >= next.Share {
		return next
	}
	return nil
}

// LacksApproval reports whether the version's last rollout ended before a step that only some groups may approve.
func (v *Version) LacksApproval() bool { return len(v.Record.Approvals) > 0 }

// StepNeedsApproval reports whether the spec's step with the target's share waits for a person.
func (s *Snapshot) StepNeedsApproval() bool {
	i, _ := s.CurrentStep()
	return i >= 0 && s.Spec.Steps[i].Approval != nil
}

// DescribeApprovers says for a message who may approve a step with these groups.
func DescribeApprovers(groups []string) string {
	const maxListed = 5
	if len(groups) == 0 {
		return "a person"
	}
	var names []string
	for _, group := range groups[:min(len(groups), maxListed)] {
		names = append(names, fmt.Sprintf("%.100q", group))
	}
	if len(groups) > maxListed {
		names = append(names, "another group of the step")
	}
	return "a member of " + strings.Join(names, " or ")
}

// DescribeRequester returns a sentence to append to an answer's message, or nothing.
func DescribeRequester(answer v1alpha1.Answer) string {
	switch {
	case answer.By == "":
		return ""
	case answer.Verified:
		return fmt.Sprintf(" Requested by %q.", answer.By)
	}
	return fmt.Sprintf(" Requested by %q (unverified).", answer.By)
}
