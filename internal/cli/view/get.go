package view

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// Get shows everything about one object.
func (s *Screen) Get(w explain.Worker) {
	s.Summary(w)
	if w.RollingOut() {
		s.Heading("Rollout of " + w.Target().BuildID)
		s.stages(2, w.Timeline(s.Now))
	}
	s.traffic(w)
	s.analysis(w)
	s.dependencies(w)
	s.findings(w.Findings(w.Health().Message))
	s.Warnings(w.Status.Warnings)
	s.versions(w)
	s.OpenWorkflows(w)
	s.move(w)
	s.Notes(w.Notes)
}

func (s *Screen) stages(indent int, stages []explain.Stage) {
	for _, stage := range stages {
		s.Mark(indent, stage.Tone, "%s", stage.Text)
		s.stages(indent+2, stage.Gates)
	}
}

func (s *Screen) traffic(w explain.Worker) {
	traffic := w.Traffic()
	if len(traffic.Shares) > 0 || traffic.Unknown != "" {
		s.Heading("New workflows")
	}
	if traffic.Unknown != "" {
		s.Mark(2, explain.Warning, "%s", traffic.Unknown)
	}
	length := min(s.Width/3, 40)
	for _, each := range traffic.Shares {
		full := min(max(int(math.Round(float64(each.Percent)*float64(length)/100)), 1), length)
		bar := "  " + s.paint(each.Tone, strings.Repeat("█", full)) +
			s.paint(explain.Idle, strings.Repeat("░", length-full)) + fmt.Sprintf(" %3.4g%%  ", each.Percent)
		s.hang(bar, strings.Repeat(" ", length+9), each.BuildID)
	}
}

func (s *Screen) dependencies(w explain.Worker) {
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
	switch message := w.Condition(v1alpha1.ConditionDependenciesReady).Message; {
	case w.Is(v1alpha1.ConditionDependenciesReady):
		s.Mark(2, explain.Good, "Ready: %s", strings.Join(names, ", "))
	case len(w.Holds(v1alpha1.HoldDependency)) > 0, strings.Contains(w.StatusText(), message):
		s.Mark(2, explain.Warning, "Not all are ready: %s", strings.Join(names, ", "))
	default:
		s.Mark(2, explain.Warning, "%s", message)
	}
}

// versions gives a stopped version one line. If there are many, it only counts them, so that the view fits one screen.
func (s *Screen) versions(w explain.Worker) {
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
			stopped = append(stopped, Node{Tone: explain.Idle, Text: fmt.Sprintf("%s  %s, stopped", v.BuildID, v.Status)})
		} else {
			nodes = append(nodes, s.version(w, v.Version, v.KeptBy))
		}
	}
	if len(stopped) > maxStopped {
		stopped = []Node{{Tone: explain.Idle, Text: state.Count(len(stopped), "stopped version")}}
	}
	nodes = append(nodes, stopped...)
	if len(nodes) > 0 {
		s.Heading("Versions")
		s.Tree(nodes...)
	}
}

func (s *Screen) version(w explain.Worker, v v1alpha1.Version, keptBy string) Node {
	pods := ptr.Deref(v.Pods, v1alpha1.PodCounts{})
	node := Node{
		Tone: explain.Good,
		Text: fmt.Sprintf("%s  %s  %d/%d pods  %s", v.BuildID, cmp.Or(v.Status, "Unknown"), pods.Ready, pods.Wanted, v.Image),
	}
	if keptBy != "" {
		node.Branches = append(node.Branches, Node{Tone: explain.Idle, Text: "kept by " + keptBy})
	}
	for _, problem := range w.WorkProblems() {
		if problem.BuildID == v.BuildID {
			node.Branches = append(node.Branches, workProblemNode(problem))
		}
	}
	for _, group := range v.WorkerGroups {
		tone := explain.Good
		if group.Pods.Ready < group.Pods.Wanted {
			tone = explain.Warning
		}
		node.Branches = append(node.Branches, Node{
			Tone: tone, Text: fmt.Sprintf("group %s  %d/%d pods", group.Name, group.Pods.Ready, group.Pods.Wanted),
		})
	}
	for _, group := range v.Autoscaling {
		node.Branches = append(node.Branches, autoscalingNode(group))
	}
	for _, snapshot := range v.Configuration {
		node.Branches = append(node.Branches, Node{
			Tone: explain.Idle, Text: fmt.Sprintf("ConfigMap %s  read from %s", snapshot.Source, snapshot.Name),
		})
	}
	if restart := v.Restart; restart != nil {
		tone := explain.Moving
		if restart.Phase == v1alpha1.RestartStopped {
			tone = explain.Warning
		}
		node.Branches = append(node.Branches, Node{
			Tone: tone, Text: fmt.Sprintf("restart  %s, for %s", restart.Phase, strings.Join(restart.Sources, ", ")),
		})
	}
	for _, queue := range v.TaskQueues {
		node.Branches = append(node.Branches, queueNode(queue))
	}
	node.Branches = append(node.Branches, s.podNodes(w.PodStates(v.BuildID, s.Now), w.StatusText())...)
	if pods.Ready < pods.Wanted || len(v.TaskQueues) == 0 {
		node.Tone = explain.Moving
	}
	for _, branch := range node.Branches {
		if branch.Tone >= explain.Warning {
			node.Tone = max(node.Tone, branch.Tone)
		}
	}
	if v.BuildID == w.Target().BuildID && w.Is(v1alpha1.ConditionStalled) {
		node.Tone = explain.Bad
	}
	return node
}

func workProblemNode(problem v1alpha1.Problem) Node {
	counted := state.Count(problem.Count, "stuck workflow")
	if problem.Reason == v1alpha1.ReasonActivitiesFailing {
		counted = "activities failing: " + state.Count(problem.Count, "failed attempt")
	}
	return Node{Tone: explain.Warning, Text: counted}
}

func queueNode(queue v1alpha1.TaskQueue) Node {
	node, states := Node{}, []string(nil)
	for i, polling := range []v1alpha1.Polling{queue.Workflow, queue.Activity, queue.Nexus} {
		if polling != "" {
			node.Tone = max(node.Tone, explain.PollingTone(polling))
			states = append(states, []string{"workflow", "activity", "nexus"}[i]+" "+string(polling))
		}
	}
	node.Text = fmt.Sprintf("queue %s  %s", queue.Name, strings.Join(states, ", "))
	return node
}

// podNodes shows only the worst few pods. It gives a cause only if that is not in shown already.
func (s *Screen) podNodes(pods []explain.PodState, shown string) (nodes []Node) {
	const maxPods = 4
	for _, pod := range pods {
		age := s.since(pod.Pod.CreationTimestamp.Time)
		nodes = append(nodes, Node{
			Tone: pod.Tone, Text: fmt.Sprintf("pod %s  %s  %s", pod.Pod.Name, age, pod.Describe(shown)),
		})
		shown += pod.Cause
	}
	if len(nodes) > maxPods {
		return append(nodes[:maxPods-1], Node{Tone: explain.Idle, Text: state.Count(len(nodes)-maxPods+1, "more pod")})
	}
	return nodes
}

func autoscalingNode(group v1alpha1.AutoscalingStatus) Node {
	subject := strings.TrimSpace("autoscaling " + group.WorkerGroup)
	node := Node{Tone: explain.Good,
		Text: fmt.Sprintf("%s  %s: %s", subject, state.Count(int(group.Replicas), "pod"), group.Message)}
	for _, limit := range group.Limits {
		node.Branches = append(node.Branches, Node{Tone: explain.Warning, Text: limit.Message})
	}
	return node
}
