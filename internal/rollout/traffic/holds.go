package traffic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// HoldRule says what a type of hold means for the status and for the timing of a rollout.
type HoldRule struct {
	Type v1alpha1.HoldType
	// Reason is the reason of RolloutComplete while this is the first hold.
	Reason v1alpha1.Reason
	// Progressing is the reason of Progressing=True. It is empty if that condition should be False.
	Progressing v1alpha1.Reason
	// Stalls is set for a failure that only a person can end. The object is Stalled at once.
	Stalls bool
	// StopsDeadline is set for a wait that is intended. While Temporal cannot be read, no check runs, so deadlineRuns has
	// its own list of such waits.
	StopsDeadline bool
	// Warns is set if Reason also causes a Warning event. A hold that stalls always causes one.
	Warns bool
	// PollsOften is set if a person may end the hold in a place that we do not watch, such as Temporal.
	PollsOften bool
	// Verb is the steering request that ends the hold, if there is one.
	Verb v1alpha1.Verb
	// details, if set, returns a sentence for the message of a condition. It has a command or an ID, which
	// "rollcall why" shows in its own way.
	details func(*state.Snapshot, v1alpha1.Hold) string
}

// HoldRules has one rule for each type of hold. The most important type is first.
var HoldRules = []HoldRule{
	{Type: v1alpha1.HoldInvalidSpec, Reason: v1alpha1.ReasonInvalidSpec, Stalls: true},
	{
		Type: v1alpha1.HoldManagedElsewhere, Reason: v1alpha1.ReasonManagedElsewhere, Stalls: true,
		PollsOften: true, details: handBackCommand,
	},
	// These two are about a new release. The stalls below are about the last one, and must not fail a pipeline for it.
	{
		Type: v1alpha1.HoldConfigurationChanging, Reason: v1alpha1.ReasonWaitingForConfiguration,
		Progressing: v1alpha1.ReasonWaitingForConfiguration,
	},
	{
		Type: v1alpha1.HoldConfigurationMissing, Reason: v1alpha1.ReasonConfigurationMissing,
		Progressing: v1alpha1.ReasonWaitingForConfiguration, Warns: true,
	},
	{Type: v1alpha1.HoldVersionLimit, Reason: v1alpha1.ReasonVersionLimitReached, Stalls: true},
	{Type: v1alpha1.HoldAborted, Reason: v1alpha1.ReasonAborted, Stalls: true, Verb: v1alpha1.VerbRetry},
	{Type: v1alpha1.HoldAnalysisFailed, Reason: v1alpha1.ReasonAnalysisFailed, Stalls: true, Verb: v1alpha1.VerbRetry},
	{Type: v1alpha1.HoldRecordUnreadable, Reason: v1alpha1.ReasonRecordUnreadable, Stalls: true, Verb: v1alpha1.VerbRetry},
	{
		Type: v1alpha1.HoldGateFailed, Reason: v1alpha1.ReasonGateWorkflowFailed, Stalls: true,
		Verb: v1alpha1.VerbRetry, details: gateWorkflowID,
	},
	{Type: v1alpha1.HoldDeleting, Reason: v1alpha1.ReasonDeleting, details: forceDeletionCommand},

	// For these two, the status prefers the reason of ConnectionHealthy=False.
	{Type: v1alpha1.HoldConnection, Reason: v1alpha1.ReasonPlanGenerationFailed, Warns: true},
	{Type: v1alpha1.HoldUnknown, Reason: v1alpha1.ReasonPlanGenerationFailed, Warns: true},

	{Type: v1alpha1.HoldPaused, Reason: v1alpha1.ReasonPaused, StopsDeadline: true, Verb: v1alpha1.VerbResume},
	// A dependency comes before pods, because pods often fail while it is missing.
	{
		Type: v1alpha1.HoldDependency, Reason: v1alpha1.ReasonWaitingForDependencies,
		Progressing: v1alpha1.ReasonWaitingForDependencies,
	},
	{Type: v1alpha1.HoldPods, Reason: v1alpha1.ReasonWaitingForPollers, Progressing: v1alpha1.ReasonWaitingForPollers},
	{Type: v1alpha1.HoldPollers, Reason: v1alpha1.ReasonWaitingForPollers, Progressing: v1alpha1.ReasonWaitingForPollers},
	{
		Type: v1alpha1.HoldTaskQueueConflict, Reason: v1alpha1.ReasonTaskQueueConflict,
		Progressing: v1alpha1.ReasonTaskQueueConflict, Warns: true, PollsOften: true, Verb: v1alpha1.VerbPromote,
	},
	{
		Type: v1alpha1.HoldTaskQueueMismatch, Reason: v1alpha1.ReasonTaskQueueMismatch,
		Progressing: v1alpha1.ReasonTaskQueueMismatch, Warns: true, PollsOften: true, Verb: v1alpha1.VerbPromote,
	},
	{
		Type: v1alpha1.HoldGateInput, Reason: v1alpha1.ReasonPlanGenerationFailed,
		Progressing: v1alpha1.ReasonWaitingForDependencies, Warns: true, PollsOften: true,
	},
	{
		Type: v1alpha1.HoldGate, Reason: v1alpha1.ReasonWaitingForPromotion,
		Progressing: v1alpha1.ReasonWaitingForPromotion, details: gateWorkflowID,
	},
	{Type: v1alpha1.HoldCapacity, Reason: v1alpha1.ReasonWaitingForPollers, Progressing: v1alpha1.ReasonWaitingForPollers},
	{
		Type: v1alpha1.HoldManual, Reason: v1alpha1.ReasonWaitingForPromotion,
		Progressing: v1alpha1.ReasonWaitingForPromotion, StopsDeadline: true, PollsOften: true, Verb: v1alpha1.VerbPromote,
	},
	// A person should know of a check that holds before approving.
	{Type: v1alpha1.HoldCheck, Reason: v1alpha1.ReasonWaitingForCheck, Progressing: v1alpha1.ReasonWaitingForCheck},
	{
		Type: v1alpha1.HoldApproval, Reason: v1alpha1.ReasonWaitingForApproval,
		Progressing: v1alpha1.ReasonWaitingForApproval, StopsDeadline: true, Verb: v1alpha1.VerbPromote,
	},
	{Type: v1alpha1.HoldAnalysis, Reason: v1alpha1.ReasonRamping, Progressing: v1alpha1.ReasonRamping},
	{Type: v1alpha1.HoldStep, Reason: v1alpha1.ReasonRamping, Progressing: v1alpha1.ReasonRamping, StopsDeadline: true},
	{
		Type: v1alpha1.HoldVerifying, Reason: v1alpha1.ReasonVerifying,
		Progressing: v1alpha1.ReasonVerifying, StopsDeadline: true,
	},
}

