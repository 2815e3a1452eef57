package state

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Workers often poll a queue that is named after their pod, for activities that must run on one host. Temporal never
// removes a queue from a version. So each replaced pod leaves a queue behind that nobody will poll again.

// Queues returns the task queues that the version should poll now. It is empty while Details is unknown.
func (v *Version) Queues() []Queue {
	return slices.DeleteFunc(Without(v.Details.Value.Queues, v.Record.AbandonedQueues), func(q Queue) bool {
		return v.Ignores(q) || v.namedAfterPod(q) && !slices.ContainsFunc(v.ActivePods(), q.hasNameOf)
	})
}

// SharedQueues returns the Queues that are not named after a pod. Another version can be expected to poll these.
func (v *Version) SharedQueues() []Queue { return slices.DeleteFunc(v.Queues(), v.namedAfterPod) }

// HasPodQueues reports whether the version has polled a queue that is named after one of its pods.
func (v *Version) HasPodQueues() bool {
	return slices.ContainsFunc(v.Details.Value.Queues, v.namedAfterPod)
}

func (q Queue) hasNameOf(pod *corev1.Pod) bool { return strings.Contains(q.Name, pod.Name) }

// generatedSuffix matches what Kubernetes adds to a Deployment's name to name a pod: the ReplicaSet's hash, and five
// random characters. If the name would be too long, the dash between them is cut off.
var generatedSuffix = regexp.MustCompile(
	`^([b-df-hj-np-tv-xz24-9]{1,10}-|[b-df-hj-np-tv-xz24-9]{10})[b-df-hj-np-tv-xz24-9]{5}([^a-z0-9]|$)`)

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

// NamedAfterAnyPod reports whether a queue is named after a pod of any version, even of one that no longer exists.
func (s *Snapshot) NamedAfterAnyPod(q Queue) bool {
	// A Deployment's name has at least the first ten characters of the object's name.
	return strings.Contains(q.Name, fmt.Sprintf("%.10s", s.Spec.Worker.Name)) && podNameEnding.MatchString(q.Name)
}

// Ignores reports whether spec.workerOptions.ignoreTaskQueues matches a queue.
func (v *Version) Ignores(q Queue) bool {
	return slices.ContainsFunc(v.ignoredQueues, func(pattern string) bool { return matchesPattern(pattern, q.Name) })
}

// matchesPattern supports only *, which matches any text. path.Match would give a meaning to the slashes and brackets
// that queue names can have.
func matchesPattern(pattern, name string) bool {
	prefix, rest, wild := strings.Cut(pattern, "*")
	name, matches := strings.CutPrefix(name, prefix)
	if !wild {
		return matches && name == ""
	}
	for matches {
		var part string
		part, rest, wild = strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, matches = strings.Cut(name, part)
	}
	return false
}
