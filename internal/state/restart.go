package state

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// RestartRecord is what is needed to restart a version's pods when a source with the policy Restart changes.
type RestartRecord struct {
	// Fingerprints has, by Source.ID, the content that the pods have, or will have after Restart.
	Fingerprints map[string]Fingerprint `json:"fingerprints,omitempty"`
	Restart      *Restart               `json:"restart,omitempty"`
}

// Fingerprint is a keyed hash of a source's content, in the form KEY:HASH. KEY identifies the key.
type Fingerprint string

// Comparable reports whether two fingerprints were made with the same key. Only then does a difference mean that the
// content has changed.
func (f Fingerprint) Comparable(other Fingerprint) bool {
	key, _, _ := strings.Cut(string(f), ":")
	return strings.HasPrefix(string(other), key+":")
}

// Restart is a restart that has not ended.
type Restart struct {
	// Since is when the last change was recorded.
	Since metav1.MicroTime `json:"since"`
	// Sources has the Source.ID of each object that has changed.
	Sources []string `json:"sources"`
	// Failure says why the restart has stopped. It stays until the restart goes on, although a crashing pod looks healthy
	// from time to time.
	Failure string `json:"failure,omitempty"`
}

// Annotation is the value of workload.AnnotationRestart on the restarted pods.
func (r *Restart) Annotation() string { return r.Since.UTC().Format(time.RFC3339Nano) }

// RestartSources returns the objects with the policy Restart that these versions' pods refer to. A group without pods
// needs no restart, so it does not count.
func (s *Snapshot) RestartSources(versions ...*Version) workload.SourceUses {
	if len(s.Spec.policies) == 0 {
		return nil
	}
	all := workload.SourceUses{}
	for _, v := range versions {
		for _, g := range v.Groups {
			for source, required := range g.Sources() {
				if s.Spec.PolicyOf(source) == v1alpha1.ConfigurationRestart {
					all[source] = all[source] || required
				}
			}
		}
	}
	return all
}

// Sources returns the ConfigMaps and Secrets that the group's pods refer to, without configuration snapshots. It is
// empty for a group that wants no pods.
func (g *Group) Sources() workload.SourceUses {
	if g.Wanted() == 0 {
		return nil
	}
	uses := workload.SourceUses{}
	uses.Add(&g.Deployment.Spec.Template.Spec)
	for _, name := range g.snapshots() {
		delete(uses, workload.Source{Kind: workload.ConfigMap, Name: name})
	}
	maps.DeleteFunc(uses, func(source workload.Source, _ bool) bool { return !workload.IsObjectName(source.Name) })
	return uses
}

// restarted reports whether a pod is from the last restart that its Deployment has begun.
func (g *Group) restarted(pod *corev1.Pod) bool {
	const key = workload.AnnotationRestart
	return pod.Annotations[key] == g.Deployment.Spec.Template.Annotations[key]
}

func (g *Group) isTrialPod(pod *corev1.Pod) bool {
	return workload.InTrial(g.Deployment) && g.restarted(pod)
}

// RestartedPods returns a copy of a live group with only the pods of its last restart, and the number of other pods.
func (g *Group) RestartedPods() (restarted *Group, others int32) {
	only := *g
	only.Pods = slices.DeleteFunc(slices.Clone(g.Pods), func(pod *corev1.Pod) bool {
		return !active(pod) || !g.restarted(pod)
	})
	return &only, g.count(active) - int32(len(only.Pods))
}

// AwaitsTrialPoll reports whether a restart of the version waits for its ready pod to poll.
func (v *Version) AwaitsTrialPoll() bool {
	return v.Record.Restart != nil && slices.ContainsFunc(v.Groups, func(g *Group) bool {
		return g.count(func(pod *corev1.Pod) bool { return g.isTrialPod(pod) && PodReady(pod) }) > 0
	})
}

// PodPolls reports whether a pod is ready, and Temporal has seen it poll.
//
// Workers with an identity of their own choice cannot be found among the pollers. For those, the heartbeat of a worker
// that started after the pod counts.
func (s *Snapshot) PodPolls(v *Version, pod *corev1.Pod) bool {
	if !PodReady(pod) {
		return false
	}
	if s.PollersNamePods(v) {
		return slices.ContainsFunc(v.Queues(), func(q Queue) bool {
			return slices.ContainsFunc(s.Queues[q].Value.Pollers[v.Build], func(identity string) bool {
				return strings.Contains(identity, pod.Name)
			})
		})
	}
	return slices.ContainsFunc(s.Heartbeats.Value, func(beat Heartbeat) bool {
		return beat.Build == v.Build && !beat.At.IsZero() && !beat.Started.Before(pod.CreationTimestamp.Time) &&
			slices.ContainsFunc(v.Queues(), func(q Queue) bool { return q.Name == beat.Queue && s.Polls(v, q) })
	})
}

// PollersNamePods reports whether the identities of a version's workers have the names of their pods.
func (s *Snapshot) PollersNamePods(v *Version) bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool {
		return slices.ContainsFunc(v.Queues(), func(q Queue) bool { return s.PolledBy(v, g, q) })
	})
}
