package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Explanation leads from a symptom to its root cause. It states each cause once. Its JSON is the output of
// "rollcall why -o json", and so is public.
type Explanation struct {
	State string `json:"state"`
	Cause string `json:"cause"`
	// Advice says what a person can do about the cause.
	Advice string `json:"advice,omitempty"`
	// Chain lists the objects involved, from the one with the symptom to the one with the cause. For an object that is
	// ready, it lists the problems.
	Chain []Link `json:"chain,omitempty"`
	// Holds and Problems are those of the status that Cause does not cover.
	Holds    []Link `json:"holds,omitempty"`
	Problems []Link `json:"problems,omitempty"`
	// Next are the commands to run.
	Next []Command `json:"next,omitempty"`
	// KeptBy says what keeps each old version of an object that is ready.
	KeptBy []Link `json:"keptBy,omitempty"`
	// OldVersions are the old or withdrawn versions that have open workflows.
	OldVersions []OldVersion `json:"oldVersions,omitempty"`
}

// Link is a statement about one thing.
type Link struct {
	Subject string `json:"subject"`
	Says    string `json:"says"`
}

// Why explains an object's state. awaited, if set, is the explanation of the WorkerDeployment that AwaitedWorker names.
//
// It tries the possible causes in the order in which one leads to another.
func Why(w Worker, awaited *Explanation, now time.Time) Explanation {
	health := w.Health()
	e := explainer{w: w, now: now, Explanation: Explanation{State: health.State, Cause: health.Message}}
	e.OldVersions = w.OldVersions()
	stalled := w.reason(v1alpha1.ConditionStalled)
	switch {
	case w.NoController != "" || w.Status.ObservedGeneration != w.Generation:
		e.Next = []Command{{"rollcall doctor"}}
		return e.Explanation
	case w.Is(v1alpha1.ConditionReady):
		e.ready()
		e.followWorkProblems()
		return e.Explanation
	case w.DeletionTimestamp != nil, stalled == v1alpha1.ReasonManagedElsewhere:
		e.held()
	case w.Condition(v1alpha1.ConditionConnectionHealthy).Status == metav1.ConditionFalse:
		e.connection()
	case w.reason(v1alpha1.ConditionReady) == v1alpha1.ReasonNoActivePollers:
		e.symptom("A version with traffic has no workers on some of its task queues.")
		e.pods(w.versionWithoutPollers())
	case stalled != "" && stalled != v1alpha1.ReasonProgressDeadlineExceeded:
		e.held()
	case len(w.Holds(v1alpha1.HoldConfigurationMissing)) > 0:
		e.held()
	case !w.Is(v1alpha1.ConditionDependenciesReady):
		e.dependency(awaited)
	default:
		e.held()
	}
	e.Holds, e.Problems = w.Findings(e.Cause + " " + e.covered)
	e.followWorkProblems()
	return e.Explanation
}

// AwaitedWorker returns the name of the WorkerDeployment that this one waits for first, or "" if there is none.
func (w Worker) AwaitedWorker() string {
	holds := w.Holds(v1alpha1.HoldDependency)
	if len(holds) == 0 || w.reason(v1alpha1.ConditionDependenciesReady) == v1alpha1.ReasonDependencyCycle {
		return ""
	}
	object := ptr.Deref(holds[0].Object, v1alpha1.HoldObject{})
	if schema.FromAPIVersionAndKind(object.APIVersion, object.Kind) != v1alpha1.GroupVersion.WithKind("WorkerDeployment") {
		return ""
	}
	return object.Name
}

// explainer builds one Explanation.
type explainer struct {
	Explanation
	w   Worker
	now time.Time
	// covered has the messages of the holds that Cause states in other words.
	covered string
}

func (e *explainer) link(subject, format string, args ...any) {
	e.Chain = append(e.Chain, Link{subject, fmt.Sprintf(format, args...)})
}

func (e *explainer) symptom(format string, args ...any) {
	e.link("WorkerDeployment "+e.w.Name, format, args...)
}

func (e *explainer) next(command Command) {
	if !slices.ContainsFunc(e.Next, func(other Command) bool { return slices.Equal(other, command) }) {
		e.Next = append(e.Next, command)
	}
}

