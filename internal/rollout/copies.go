package rollout

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// CopyVerdict is what should become of a template's copy for one Deployment.
type CopyVerdict int

// The verdicts.
const (
	// CopyStays as it is, present or not, while the version's status is unknown.
	CopyStays CopyVerdict = iota
	CopyWanted
	CopyUnwanted
)

// Host is a Deployment that may get copies.
type Host struct {
	workload.Place
	// Version is how the WorkerDeployment's status lists it, and Known whether that is up to date.
	Version         v1alpha1.DeprecatedVersion
	Known, IsTarget bool
}

// JudgeCopy decides whether a Deployment gets a copy. An autoscaler's goes when its version is scaled
// down for good, lest it revive it, and returns when the version is given pods again.
func JudgeCopy(template v1alpha1.WorkerResourceTemplateSpec, scales bool, host Host) CopyVerdict {
	if groups := template.WorkerGroups; len(groups) > 0 && !slices.Contains(groups, cmp.Or(string(host.Group), "default")) {
		return CopyUnwanted
	}
	limited, retired := len(template.VersionStatuses) > 0, scales && host.Version.EligibleForDeletion
	switch {
	case !limited && !retired && (host.Known || host.IsTarget):
		return CopyWanted
	case !host.Known:
		return CopyStays
	case !retired && slices.Contains(template.VersionStatuses, host.Version.Status):
		return CopyWanted
	}
	return CopyUnwanted
}
