package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// Get is all about one object.
func (s *Screen) Get(w Worker) {
	s.Summary(w)
	if target := w.Target(); target.BuildID != "" && target.BuildID != w.Current() {
		s.Heading("Rollout of " + target.BuildID)
		s.gate(w)
		s.steps(w)
	}
	s.traffic(w)
	s.analysis(w)
	s.dependencies(w)
	if len(w.Status.Problems) > 0 {
		s.Heading("Problems")
	}
	for _, problem := range w.Status.Problems {
		s.Mark(2, Warning, "%s: %s", problem.Reason, problem.Message)
	}
	s.versions(w)
	s.Pinned(w)
	s.Notes(w.Notes)
}

func (s *Screen) gate(w Worker) {
	gate, runs := w.Spec.Rollout.Gate, w.Target().TestWorkflows
	if gate != nil && len(runs) == 0 {
		s.Mark(2, Idle, "Gate %s: not started", gate.WorkflowType)
	}
	for _, run := range runs {
		tone := cmp.Or(map[v1alpha1.WorkflowStatus]Tone{v1alpha1.WorkflowCompleted: Good, v1alpha1.WorkflowRunning: Moving}[run.Status], Bad)
		s.Mark(2, tone, "Gate %s on %s: %s", ptr.Deref(gate, v1alpha1.Gate{}).WorkflowType, run.TaskQueue, run.Status)
	}
}

func (s *Screen) steps(w Worker) {
	target, strategy := w.Target(), w.Spec.Rollout.Strategy
	live := ptr.Deref(target.RampPercentage, 0)
	// A first version goes straight to current, unless it ramps up from unversioned workers.
	if strategy == v1alpha1.StrategyProgressive && (w.Current() != "" || live > 0) {
		for _, step := range w.Spec.Rollout.Steps {
			tone, text := Idle, fmt.Sprintf("%d%% for %s", step.RampPercentage, step.PauseDuration)
			if share := float32(step.RampPercentage); share < live {
				tone = Good
			} else if pause, err := step.PauseDuration.Parse(); share == live && err == nil && target.RampLastModifiedAt != nil {
				tone, text = Moving, text+": "+s.timeLeft(target.RampLastModifiedAt.Add(pause))
			}
			s.Mark(2, tone, "%s", text)
		}
	}
	if strategy == v1alpha1.StrategyManual {
		s.Mark(2, Idle, "100%%, when a person promotes it")
	} else {
		s.Mark(2, Idle, "100%%")
	}
}

func (s *Screen) timeLeft(end time.Time) string {
	if left := end.Sub(s.Now).Round(time.Second); left > 0 {
		return rollout.FormatDuration(left) + " left"
	}
	return "its time is over"
}

func (s *Screen) traffic(w Worker) {
	type share struct {
		build   string
		percent float32
		tone    Tone
	}
	ramp := ptr.Deref(w.Target().RampPercentage, 0)
	shares := []share{{cmp.Or(w.Current(), "unversioned"), 100 - ramp, Good}}
	if ramp > 0 {
		shares = append(shares, share{w.Target().BuildID, ramp, Moving})
	}
	if w.Current() == "" && ramp == 0 {
		return
	}
	s.Heading("New workflows")
	if i := slices.IndexFunc(w.Status.DeprecatedVersions, func(v v1alpha1.DeprecatedVersion) bool { return v.Status == v1alpha1.VersionRamping }); i >= 0 {
		s.Mark(2, Warning, "They go to %s, but for a share that somebody has given %s.", shares[0].build, w.Status.DeprecatedVersions[i].BuildID)
		return
	}
	length := min(s.Width/3, 40)
	for _, each := range shares {
		full := min(max(int(math.Round(float64(each.percent)*float64(length)/100)), 1), length)
		bar := "  " + s.paint(each.tone, strings.Repeat("█", full)) + s.paint(Idle, strings.Repeat("░", length-full)) + fmt.Sprintf(" %3.4g%%  ", each.percent)
		s.hang(bar, strings.Repeat(" ", length+9), each.build)
	}
}

func (s *Screen) analysis(w Worker) {
	counts := w.Target().Analysis
	if counts == nil {
		return
	}
	tone, title := Moving, "Analysis of this step"
	if w.Target().RampPercentage == nil {
		tone, title = Bad, "Analysis that failed"
	}
	if counts.Estimated {
		title += ", estimated from a sample"
	}
	s.Heading(title)
	s.Mark(2, tone, "%d bad of %s on %s", counts.Target.Bad, Count(counts.Target.Started, "workflow"), w.Target().BuildID)
	s.Mark(2, Idle, "%d bad of %s on %s", counts.Current.Bad, Count(counts.Current.Started, "workflow"), cmp.Or(w.Current(), "unversioned workers"))
}

