package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// Explanation leads from a symptom to its root cause.
type Explanation struct {
	State string `json:"state"`
	Cause string `json:"cause"`
	// Chain goes from the symptom down.
	Chain []Link `json:"chain,omitempty"`
	// Next are commands to run, each as its words.
	Next [][]string `json:"next,omitempty"`
	// KeptBy says, of an object that is ready, what keeps each old version.
	KeptBy []Link `json:"keptBy,omitempty"`

	now time.Time
}

// Link is what one thing says.
type Link struct {
	Subject string `json:"subject"`
	Says    string `json:"says"`
}

// Surroundings are what an explanation may pass through.
type Surroundings struct {
	Now time.Time
	// Connection is nil unless the spec's could be read.
	Connection *v1alpha1.ConnectionSpec
	// Awaited explains a WorkerDeployment that this one waits for.
	Awaited *Explanation
}

// Explain goes by the conditions, in the order in which one causes the other.
func Explain(w Worker, around Surroundings) Explanation {
	verdict := w.Verdict()
	e := Explanation{State: verdict.State, Cause: verdict.Message, now: around.Now}
	if w.NoController != "" || w.Status.ObservedGeneration != w.Generation {
		e.next("rollcall doctor")
		return e
	}
	e.link("WorkerDeployment "+w.Name, verdict.Message)
	connection, dependencies := w.Condition(v1alpha1.ConditionConnectionHealthy), w.Condition(v1alpha1.ConditionDependenciesReady)
	stalled := v1alpha1.Reason(w.Condition(v1alpha1.ConditionStalled).Reason)
	switch {
	case w.Is(v1alpha1.ConditionReady):
		e.ready(w)
	case stalled == v1alpha1.ReasonManagedElsewhere:
		e.next(append([]string{"temporal worker deployment manager-identity unset", "--deployment-name " + w.Namespace + "/" + w.Name}, w.temporalNamespace()...)...)
	case w.DeletionTimestamp != nil:
		e.deleting(w)
	case connection.Status == metav1.ConditionFalse:
		e.connection(w, connection, around.Connection)
	case verdict.State == string(v1alpha1.ReasonNoActivePollers):
		e.pods(w, w.unpolled())
	case stalled != "" && stalled != v1alpha1.ReasonProgressDeadlineExceeded:
		e.stalled(w, stalled)
	case dependencies.Status != metav1.ConditionTrue:
		e.dependency(w, dependencies.Message, around.Awaited)
	default:
		e.waiting(w)
	}
	return e
}

func (e *Explanation) link(subject, says string) {
	if !slices.ContainsFunc(e.Chain, func(l Link) bool { return l.Says == says && l.Subject == subject }) {
		e.Chain = append(e.Chain, Link{subject, says})
	}
}

func (e *Explanation) next(words ...string) { e.Next = append(e.Next, words) }

// own is one of our commands about the object.
func (w Worker) own(verb string, flags ...string) []string {
	return append([]string{"rollcall " + verb, w.Name, "-n " + w.Namespace}, flags...)
}

func (w Worker) show(workflow string) []string {
	return append([]string{"temporal workflow show", "--workflow-id " + rollout.ShellQuote(workflow)}, w.temporalNamespace()...)
}

func (e *Explanation) ready(w Worker) {
	e.Chain = nil
	for _, problem := range w.Status.Problems {
		e.link(string(problem.Reason), problem.Message)
	}
	for _, v := range w.Status.DeprecatedVersions {
		e.KeptBy = append(e.KeptBy, Link{v.BuildID, cmp.Or(v.KeptBy, "a check that is yet to come")})
	}
}

func (e *Explanation) deleting(w Worker) {
	_, rest, _ := strings.Cut(e.Cause, rollout.DeletingNotice+" ")
	rest, _, _ = strings.Cut(rest, " "+rollout.ForceAdvice)
	e.Cause, e.Chain[0].Says = cmp.Or(rest, e.Cause), "It is being deleted, and waits."
	for _, v := range w.Status.DeprecatedVersions {
		e.link("Version "+v.BuildID, "It is kept by "+cmp.Or(v.KeptBy, "work that it may still have")+".")
	}
	e.next("kubectl patch workerdeployment", w.Name, "-n "+w.Namespace, "--type merge", `--patch '{"spec":{"sunset":{"deletionPolicy":"Force"}}}'`)
}

