package restart_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

var database = workload.Source{Kind: workload.Secret, Name: "database"}

// rotated makes v2 current and v1 draining. Both have recorded a Secret, which has had other content for a time.
func rotated(s Scene, since time.Duration, now state.Fingerprint) {
	s.Configure(v1alpha1.ConfigurationSource{Kind: "Secret", Name: "database", Policy: v1alpha1.ConfigurationRestart})
	s.Finished()
	for _, v := range s.Versions {
		v.Record.Fingerprints = map[string]state.Fingerprint{database.ID(): "key:old"}
	}
	s.Configuration.Fingerprints = map[workload.Source]state.Reading[state.Fingerprint]{database: state.Found(now, Now)}
	s.Configuration.FingerprintsSince = Ago(since)
	s.Save()
}

// trying gives the trial of v2 a pod, which is a copy of its first one.
func trying(s Scene, since time.Duration) *corev1.Pod {
	const build = "v2"
	rotated(s, time.Minute, "key:new")
	g := s.V(build).Groups[0]
	g.Deployment = workload.BeginTrial(g.Deployment, s.V(build).Record.Restart.Annotation(), Ago(since))
	pod := g.Pods[0].DeepCopy()
	pod.Name, pod.Annotations = g.Deployment.Name+"-7f6d5c4b9-zzzzz", g.Deployment.Spec.Template.Annotations
	pod.Status.Conditions[0].LastTransitionTime.Time, pod.CreationTimestamp.Time = Ago(since), Ago(since)
	g.Pods = append(g.Pods, pod)
	listPollers(s, g.Pods[0].Name)
	return pod
}

func listPollers(s Scene, identities ...string) {
	reading := s.Queues[OrdersQueues[0]]
	reading.Value.Pollers = map[state.BuildID][]string{"v2": identities}
	s.Queues[OrdersQueues[0]] = reading
}

func TestRestart(t *testing.T) {
	const updatesV1, updatesV2 = "update Deployment orders-v1", "update Deployment orders-v2"
	Run(t, []Case{
		{Name: "the same content", Arrange: func(s Scene) { rotated(s, time.Minute, "key:old") }},
		{Name: "a new key", Arrange: func(s Scene) { rotated(s, time.Minute, "another:new") }},
		{
			Name: "a change waits for others", Arrange: func(s Scene) { rotated(s, 4*time.Second, "key:new") },
			RequeueIn: 6 * time.Second,
		},
		{Name: "the current version is first", Arrange: func(s Scene) { rotated(s, time.Minute, "key:new") },
			Does: updatesV2},
		{Name: "the others follow", Does: updatesV1, Arrange: func(s Scene) {
			rotated(s, time.Minute, "key:new")
			s.V("v2").Record.Restart = nil
		}},
		{Name: "a version without pods needs none", Arrange: func(s Scene) {
			rotated(s, time.Minute, "key:new")
			s.V("v2").Record.Restart = nil
			s.V("v1").Drained(2*time.Hour).Pods(0, 0)
		}},
		{Name: "nothing begins while Temporal is unknown", Holds: Held(v1alpha1.HoldUnknown), Arrange: func(s Scene) {
			rotated(s, time.Minute, "key:new")
			s.Routing = state.Failed[state.Routing](Outage)
		}},
		{Name: "an old pod's poll does not count", Arrange: func(s Scene) { trying(s, time.Second) }},
		{Name: "the new pod polls", Does: updatesV2, Arrange: func(s Scene) {
			listPollers(s, "1@"+trying(s, time.Second).Name+"@")
		}},
		{Name: "it has polled, and is not ready", Arrange: func(s Scene) {
			pod := trying(s, time.Second)
			listPollers(s, pod.Name)
			pod.Status.Conditions = nil
		}},
		{Name: "it never polls", Says: "is ready, but does not poll",
			Arrange: func(s Scene) { trying(s, 2*time.Minute) }},
		{Name: "it crashes, and the report stays", Says: "exits with code 1", Arrange: func(s Scene) {
			pod := trying(s, time.Second)
			healthy := pod.Status
			pod.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				RestartCount: 2, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
			}}}
			if s.Save(); s.WhyDown(s.Version("v2")) != "" {
				t.Error("the version counts as down")
			}
			pod.Status = healthy
		}},
		{Name: "only the heartbeat of a new worker counts", Arrange: func(s Scene) {
			trying(s, time.Minute)
			listPollers(s, "worker")
			s.Heartbeats.Value = []state.Heartbeat{{Build: "v2", Queue: "orders", At: Now, Started: Ago(time.Hour)}}
		}},
		{Name: "a new worker sends a heartbeat", Does: updatesV2, Arrange: func(s Scene) {
			trying(s, time.Minute)
			listPollers(s, "worker")
			s.Heartbeats.Value = []state.Heartbeat{{Build: "v2", Queue: "orders", At: Now, Started: Ago(time.Second)}}
		}},
		{Name: "the next version waits for the rolling update", Arrange: func(s Scene) {
			trying(s, time.Minute)
			g := s.V("v2").Groups[0]
			g.Deployment = workload.PassTrial(g.Deployment)
		}},
		{Name: "the rolling update hangs", Says: "makes no progress", Arrange: func(s Scene) {
			trying(s, time.Hour)
			g := s.V("v2").Groups[0]
			g.Deployment = workload.PassTrial(g.Deployment)
		}},
	})
}