func (s *Screen) dependencies(w Worker) {
	var names []string
	for _, ref := range w.Spec.DependsOn {
		names = append(names, ref.Kind+"/"+ref.Name)
	}
	if w.Annotations["knative.dev/dependency"] != "" {
		names = append(names, "that of knative.dev/dependency")
	}
	if len(names) == 0 {
		return
	}
	s.Heading("Dependencies")
	if w.Is(v1alpha1.ConditionDependenciesReady) {
		s.Mark(2, Good, "Ready: %s", strings.Join(names, ", "))
	} else {
		s.Mark(2, Warning, "%s", cmp.Or(w.Condition(v1alpha1.ConditionDependenciesReady).Message, "Not checked yet."))
	}
}

// versions gives a stopped version one line, and of many such only a count, so that all fits one screen.
func (s *Screen) versions(w Worker) {
	const maxStopped = 3
	var nodes, stopped []Node
	if target := w.Target(); target.BuildID != "" {
		nodes = append(nodes, s.version(w, target.Version, ""))
	}
	if current := w.Status.CurrentVersion; current != nil && current.BuildID != w.Target().BuildID {
		nodes = append(nodes, s.version(w, *current, ""))
	}
	for _, v := range w.Status.DeprecatedVersions {
		if v.EligibleForDeletion {
			stopped = append(stopped, Node{Tone: Idle, Text: fmt.Sprintf("%s  %s, stopped", v.BuildID, v.Status)})
		} else {
			nodes = append(nodes, s.version(w, v.Version, v.KeptBy))
		}
	}
	if len(stopped) > maxStopped {
		stopped = []Node{{Tone: Idle, Text: Count(len(stopped), "stopped version")}}
	}
	if nodes = append(nodes, stopped...); len(nodes) > 0 {
		s.Heading("Versions")
		s.Tree(nodes...)
	}
}

func (s *Screen) version(w Worker, v v1alpha1.Version, keptBy string) Node {
	pods := ptr.Deref(v.Pods, v1alpha1.PodCounts{})
	node := Node{Tone: Good, Text: fmt.Sprintf("%s  %s  %d/%d pods  %s", v.BuildID, cmp.Or(v.Status, "Unknown"), pods.Ready, pods.Wanted, v.Image)}
	if keptBy != "" {
		node.Branches = append(node.Branches, Node{Tone: Idle, Text: "kept by " + keptBy})
	}
	for _, group := range v.WorkerGroups {
		tone := Good
		if group.Pods.Ready < group.Pods.Wanted {
			tone = Warning
		}
		node.Branches = append(node.Branches, Node{Tone: tone, Text: fmt.Sprintf("group %s  %d/%d pods", group.Name, group.Pods.Ready, group.Pods.Wanted)})
	}
	for _, queue := range v.TaskQueues {
		node.Branches = append(node.Branches, queueNode(queue))
	}
	node.Branches = append(node.Branches, s.podNodes(w.PodsOf(v.BuildID))...)
	if pods.Ready < pods.Wanted || len(v.TaskQueues) == 0 {
		node.Tone = Moving
	}
	for _, branch := range node.Branches {
		if branch.Tone >= Warning {
			node.Tone = max(node.Tone, branch.Tone)
		}
	}
	if v.BuildID == w.Target().BuildID && w.Is(v1alpha1.ConditionStalled) {
		node.Tone = Bad
	}
	return node
}

func queueNode(queue v1alpha1.TaskQueue) Node {
	tones := map[v1alpha1.Polling]Tone{v1alpha1.PollingActive: Good, v1alpha1.PollingBusy: Good, v1alpha1.PollingUnknown: Idle, v1alpha1.PollingNone: Bad}
	node, states := Node{}, []string(nil)
	for i, state := range []v1alpha1.Polling{queue.Workflow, queue.Activity, queue.Nexus} {
		if state != "" {
			node.Tone, states = max(node.Tone, tones[state]), append(states, []string{"workflow", "activity", "nexus"}[i]+" "+string(state))
		}
	}
	node.Text = fmt.Sprintf("queue %s  %s", queue.Name, strings.Join(states, ", "))
	return node
}

// PodsOf are those of one version.
func (w Worker) PodsOf(build string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod corev1.Pod) bool { return string(workload.BuildOf(&pod)) != build })
}

// podNodes shows the worst few.
func (s *Screen) podNodes(pods []corev1.Pod) (nodes []Node) {
	const maxPods = 4
	for _, pod := range pods {
		tone, state := podState(&pod, s.Now)
		nodes = append(nodes, Node{Tone: tone, Text: fmt.Sprintf("pod %s  %s  %s", pod.Name, s.since(pod.CreationTimestamp.Time), state)})
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(b.Tone, a.Tone), cmp.Compare(a.Text, b.Text)) })
	if len(nodes) > maxPods {
		return append(nodes[:maxPods-1], Node{Tone: Idle, Text: Count(len(nodes)-maxPods+1, "more pod")})
	}
	return nodes
}

func podState(pod *corev1.Pod, now time.Time) (Tone, string) {
	switch reason := rollout.PodNotReadyReason(pod, now); {
	case pod.DeletionTimestamp != nil:
		return Idle, "Terminating"
	case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		return Idle, cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	case rollout.PodReady(pod):
		return Good, "Ready"
	case reason != "":
		return Bad, reason
	}
	return Moving, "Starting"
}