func (e *explainer) ready() {
	if problems := e.w.Status.Problems; len(problems) > 0 {
		e.Cause = problems[0].Message
		e.link(string(problems[0].Reason), "Work is being served, but this problem needs attention.")
	}
	_, others := e.w.Findings(e.Cause)
	e.Chain = append(e.Chain, others...)
	for _, v := range e.w.Status.DeprecatedVersions {
		e.KeptBy = append(e.KeptBy, Link{v.BuildID, cmp.Or(v.KeptBy, UnknownKeptBy)})
	}
}

// UnknownKeptBy completes "It is kept by ..." for a version whose status does not say so yet.
const UnknownKeptBy = "Rollcall, until Temporal confirms that it has no open workflows"

func (e *explainer) connection() {
	w, ref := e.w, state.ParseConnectionRef(e.w.Spec.WorkerOptions.ConnectionRef)
	e.Cause = w.Condition(v1alpha1.ConditionConnectionHealthy).Message
	e.symptom("The controller cannot talk to Temporal.")
	e.link(ref.String(), "%s.", w.reason(v1alpha1.ConditionConnectionHealthy))
	cause := v1alpha1.HoldObject{Kind: ref.Kind(), Name: ref.Name}
	for _, hold := range slices.Concat(w.Holds(v1alpha1.HoldConnection), w.Holds(v1alpha1.HoldUnknown)) {
		e.covered += hold.Message
		if hold.Object != nil && hold.Object.Kind == "Secret" {
			cause = *hold.Object
			e.link(fmt.Sprintf("Secret %q", cause.Name), "The Connection takes its credentials from here.")
		}
	}
	if w.reason(v1alpha1.ConditionConnectionHealthy) == v1alpha1.ReasonConnectionNotFound {
		e.next(Command{"kubectl get " + strings.ToLower(ref.Kind()) + "s", "-n " + w.Namespace})
	} else {
		e.next(w.describe(cause))
	}
}

func (e *explainer) dependency(awaited *Explanation) {
	w, holds := e.w, e.w.Holds(v1alpha1.HoldDependency)
	e.symptom("It waits for a dependency.")
	switch {
	case len(holds) == 0:
		e.Cause = w.Condition(v1alpha1.ConditionDependenciesReady).Message
		e.next(w.kubectl("describe", "workerdeployment", w.Name))
	case awaited != nil:
		e.Cause, e.covered = fmt.Sprintf("WorkerDeployment %q: %s", w.AwaitedWorker(), awaited.Cause), holds[0].Message
		e.Advice, e.Chain, e.Next = awaited.Advice, append(e.Chain, awaited.Chain...), awaited.Next
	default:
		e.Cause = holds[0].Message
		e.follow(holds[0])
	}
}

// held explains by the first hold, together with the others of its type.
func (e *explainer) held() {
	w := e.w
	e.symptom("%s", w.describeRollout())
	switch stage := w.Condition(v1alpha1.ConditionRolloutComplete); {
	case len(w.Status.Holds) > 0 && stage.Reason != string(v1alpha1.ReasonPlanExecutionFailed):
		holds := w.Holds(w.Status.Holds[0].Type)
		var messages []string
		for _, hold := range holds {
			messages, e.Advice = append(messages, hold.Message), cmp.Or(e.Advice, hold.Advice)
			e.follow(hold)
		}
		e.Cause = strings.Join(messages, " ")
		if holds[0].Verb != "" {
			e.next(w.Rollcall(string(holds[0].Verb)))
		}
	case stage.Status != metav1.ConditionTrue:
		e.Cause = stage.Message // A write has failed, or the controller is from a release that reports no holds.
	}
	if len(e.Next) == 0 {
		e.next(w.Rollcall("get", "--watch"))
	}
}

