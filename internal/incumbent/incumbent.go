// Package incumbent finds temporal-worker-controller in a cluster, and what it leaves behind.
package incumbent

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Name is its name, and the manager identity of its first releases.
	Name = "temporal-worker-controller"
	// LeaseName is its leader's Lease, and ours. So in one namespace, the two never act at once.
	LeaseName = "98e39f52.temporal.io"
	// OurHolder begins the identity with which a Rollcall holds that Lease.
	OurHolder = "rollcall/"
)

// Leader is a process of it that is at work.
type Leader struct {
	Pod client.ObjectKey
	// Namespaces are those that it serves. It is empty for all, and if its pod cannot be read.
	Namespaces []string
}

// Serves reports whether it acts in any of these namespaces, of which none means all.
func (l Leader) Serves(namespaces ...string) bool {
	return len(l.Namespaces) == 0 || len(namespaces) == 0 ||
		slices.ContainsFunc(namespaces, func(namespace string) bool { return slices.Contains(l.Namespaces, namespace) })
}

// Leaders returns one for each live Lease, in any namespace, that no Rollcall holds.
func Leaders(ctx context.Context, reader client.Reader) ([]Leader, error) {
	var leases coordinationv1.LeaseList
	if err := reader.List(ctx, &leases, client.MatchingFields{"metadata.name": LeaseName}); err != nil {
		return nil, err
	}
	var leaders []Leader
	for _, lease := range leases.Items {
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		if strings.HasPrefix(holder, OurHolder) || !Held(lease.Spec, time.Now()) {
			continue
		}
		name, _, _ := strings.Cut(holder, "_") // A UUID follows the host's name.
		leader, pod := Leader{Pod: client.ObjectKey{Namespace: lease.Namespace, Name: name}}, &corev1.Pod{}
		if reader.Get(ctx, leader.Pod, pod) == nil {
			leader.Namespaces = watched(pod.Spec)
		}
		leaders = append(leaders, leader)
	}
	return leaders, nil
}

// Held reports whether somebody has renewed a Lease in time.
func Held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	term := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && now.Before(lease.RenewTime.Add(term))
}

func watched(pod corev1.PodSpec) []string {
	list := Variable(pod, "WATCH_NAMESPACES")
	for _, container := range pod.Containers {
		words := strings.Fields(strings.ReplaceAll(strings.Join(container.Args, " "), "=", " "))
		if i := slices.IndexFunc(words, func(word string) bool { return strings.TrimLeft(word, "-") == "watch-namespaces" }); i >= 0 && i+1 < len(words) && words[i+1][0] != '-' {
			list = words[i+1]
		}
	}
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// Variable is the literal value that some container gives a variable.
func Variable(pod corev1.PodSpec, name string) string {
	for _, container := range pod.Containers {
		if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			return container.Env[i].Value
		}
	}
	return ""
}

// FormerIdentities are the ways in which its earlier releases spelt a manager identity: without the
// UID of their namespace, and before that by the controller's name alone.
func FormerIdentities(identity string) []string {
	const uidLength = 36
	if i := strings.LastIndex(identity, "/"); i > 0 && len(identity)-i-1 == uidLength {
		return []string{identity[:i], Name}
	}
	return []string{Name}
}