func (e *Explanation) connection(w Worker, condition metav1.Condition, spec *v1alpha1.ConnectionSpec) {
	ref := rollout.ParseSpec(w.WorkerDeployment).Connection
	e.Cause, e.Chain[0].Says = condition.Message, "The controller cannot talk to Temporal."
	e.link(ref.String(), condition.Message)
	kind := "connections"
	if ref.Cluster {
		kind = "clusterconnections"
	}
	if spec == nil {
		e.next("kubectl get", kind, "-n "+w.Namespace)
		return
	}
	var secret string
	if key := spec.APIKeySecretRef; key != nil {
		secret = key.Name
	} else if pair := spec.MutualTLSSecretRef; pair != nil {
		secret = pair.Name
	}
	if secret != "" && (condition.Reason == string(v1alpha1.ReasonAuthSecretInvalid) || strings.Contains(condition.Message, "refuses the credentials")) {
		e.link(fmt.Sprintf("Secret %q", secret), "It holds the credentials.")
		e.next("kubectl describe secret", rollout.ShellQuote(secret), "-n "+w.Namespace)
		return
	}
	e.next("kubectl describe", kind, rollout.ShellQuote(ref.Name), "-n "+w.Namespace)
}

// gateID is left out of a cause, where it would crowd out the error.
var gateID = regexp.MustCompile(`^Gate workflow "(?:[^"\\]|\\.)*"`)

func (e *Explanation) stalled(w Worker, reason v1alpha1.Reason) {
	target := w.Target()
	switch reason {
	case v1alpha1.ReasonGateWorkflowFailed:
		e.gate(w)
	case v1alpha1.ReasonAnalysisFailed:
		if target.Analysis != nil && len(target.Analysis.BadWorkflows) > 0 {
			e.link("Workflow "+target.Analysis.BadWorkflows[0], "It is one of the bad ones.")
			e.next(w.show(target.Analysis.BadWorkflows[0])...)
		} else {
			e.pods(w, target.BuildID)
		}
	case v1alpha1.ReasonAborted:
		if current := w.Status.CurrentVersion; current != nil && current.BuildID != target.BuildID {
			e.link("Spec", fmt.Sprintf("It still describes %s. Revert it to %s, whose image is %s, in the place that it is applied from.", target.BuildID, current.BuildID, current.Image))
			e.next("kubectl edit workerdeployment", w.Name, "-n "+w.Namespace)
		}
	case v1alpha1.ReasonRecordUnreadable:
	case v1alpha1.ReasonVersionLimitReached:
		e.next(w.own("get")...)
		return
	default:
		e.next("kubectl edit workerdeployment", w.Name, "-n "+w.Namespace)
		return
	}
	e.next(w.own("retry")...)
}

func (e *Explanation) gate(w Worker) {
	e.Cause = gateID.ReplaceAllString(e.Cause, "The gate")
	for _, run := range w.Target().TestWorkflows {
		if run.Status != v1alpha1.WorkflowCompleted {
			e.link("Gate on "+run.TaskQueue, string(run.Status)+".")
			e.next(w.show(run.WorkflowID)...)
		}
	}
}

// Unready returns the first dependency that the status names as not ready, or nil.
func (w Worker) Unready() *v1alpha1.DependencyReference {
	message := w.Condition(v1alpha1.ConditionDependenciesReady).Message
	for _, ref := range w.Spec.DependsOn {
		if !w.Is(v1alpha1.ConditionDependenciesReady) && strings.Contains(message, fmt.Sprintf("%s %q", ref.Kind, ref.Name)) {
			return &ref
		}
	}
	return nil
}

