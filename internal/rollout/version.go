package rollout

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Version is one build, as Kubernetes and Temporal know it.
type Version struct {
	Build BuildID
	// Groups are sorted by name. A version that only Temporal knows has none.
	Groups []*Group
	// Record is what we stored about the version, if Remembered.
	Record      Record
	HasRevision bool
	// RevisionHash identifies the data that we last stored.
	RevisionHash string
	// HasRecord is set if a record was found, and HasExtraRevisions if the version has more than one revision.
	HasRecord, HasExtraRevisions bool

	Registration Reading[Registration]
	// OnOldConnection is set if the version is registered through a Connection that the spec has left,
	// on a server of which we know nothing else.
	OnOldConnection bool
	Details         Reading[Details]
	Pinned          Reading[Pinned]
	// Gates are the latest runs of the gate, by task queue.
	Gates map[string]Reading[GateRun]
	// PollerGaps has the queues that list no poller of this version.
	PollerGaps map[Queue]PollerGap

	// FirstSeenStarting is what StartingSince returned in the last pass.
	FirstSeenStarting time.Time
	// FirstPromotedAt is set if we made the version current in this pass, for the first time.
	FirstPromotedAt time.Time
	// ignoredQueues are the spec's patterns.
	ignoredQueues []string

	// PinnedCount is read for a target that is withdrawn.
	PinnedCount Reading[int64]
	// UnsavedVerdict is one that could not be stored yet.
	UnsavedVerdict *Verdict

	// DeleteFailure is Temporal's last refusal to delete the version's record.
	DeleteFailure *FailedAttempt
	// TemplateErr is the API server's refusal, in this pass, of the pod template.
	TemplateErr *Error
}

// PollerGap is a time in which a queue has listed no poller of a version.
type PollerGap struct {
	// Since is zero if the workers were found dead before it began.
	Since time.Time
	// StartUnknown is set if it began while we were not looking. The workers may be long dead.
	StartUnknown bool
}

// Registration is Temporal's summary of a version.
type Registration struct {
	Status  v1alpha1.VersionStatus
	Created time.Time
	// EverRouted is whether the version has been current or ramping. Status cannot tell: a server
	// that reactivates versions calls one Draining merely because a gate ran on it.
	EverRouted bool
	// BecameCurrent is when it last became current, and Deactivated when it last lost its traffic.
	BecameCurrent, Deactivated time.Time
	DrainedSince               time.Time
}

// Details is what only a read of the version itself tells.
type Details struct {
	// Queues are all that the version has ever polled, sorted.
	Queues []Queue
	// HasMetadata is whether its metadata names a controller.
	HasMetadata bool
	// DrainedSince is set if the version itself says that it is drained.
	DrainedSince time.Time
}

// Pinned is the open workflows that can run on no other version.
type Pinned struct {
	// Any is whether there are any, gates aside. Example is the ID of the oldest, where it is known.
	Any     bool
	Example string
	Gates   []Execution
}

// Execution is one run of a workflow.
type Execution struct{ WorkflowID, RunID string }

// FailedAttempt is a failed action: when it was last tried, and since when it has failed in this way.
type FailedAttempt struct {
	Err       *Error
	At, Since time.Time
}

// Group is one worker group of one version.
type Group struct {
	Name workload.GroupName
	// Deployment is nil if there is none. It belongs to a cache: copy it before changing it.
	Deployment *appsv1.Deployment
	// Saved is the Deployment as its revision holds it.
	Saved *appsv1.Deployment
	// KnownSaved is the Deployment, if that is known to be as it is remembered.
	KnownSaved *appsv1.Deployment
	// NameTaken is set if there is no Deployment, and somebody else's has the name that it would get.
	NameTaken bool
	// ScalesFromZero is set under an autoscaler that scales up from zero when work arrives.
	ScalesFromZero bool
	Pods           []*corev1.Pod
	// Missing is what its pods need to start, and does not exist.
	Missing []workload.Source
	// LastPatch identifies the change that we made to the Deployment's settings in this pass.
	LastPatch string
}

// Include returns a group of the version, adding it if it is new.
func (v *Version) Include(name workload.GroupName) *Group {
	i, found := slices.BinarySearchFunc(v.Groups, name, func(g *Group, n workload.GroupName) int { return cmp.Compare(g.Name, n) })
	if !found {
		v.Groups = slices.Insert(v.Groups, i, &Group{Name: name})
	}
	return v.Groups[i]
}

// Status is empty while the version's registration is unknown.
func (v *Version) Status() v1alpha1.VersionStatus {
	if v.Registration.Presence == Absent {
		return v1alpha1.VersionNotRegistered
	}
	return v.Registration.Value.Status
}

// Wanted is the number of pods asked for, in all groups.
func (v *Version) Wanted() int32 { return v.sum((*Group).Wanted) }

// Ready is the number of pods that are ready, in all groups.
func (v *Version) Ready() int32 { return v.sum((*Group).Ready) }

// HasDeployment reports whether any group has one.
func (v *Version) HasDeployment() bool {
	return slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Deployment != nil })
}

// ScaledToZero reports whether every group has a Deployment, and none is meant to have pods.
func (v *Version) ScaledToZero() bool {
	return len(v.Groups) > 0 && !slices.ContainsFunc(v.Groups, func(g *Group) bool { return !g.Live() || g.Wanted() > 0 })
}

// Stopped reports whether the version is ours, and no container of it runs.
func (v *Version) Stopped() bool { return len(v.Groups) > 0 && v.sum((*Group).running) == 0 }

// Image is the one that the first container really runs, or last ran.
func (v *Version) Image() string {
	for _, g := range v.Groups {
		if deployment := cmp.Or(g.Deployment, g.Saved); deployment != nil {
			return workload.Image(&deployment.Spec.Template)
		}
	}
	return ""
}

func (v *Version) sum(count func(*Group) int32) (total int32) {
	for _, g := range v.Groups {
		total += count(g)
	}
	return total
}

// Wanted is the number of pods that the Deployment asks for.
func (g *Group) Wanted() int32 {
	if !g.Live() || g.Deployment.Spec.Replicas == nil {
		return 0
	}
	return *g.Deployment.Spec.Replicas
}

// LastSeen is the Deployment as it should be remembered and restored; nil if it never existed.
func (g *Group) LastSeen() *appsv1.Deployment {
	if g.Deployment == nil {
		return g.Saved
	}
	return workload.Sanitize(g.Deployment)
}

// Restored is the Deployment to create in place of one that was deleted. A paused one would start no pod.
func (g *Group) Restored() *appsv1.Deployment {
	deployment := g.Saved.DeepCopy()
	deployment.Spec.Paused = false
	return deployment
}

// ChangedSinceSaved reports whether the Deployment is other than its revision holds it.
func (g *Group) ChangedSinceSaved() bool {
	return g.Deployment != nil && g.Deployment != g.KnownSaved && !Semantic.DeepEqual(g.LastSeen(), g.Saved)
}

func (g *Group) Live() bool { return g.Deployment != nil && g.Deployment.DeletionTimestamp == nil }
