package report

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

const historyLength = 10

// history opens an entry when a version that is not current becomes the target, and closes it when
// that version is current or no longer the target.
func (r *reporter) history() []v1alpha1.RolloutRecord {
	s, history, target := r.Snapshot, slices.Clone(r.stored.History), r.status.TargetVersion
	if target == nil || s.ChildrenFault != nil {
		return history
	}
	open := func() bool { return len(history) > 0 && history[0].Outcome == v1alpha1.RolloutInProgress }
	if open() && history[0].BuildID != target.BuildID {
		history[0].Outcome, history[0].EndedAt = v1alpha1.RolloutSuperseded, timestamp(s.Now)
		if stalled := r.storedCondition(v1alpha1.ConditionStalled); stalled.Status == metav1.ConditionTrue {
			history[0].Outcome, history[0].Reason = v1alpha1.RolloutFailed, v1alpha1.Reason(stalled.Reason)
		}
	}
	// A rollback can begin and end within one pass.
	if !open() && (s.RollingOut() || r.Pursued.Build != "") {
		history = slices.Insert(history, 0, v1alpha1.RolloutRecord{
			BuildID: target.BuildID, StartedAt: *timestamp(s.Began), Outcome: v1alpha1.RolloutInProgress,
		})
	}
	if open() {
		history[0].Image = target.Image
		history[0].Rollback = history[0].Rollback || r.Pursued.Rollback
		if s.Routing.Value.Current == s.Target {
			history[0].Outcome, history[0].EndedAt = v1alpha1.RolloutCompleted, timestamp(s.Now)
		}
	}
	return history[:min(len(history), historyLength)]
}
