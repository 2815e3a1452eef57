// Package explain builds what a person should see about a WorkerDeployment. It is pure.
//
// It decides only by typed fields of the status: conditions' types and reasons, holds, problems and versions. It shows
// messages, but never parses one.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/steering"
)

// Tone says how good or bad something is.
type Tone int

// The tones. The worst is last.
const (
	Plain Tone = iota
	Good
	Idle
	Moving
	Warning
	Bad
)

// Worker is a WorkerDeployment, and the objects around it that could be read.
type Worker struct {
	*v1alpha1.WorkerDeployment
	Pods []corev1.Pod
	// NoController, if set, says how we know that no controller serves the object.
	NoController string
	// Notes say what could not be read.
	Notes []string
}

// Condition returns the zero value for a condition that is absent.
func (w Worker) Condition(conditionType v1alpha1.ConditionType) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(w.Status.Conditions, string(conditionType)), metav1.Condition{})
}

// Is reports whether a condition is True.
func (w Worker) Is(conditionType v1alpha1.ConditionType) bool {
	return w.Condition(conditionType).Status == metav1.ConditionTrue
}

func (w Worker) reason(conditionType v1alpha1.ConditionType) v1alpha1.Reason {
	return v1alpha1.Reason(w.Condition(conditionType).Reason)
}

// Seen reports whether the status describes the present spec, and answers all steering requests.
func (w Worker) Seen() bool {
	return w.Status.ObservedGeneration == w.Generation && !steering.Unanswered(w.Annotations, w.Status.Answers)
}

// WaitsForQuiet reports whether a new release is about to get its version. Target is then still the last one.
func (w Worker) WaitsForQuiet() bool { return len(w.Holds(v1alpha1.HoldConfigurationChanging)) > 0 }

// Target has no build ID if there is no target.
func (w Worker) Target() v1alpha1.TargetVersion {
	return ptr.Deref(w.Status.TargetVersion, v1alpha1.TargetVersion{})
}

// Current is the build ID of the current version. It is empty if there is none.
func (w Worker) Current() string {
	return ptr.Deref(w.Status.CurrentVersion, v1alpha1.Version{}).BuildID
}

// Holds returns the holds of one type.
func (w Worker) Holds(holdType v1alpha1.HoldType) []v1alpha1.Hold {
	return slices.DeleteFunc(slices.Clone(w.Status.Holds), func(hold v1alpha1.Hold) bool { return hold.Type != holdType })
}

// Health is an object's state, as one word and as a message.
type Health struct {
	Tone           Tone
	State, Message string
}

// Health never shows a status that is out of date.
func (w Worker) Health() Health {
	ready := w.Condition(v1alpha1.ConditionReady)
	switch {
	case w.NoController != "":
		return Health{Bad, "NoController", w.NoController}
	case w.Status.ObservedGeneration != w.Generation:
		return Health{Moving, "Pending", fmt.Sprintf("The controller has not seen generation %d yet.", w.Generation)}
	case ready.Status == metav1.ConditionTrue && w.Is(v1alpha1.ConditionDegraded):
		return Health{Warning, "Degraded", w.Condition(v1alpha1.ConditionDegraded).Message}
	case ready.Status == metav1.ConditionTrue:
		return Health{Good, "Ready", w.Condition(v1alpha1.ConditionRolloutComplete).Message}
	case w.Is(v1alpha1.ConditionStalled), w.reason(v1alpha1.ConditionReady) == v1alpha1.ReasonNoActivePollers:
		return Health{Bad, ready.Reason, ready.Message}
	case w.Is(v1alpha1.ConditionProgressing) && w.Is(v1alpha1.ConditionConnectionHealthy):
		return Health{Moving, ready.Reason, ready.Message}
	}
	return Health{Warning, ready.Reason, ready.Message}
}

// Findings returns the holds and the problems whose messages are not already in the text that is shown.
func (w Worker) Findings(shown string) (holds, problems []Link) {
	add := func(links []Link, subject, message string) []Link {
		if strings.Contains(shown, message) {
			return links
		}
		shown += " " + message
		return append(links, Link{subject, message})
	}
	for _, hold := range w.Status.Holds {
		holds = add(holds, string(hold.Type), hold.Message)
	}
	for _, problem := range w.Status.Problems {
		problems = add(problems, string(problem.Reason), problem.Message)
	}
	return holds, problems
}

// SortWorstFirst sorts by the tone of the health, and then by name.
func SortWorstFirst(workers []Worker) {
	slices.SortFunc(workers, func(a, b Worker) int {
		return cmp.Or(
			cmp.Compare(b.Health().Tone, a.Health().Tone), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
