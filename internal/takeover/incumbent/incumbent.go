// Package incumbent detects the upstream controller, temporal-worker-controller, in a cluster, and the objects
// that it leaves behind after it is removed.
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
	// Name is the name of the upstream controller. Its first releases also used Name as their manager identity.
	Name = "temporal-worker-controller"
	// LeaseName is the leader election Lease of both the upstream controller and Rollcall. If the two are installed
	// in the same namespace, they are therefore never active at the same time.
	LeaseName = "98e39f52.temporal.io"
	// OurHolder is the prefix of the Lease's holder identity when Rollcall holds the Lease.
	OurHolder = "rollcall/"
)

// Held reports whether a Lease has a holder and has not expired.
func Held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && now.Before(lease.RenewTime.Add(duration))
}

// Variable returns the literal value of an environment variable, from the first container that sets it.
func Variable(pod corev1.PodSpec, name string) string {
	for _, container := range pod.Containers {
		if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			return container.Env[i].Value
		}
	}
	return ""
}

// FormerIdentities returns the forms that a manager identity had in earlier releases of the upstream controller. For
// "release/namespace/UID" those are "release/namespace" and the constant Name.
func FormerIdentities(identity string) []string {
	const uidLength = 36
	if i := strings.LastIndex(identity, "/"); i > 0 && len(identity)-i-1 == uidLength {
		return []string{identity[:i], Name}
	}
	return []string{Name}
}
