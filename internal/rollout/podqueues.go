package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Workers often poll a queue of their own, for activities that must run on one host. Temporal never takes
// a queue off a version, so each pod that is replaced leaves one behind that nobody will poll again.

// Queues are the task queues that the version should poll now, if they are known.
func (v *Version) Queues() []Queue {
	return slices.DeleteFunc(Without(v.Details.Value.Queues, v.Record.AbandonedQueues), func(q Queue) bool {
		return v.Ignores(q) || v.namedAfterPod(q) && !slices.ContainsFunc(v.ActivePods(), q.hasNameOf)
	})
}

// SharedQueues are those of its Queues that another version may be expected to poll too.
func (v *Version) SharedQueues() []Queue { return slices.DeleteFunc(v.Queues(), v.namedAfterPod) }

// HasPodQueues reports whether the version has polled a queue that is named after one of its pods.
func (v *Version) HasPodQueues() bool {
	return slices.ContainsFunc(v.Details.Value.Queues, v.namedAfterPod)
}

func (q Queue) hasNameOf(pod *corev1.Pod) bool { return strings.Contains(q.Name, pod.Name) }

// generatedSuffix is what Kubernetes adds to a Deployment's name: the hash of a ReplicaSet, and five random
// characters. A name that would be too long loses the dash between them.
var generatedSuffix = regexp.MustCompile(`^([b-df-hj-np-tv-xz24-9]{1,10}-|[b-df-hj-np-tv-xz24-9]{10})[b-df-hj-np-tv-xz24-9]{5}([^a-z0-9]|$)`)

func (v *Version) namedAfterPod(q Queue) bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool {
		deployment := cmp.Or(g.Deployment, g.Saved)
		if deployment == nil || !strings.Contains(q.Name, deployment.Name) {
			return false
		}
		return slices.ContainsFunc(strings.Split(q.Name, deployment.Name+"-")[1:], generatedSuffix.MatchString)
	})
}

var podNameEnding = regexp.MustCompile(`-[b-df-hj-np-tv-xz24-9]{8,10}-[b-df-hj-np-tv-xz24-9]{5}([^a-z0-9]|$)`)

// NamedAfterAnyPod is for a queue of a version that may be gone, with the name of its Deployment.
func (s *Snapshot) NamedAfterAnyPod(q Queue) bool {
	// A long name is cut to this length.
	return strings.Contains(q.Name, fmt.Sprintf("%.10s", s.Spec.Worker.Name)) && podNameEnding.MatchString(q.Name)
}

func (v *Version) Ignores(q Queue) bool {
	return slices.ContainsFunc(v.ignoredQueues, func(pattern string) bool { return matchesPattern(pattern, q.Name) })
}

// matchesPattern knows only *, for any text. Queue names have slashes and brackets, which rules out path.Match.
func matchesPattern(pattern, name string) bool {
	prefix, rest, wild := strings.Cut(pattern, "*")
	name, matches := strings.CutPrefix(name, prefix)
	if !wild {
		return matches && name == ""
	}
	for matches {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, matches = strings.Cut(name, part)
	}
	return false
}