// follow adds the links and the commands that a hold's fields lead to.
func (e *explainer) follow(hold v1alpha1.Hold) {
	w := e.w
	switch {
	case hold.WorkflowID != "":
		e.link("Workflow "+hold.WorkflowID, "%s", w.describeWorkflow(hold.WorkflowID))
		e.next(w.Temporal("workflow show", "--workflow-id "+state.ShellQuote(hold.WorkflowID)))
	case hold.Object != nil:
		e.link(hold.Object.Kind+" "+hold.Object.Name, "The rollout needs this object.")
		e.next(w.describe(*hold.Object))
	case hold.BuildID != "":
		e.pods(hold.BuildID)
	}
	// Only the types that need a command of their own are listed here.
	switch hold.Type {
	case v1alpha1.HoldInvalidSpec, v1alpha1.HoldDependency:
		if hold.Object == nil {
			e.next(w.kubectl("edit", "workerdeployment", w.Name))
		}
	case v1alpha1.HoldManagedElsewhere:
		e.next(w.Temporal("worker deployment manager-identity unset", "--deployment-name "+w.TemporalName()))
	case v1alpha1.HoldVersionLimit:
		e.next(w.Rollcall("get"))
	case v1alpha1.HoldAborted:
		if current := w.Status.CurrentVersion; current != nil && current.BuildID != w.Target().BuildID {
			e.link("Spec", "It still describes %s. The image of %s is %s. Change the spec where you apply it from.",
				w.Target().BuildID, current.BuildID, current.Image)
			e.next(w.kubectl("edit", "workerdeployment", w.Name))
		}
	case v1alpha1.HoldDeleting:
		if hold.Advice != "" {
			e.next(w.kubectl("patch", "workerdeployment", w.Name, "--type merge", "--patch "+state.ForceDeletionPatch))
		}
	default:
	}
}

// pods leads to a failing pod of a version, or else to the version's logs.
func (e *explainer) pods(build string) {
	w, version := e.w, "--version "+state.ShellQuote(build)
	pods := w.PodStates(build, e.now)
	if len(pods) == 0 || pods[0].Tone != Bad {
		e.next(w.Rollcall("logs", version))
		return
	}
	pod := pods[0]
	if !slices.ContainsFunc(e.Chain, func(link Link) bool { return link.Subject == "Pod "+pod.Pod.Name }) {
		e.link("Pod "+pod.Pod.Name, "%s.", pod.Describe(w.StatusText()))
	}
	if pod.State == state.CrashLoopBackOff {
		e.next(w.Rollcall("logs", version, "--previous"))
	} else {
		e.next(w.kubectl("describe", "pod", pod.Pod.Name))
	}
}

// StatusText joins the messages of the health, the holds and the problems. A view shows each of them somewhere.
func (w Worker) StatusText() string {
	text := w.Health().Message
	holds, problems := w.Findings(text)
	for _, finding := range slices.Concat(holds, problems) {
		text += " " + finding.Says
	}
	return text
}

func (w Worker) describeRollout() string {
	target, text := w.Target(), "The rollout is waiting."
	switch {
	case w.DeletionTimestamp != nil:
		return "It is being deleted."
	case w.Is(v1alpha1.ConditionStalled):
		text = "The rollout is stalled."
	}
	switch {
	case target.RampPercentage != nil:
		return fmt.Sprintf("%s %s has %g%% of new workflows.", text, target.BuildID, *target.RampPercentage)
	case w.Current() != target.BuildID && w.reason(v1alpha1.ConditionAvailable) == v1alpha1.ReasonActivePollers:
		return fmt.Sprintf("%s %s still serves all traffic.", text, w.Current())
	}
	return text
}

func (w Worker) describeWorkflow(id string) string {
	for _, run := range w.Target().TestWorkflows {
		if run.WorkflowID == id {
			return fmt.Sprintf("It is the gate%s on the task queue %s. Its status is %s.", ofStep(run.RampPercentage),
				run.TaskQueue, run.Status)
		}
	}
	if counts := w.Target().Analysis; counts != nil && counts.Cause != nil && counts.Cause.WorkflowID == id {
		return fmt.Sprintf("The analysis counted it against %s. It is an example of the most common failure, in %s.",
			w.Target().BuildID, PlaceOf(*counts.Cause))
	}
	return fmt.Sprintf("The analysis counted it against %s. Its history has the error.", w.Target().BuildID)
}

// versionWithoutPollers is for an object whose Available is False. It prefers the ramping version.
func (w Worker) versionWithoutPollers() string {
	unpolled := func(q v1alpha1.TaskQueue) bool {
		return slices.Contains([]v1alpha1.Polling{q.Workflow, q.Activity, q.Nexus}, v1alpha1.PollingNone)
	}
	if target := w.Target(); target.RampPercentage != nil && slices.ContainsFunc(target.TaskQueues, unpolled) {
		return target.BuildID
	}
	return w.Current()
}