func (e *Explanation) dependency(w Worker, message string, awaited *Explanation) {
	e.Cause, e.Chain[0].Says = message, "It waits for a dependency."
	switch ref := w.Unready(); {
	case awaited != nil:
		e.Cause, e.Chain, e.Next = fmt.Sprintf("%s %q: %s", ref.Kind, ref.Name, awaited.Cause), append(e.Chain, awaited.Chain...), awaited.Next
	case ref != nil:
		e.link("Dependency", message)
		resource := strings.ToLower(ref.Kind)
		if group, _, named := strings.Cut(ref.APIVersion, "/"); named {
			resource += "." + group
		}
		e.next("kubectl describe", rollout.ShellQuote(resource), rollout.ShellQuote(ref.Name), "-n "+w.Namespace)
	default:
		e.link("Dependency", message)
		e.next("kubectl describe workerdeployment", w.Name, "-n "+w.Namespace)
	}
}

// waiting is for a rollout that may yet go on by itself, even if it has passed its deadline.
func (e *Explanation) waiting(w Worker) {
	stage := w.Condition(v1alpha1.ConditionRolloutComplete)
	if stage.Status != metav1.ConditionTrue {
		e.Cause = stage.Message
	}
	switch reason := v1alpha1.Reason(stage.Reason); {
	case reason == v1alpha1.ReasonWaitingForPollers:
		e.pods(w, w.Target().BuildID)
	case reason == v1alpha1.ReasonWaitingForPromotion && slices.ContainsFunc(w.Target().TestWorkflows, running):
		e.gate(w)
	case reason == v1alpha1.ReasonPaused:
		e.next(w.own("resume")...)
	case reason == v1alpha1.ReasonTaskQueueConflict, reason == v1alpha1.ReasonTaskQueueMismatch,
		reason == v1alpha1.ReasonWaitingForPromotion && w.Spec.Rollout.Strategy == v1alpha1.StrategyManual:
		e.next(w.own("promote")...)
	default:
		e.next(w.own("get", "--watch")...)
	}
}

func running(run v1alpha1.TestWorkflow) bool { return run.Status == v1alpha1.WorkflowRunning }

// unpolled is the version with traffic that lacks pollers.
func (w Worker) unpolled() string {
	if target := w.Target(); target.RampPercentage != nil && slices.ContainsFunc(target.TaskQueues, func(q v1alpha1.TaskQueue) bool { return queueNode(q).Tone == Bad }) {
		return target.BuildID
	}
	return w.Current()
}

func (e *Explanation) pods(w Worker, build string) {
	for _, pod := range w.PodsOf(build) {
		if tone, reason := podState(&pod, e.now); tone == Bad {
			e.link("Pod "+pod.Name, reason+".")
			if strings.Contains(reason, "CrashLoopBackOff") {
				e.next(w.own("logs", "--version "+rollout.ShellQuote(build), "--previous")...)
			} else {
				e.next("kubectl describe pod", pod.Name, "-n "+w.Namespace)
			}
			return
		}
	}
	e.next(w.own("logs", "--version "+rollout.ShellQuote(build))...)
}

// Why puts the root cause first, and the way there below it.
func (s *Screen) Why(w Worker, e Explanation) {
	tone := w.Verdict().Tone
	s.Mark(0, tone, "%s: %s", w.Name, e.State)
	s.Mark(0, Plain, "%s", e.Cause)
	if len(e.Chain) > 1 {
		s.Heading("From the symptom to the cause")
		var chain []Node
		for _, link := range slices.Backward(e.Chain) {
			chain = []Node{{Tone: tone, Text: link.Subject + ": " + link.Says, Branches: chain}}
		}
		s.Tree(chain...)
	}
	if len(e.KeptBy) > 0 {
		s.Heading("Old versions")
	}
	for _, link := range e.KeptBy {
		s.Mark(2, Idle, "%s is kept by %s.", link.Subject, link.Says)
	}
	if len(e.Next) > 0 {
		s.Heading("Next")
	}
	for _, words := range e.Next {
		s.Command(words...)
	}
	s.Pinned(w)
	s.Notes(w.Notes)
}
