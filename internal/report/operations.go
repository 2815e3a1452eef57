package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// move returns status.move. It stays after the version with its record is gone.
func (r *reporter) move() *v1alpha1.MoveStatus {
	s, status := r.Snapshot, r.Plan.Move.DeepCopy()
	if stored := r.stored.Move; status == nil || stored != nil && status.StartedAt.Before(&stored.StartedAt) {
		status = stored.DeepCopy()
		if status != nil && status.EndedAt == nil && s.ChildrenErr == nil && s.Spec.Deletion == nil {
			status.Phase, status.EndedAt = v1alpha1.MoveStopped, timestamp(s.Now)
			status.Message = fmt.Sprintf("The move was stopped, because the record of %s is gone.", status.To)
		}
		return status
	}
	status.Message = conditions.Clean(status.Message, maxMessage)
	status.WorkflowID = conditions.Clean(status.WorkflowID, maxWorkflowID)
	return status
}

// endedMove returns a move that has ended, or has a new result, since the earlier status. It returns nil for a dry run.
func endedMove(before, after v1alpha1.WorkerDeploymentStatus) *v1alpha1.MoveStatus {
	was, is := before.Move, after.Move
	if is == nil || is.EndedAt == nil || is.DryRun || len(before.Conditions) == 0 ||
		was != nil && was.Request == is.Request && was.StartedAt.Equal(&is.StartedAt) && was.Phase == is.Phase {
		return nil
	}
	return is
}

// restartedAt returns the newest time at which one of the version's Deployments was restarted, or nil. The trial of one
// pod is no restart yet.
func restartedAt(v *state.Version) *metav1.Time {
	var newest time.Time
	for _, g := range v.Groups {
		if g.Deployment == nil {
			continue
		}
		annotations := g.Deployment.Spec.Template.Annotations
		forChange := annotations[workload.AnnotationRestart]
		if workload.InTrial(g.Deployment) {
			forChange = workload.TrialOf(g.Deployment).Restart
		}
		for _, text := range []string{annotations[workload.AnnotationRestartedAt], forChange} {
			at, _ := time.Parse(time.RFC3339, text) // A value that is no time gives the zero time.
			newest = state.Later(newest, at)
		}
	}
	return timestamp(newest)
}

// restarts has an event for each version whose first new pod has polled.
func (l *eventList) restarts(before, after v1alpha1.WorkerDeploymentStatus) {
	was, is := state.ListedVersions(before), state.ListedVersions(after)
	for _, build := range slices.Sorted(maps.Keys(is)) {
		restart := was[build].Restart
		if restart != nil && !is[build].RestartedAt.Equal(was[build].RestartedAt) && is[build].RestartedAt != nil {
			l.normal(v1alpha1.ReasonVersionRestarted, "The pods of version %s are restarted for the change of %s.",
				build, strings.Join(restart.Sources, " and "))
		}
	}
}

// operations returns what people have done since the earlier status, as lines for the history. A move gets one line, at
// its end.
func operations(before, after v1alpha1.WorkerDeploymentStatus) []v1alpha1.Answer {
	lines := slices.DeleteFunc(newAnswers(before, after), func(a v1alpha1.Answer) bool {
		return !a.Accepted || a.Verb == v1alpha1.VerbMove || a.Verb == v1alpha1.VerbCheck
	})
	if move := endedMove(before, after); move != nil {
		line := v1alpha1.Answer{Verb: v1alpha1.VerbMove, Value: move.Request, Accepted: true}
		answers := slices.Concat(after.Answers, before.Answers)
		if i := slices.IndexFunc(answers,
			func(a v1alpha1.Answer) bool { return a.Verb == line.Verb && a.Value == line.Value }); i >= 0 {
			line = answers[i] // It has the user's name.
		}
		line.Message, line.Time = move.Message, *move.EndedAt
		lines = append(lines, line)
	}
	was, is := state.ListedVersions(before), state.ListedVersions(after)
	for _, build := range slices.Sorted(maps.Keys(is)) {
		if at := is[build].RestartedAt; at != nil && was[build].Deployment != nil && !at.Equal(was[build].RestartedAt) {
			lines = append(lines, v1alpha1.Answer{
				Verb: restart, Value: string(build), Accepted: true, Time: *at,
				Message: fmt.Sprintf("The pods of %s were restarted.", build),
			})
		}
	}
	return lines
}

// restart is no request to the controller. "rollcall restart" changes the Deployments itself, as kubectl does.
const restart v1alpha1.Verb = "restart"
