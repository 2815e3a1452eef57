// Package incumbent finds temporal-worker-controller in a cluster, and what it leaves behind.
package incumbent

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	// Name is its name, and the manager identity of its first releases.
	Name = "temporal-worker-controller"
	// LeaseName is its leader's Lease, and ours. So in one namespace, the two never act at once.
	LeaseName = "98e39f52.temporal.io"
	// OurHolder begins the identity with which a Rollcall holds that Lease.
	OurHolder = "rollcall/"
)

// Held reports whether somebody has renewed a Lease in time.
func Held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	term := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && now.Before(lease.RenewTime.Add(term))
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
