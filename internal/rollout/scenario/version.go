package scenario

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Version arranges one version of a scene.
type Version struct {
	*state.Version
	Scene Scene
}

func (s Scene) V(build state.BuildID) Version { return Version{s.Version(build), s} }

// Add registers an inactive version with one ready pod that polls.
func (s Scene) Add(build state.BuildID, age time.Duration) Version {
	v := Version{s.Include(build), s}
	v.HasRevision, v.Record.Connection = true, s.Spec.Connection
	v.Registration = state.Found(state.Registration{Status: v1alpha1.VersionInactive, Created: Ago(age)}, Now)
	v.Details, v.Pinned = state.Found(state.Details{HasMetadata: true}, Now), state.Found(state.Pinned{}, Now)
	v.Gates = map[string]state.Reading[state.GateRun]{"orders": state.NotFound[state.GateRun](Now)}
	g := v.Include("")
	g.Deployment = s.Spec.Worker.Render(build, s.Spec.Groups[0], Connection)
	g.Saved = workload.Sanitize(g.Deployment.DeepCopy())
	return v.Pods(1, 1).Polls(Ago(time.Second), OrdersQueues...)
}

func (v Version) Pods(ready, wanted int32) Version {
	g := v.Groups[0]
	g.Deployment.Spec.Replicas, g.Deployment.Status, g.Pods = &wanted, appsv1.DeploymentStatus{AvailableReplicas: ready},
		nil
	for i := range wanted {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:              fmt.Sprint(g.Deployment.Name, "-5d9c7b4f6-x2k4", i+4),
				CreationTimestamp: metav1.NewTime(Ago(5 * time.Minute)), Annotations: g.Deployment.Spec.Template.Annotations,
			},
		}
		if i < ready {
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(Ago(time.Second))},
			}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{
				{Name: "worker", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			}
		}
		g.Pods = append(g.Pods, pod)
	}
	return v
}

func (v Version) WithoutDeployment() Version {
	v.Groups[0].Deployment, v.Groups[0].Pods = nil, nil
	return v
}

func (v Version) Polls(at time.Time, queues ...state.Queue) Version {
	for _, q := range queues {
		if !slices.Contains(v.Queues(), q) {
			v.Details.Value.Queues = append(v.Details.Value.Queues, q)
		}
		if !v.Scene.Queues[q].Present() {
			v.Scene.Queues[q] = state.Found(state.QueueState{LastPoll: map[state.BuildID]time.Time{}}, Now)
		}
		v.Scene.Queues[q].Value.LastPoll[v.Build] = at
	}
	return v
}

// BecameCurrent also makes the last current version Draining.
func (v Version) BecameCurrent(since time.Duration) {
	routing := &v.Scene.Routing.Value
	if old := v.Scene.Version(routing.Current); old != nil {
		old.Registration.Value.Status, old.Registration.Value.Deactivated = v1alpha1.VersionDraining, Ago(since)
	}
	routing.Current, routing.CurrentSince = v.Build, Ago(since)
	r := &v.Registration.Value
	r.Status, r.EverRouted, r.BecameCurrent = v1alpha1.VersionCurrent, true, Ago(since)
}

func (v Version) Ramps(share state.Percent, since time.Duration) Version {
	routing := &v.Scene.Routing.Value
	routing.Ramping, routing.Share, routing.RampingSince, routing.ShareSince = v.Build, share, Ago(since), Ago(since)
	v.Registration.Value.Status, v.Registration.Value.EverRouted = v1alpha1.VersionRamping, true
	return v
}

func (v Version) Drained(since time.Duration) Version {
	r := &v.Registration.Value
	r.Status, r.EverRouted, r.DrainedSince = v1alpha1.VersionDrained, true, Ago(since)
	return v
}

func (v Version) Gate(status v1alpha1.WorkflowStatus) Version {
	v.Gates["orders"] = state.Found(state.GateRun{Queue: "orders", RunID: "run", Status: status, Definition: "first",
		Started: Ago(time.Second)}, Now)
	return v
}

func (v Version) OneCrashingOf(wanted int32) {
	for _, pod := range v.Pods(wanted-1, wanted).Groups[0].Pods[wanted-1:] {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}},
		}
	}
}

// CrashedBesideSidecar ends the first container of the version's pod, and leaves another running.
func (v Version) CrashedBesideSidecar(at time.Time) {
	status := &v.Groups[0].Pods[0].Status
	status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "mesh", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		{
			Name: "worker", LastTerminationState: corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.NewTime(at)},
			},
		},
	}
}