// RuleOf returns the rule for a hold that a decision has made.
func RuleOf(hold v1alpha1.Hold) HoldRule { return HoldRules[rank(hold)] }

func rank(hold v1alpha1.Hold) int {
	return slices.IndexFunc(HoldRules, func(rule HoldRule) bool { return rule.Type == hold.Type })
}

// Warns reports whether a reason of RolloutComplete causes a Warning event.
func Warns(reason v1alpha1.Reason) bool {
	return slices.ContainsFunc(HoldRules, func(rule HoldRule) bool { return rule.Warns && rule.Reason == reason })
}

// SortHolds returns the holds in the order of HoldRules, each with the Verb of its rule.
func SortHolds(holds []v1alpha1.Hold) []v1alpha1.Hold {
	sorted := slices.SortedStableFunc(slices.Values(holds), func(a, b v1alpha1.Hold) int { return rank(a) - rank(b) })
	for i := range sorted {
		sorted[i].Verb = RuleOf(sorted[i]).Verb
	}
	return sorted
}

// DescribeHolds returns the message of a condition: first what was seen, then what a person can do. A command comes
// last, so that it is easy to copy.
func DescribeHolds(s *state.Snapshot, holds []v1alpha1.Hold, note string) string {
	var seen, advice, details, commands []string
	for _, hold := range holds {
		seen, advice = append(seen, hold.Message), append(advice, hold.Advice)
		if rule := RuleOf(hold); rule.details != nil {
			details = append(details, rule.details(s, hold))
		}
		if hold.Verb != "" {
			commands = append(commands, fmt.Sprintf("To %s, run: %s", hold.Verb, s.RollcallCommand(hold.Verb)))
		}
	}
	var sentences []string
	for _, sentence := range slices.Concat(seen, []string{note}, advice, details, commands) {
		if sentence != "" && !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	return strings.Join(sentences, " ")
}

func handBackCommand(s *state.Snapshot, _ v1alpha1.Hold) string {
	return "Hand it back with: " + s.TemporalCommand("manager-identity unset")
}

// forceDeletionCommand is empty for a deletion that waits for nothing, which has no advice.
func forceDeletionCommand(s *state.Snapshot, hold v1alpha1.Hold) string {
	if hold.Advice == "" {
		return ""
	}
	return fmt.Sprintf("To stop waiting: kubectl patch workerdeployment %s --namespace %s --type merge --patch %s",
		s.Spec.Worker.Name, s.Spec.Worker.Namespace, state.ForceDeletionPatch)
}

func gateWorkflowID(_ *state.Snapshot, hold v1alpha1.Hold) string {
	if hold.WorkflowID == "" {
		return ""
	}
	return fmt.Sprintf("The gate's workflow ID is %.300q.", hold.WorkflowID)
}
