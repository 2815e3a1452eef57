package view

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// Worker is a WorkerDeployment, and what could be read around it.
type Worker struct {
	*v1alpha1.WorkerDeployment
	Pods []corev1.Pod
	// NoController says how we know that no controller serves it, if none does.
	NoController string
	// Notes say what could not be read.
	Notes []string
}

// Condition has no status if it is absent.
func (w Worker) Condition(conditionType v1alpha1.ConditionType) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(w.Status.Conditions, string(conditionType)), metav1.Condition{})
}

// Is reports whether a condition is True.
func (w Worker) Is(conditionType v1alpha1.ConditionType) bool {
	return w.Condition(conditionType).Status == metav1.ConditionTrue
}

// Seen reports whether the status describes the spec, and the steering annotations, as they are now.
func (w Worker) Seen() bool {
	return w.Status.ObservedGeneration == w.Generation && !rollout.Unanswered(w.Annotations, w.Status.Answers)
}

// Target has no build ID if there is none.
func (w Worker) Target() v1alpha1.TargetVersion {
	return ptr.Deref(w.Status.TargetVersion, v1alpha1.TargetVersion{})
}

// Current is the current version's build ID, if there is one.
func (w Worker) Current() string {
	return ptr.Deref(w.Status.CurrentVersion, v1alpha1.Version{}).BuildID
}

// Verdict is an object's state in one word, and in a sentence.
type Verdict struct {
	Tone           Tone
	State, Message string
}

// Verdict never repeats a status that is out of date.
func (w Worker) Verdict() Verdict {
	ready := w.Condition(v1alpha1.ConditionReady)
	switch {
	case w.NoController != "":
		return Verdict{Bad, "NoController", w.NoController}
	case w.Status.ObservedGeneration != w.Generation:
		return Verdict{Moving, "Pending", fmt.Sprintf("The controller has yet to see generation %d.", w.Generation)}
	case ready.Status == metav1.ConditionTrue && w.Is(v1alpha1.ConditionDegraded):
		return Verdict{Warning, "Degraded", w.Condition(v1alpha1.ConditionDegraded).Message}
	case ready.Status == metav1.ConditionTrue:
		return Verdict{Good, "Ready", w.Condition(v1alpha1.ConditionRolloutComplete).Message}
	case w.Is(v1alpha1.ConditionStalled), ready.Reason == string(v1alpha1.ReasonNoActivePollers):
		return Verdict{Bad, ready.Reason, ready.Message}
	case w.Is(v1alpha1.ConditionProgressing) && w.Is(v1alpha1.ConditionConnectionHealthy):
		return Verdict{Moving, ready.Reason, ready.Message}
	}
	return Verdict{Warning, ready.Reason, ready.Message}
}

// Summary is the verdict, after the object's name.
func (s *Screen) Summary(w Worker) {
	verdict := w.Verdict()
	s.Mark(0, verdict.Tone, "%s/%s: %s", w.Namespace, w.Name, verdict.State)
	s.Mark(0, Plain, "%s", verdict.Message)
}

// Notes ends a view with what could not be read.
func (s *Screen) Notes(notes []string) {
	if len(notes) > 0 {
		s.Say("")
	}
	for _, note := range notes {
		s.Say("Note: %s", note)
	}
}

// Pinned says what to do about the workflows that stay on a version which was taken out of service.
func (s *Screen) Pinned(w Worker) {
	target := w.Target()
	if ptr.Deref(target.PinnedWorkflows, 0) == 0 {
		return
	}
	s.Heading(fmt.Sprintf("Pinned to %s: %s", target.BuildID, Count(*target.PinnedWorkflows, "open workflow")))
	if w.Current() == "" || w.Current() == target.BuildID {
		s.Mark(0, Plain, "They keep their workers.")
		return
	}
	// Neither a name nor one of our build IDs has a character that is special within double quotes.
	deployment := w.Namespace + "/" + w.Name
	query := `"ExecutionStatus='Running' AND TemporalWorkflowVersioningBehavior='Pinned' AND TemporalWorkerDeploymentVersion='` + deployment + ":" + target.BuildID + `'"`
	which := append(w.temporalNamespace(), "--query", query)
	onCurrent := []string{
		"--versioning-override-behavior pinned", "--versioning-override-deployment-name " + deployment, "--versioning-override-build-id " + rollout.ShellQuote(w.Current()),
	}
	s.Mark(0, Plain, "They keep their workers. To move them to %s, if they replay there:", w.Current())
	s.Command(slices.Concat([]string{"temporal workflow update-options"}, which, onCurrent)...)
	s.Mark(0, Plain, "Or to run them again from their start, on the current version:")
	s.Command(slices.Concat([]string{"temporal workflow reset"}, which, []string{"--type FirstWorkflowTask", "--reason withdrawn"})...)
}

func (w Worker) temporalNamespace() []string {
	return []string{"--namespace " + rollout.ShellQuote(w.Spec.WorkerOptions.TemporalNamespace)}
}
