package state

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/autoscale"
	"github.com/rollcall/rollcall/internal/workload"
)

// BuildID names a version.
type BuildID = workload.BuildID

// Spec is a WorkerDeployment's spec, parsed and with its defaults.
type Spec struct {
	Worker     workload.Worker
	Generation int64
	Connection ConnectionRef
	// HasFinalizer is whether the object has our finalizer.
	HasFinalizer bool
	// Deletion is set once the object has been deleted.
	Deletion *Deletion
	// Annotations are those of the object. Steering requests are among them. They belong to a cache.
	Annotations map[string]string

	// Invalid says why the fields below cannot be used. While it is set, nothing is rolled out or retired.
	Invalid error

	Groups           []workload.Group
	SharedLabels     map[string]string // The deploymentLabels that apply to every group.
	IgnoredQueues    []string
	CustomBuildID    BuildID
	Strategy         v1alpha1.Strategy
	Steps            []Step
	Gate             *Gate
	Analysis         *analysis.Policy
	Health           v1alpha1.Health
	RollbackWindow   time.Duration
	ProgressDeadline time.Duration
	ScaledownDelay   time.Duration
	DeleteDelay      time.Duration
	WakeOnQuery      bool
	// Versioned are the ConfigMaps with that policy which the pod templates refer to. Once Snapshot.ResolveTarget has set
	// Snapshots, the Groups read those instead.
	Versioned workload.SourceUses
	Snapshots workload.ConfigSnapshots

	configuration  []v1alpha1.ConfigurationSource
	policies       map[workload.Source]v1alpha1.ConfigurationPolicy
	deletionPolicy v1alpha1.DeletionPolicy
	autoscaling    map[workload.GroupName]autoscale.Policy
	// warnings are those that depend on nothing but the spec.
	warnings []v1alpha1.Warning
	// These are computed from the groups' pod templates.
	usualBuildID, alternateBuildID BuildID
	templateHashes                 map[workload.GroupName]string
}

// Step is a share of the traffic, held for a time.
type Step struct {
	Share    Percent
	Pause    time.Duration
	Gate     *Gate
	Approval *v1alpha1.Approval
}

func (s *Spec) setGroups(groups []workload.Group) {
	if s.Groups = groups; len(groups) == 0 {
		return
	}
	s.usualBuildID, s.alternateBuildID = workload.ComputeBuildID(groups), workload.AlternateBuildID(groups)
	s.templateHashes = map[workload.GroupName]string{}
	for _, group := range groups {
		s.templateHashes[group.Name] = workload.TemplateHash(&group.Spec.Template)
	}
}

// SameRelease reports whether two specs describe the same pods with the same build ID.
func (s Spec) SameRelease(other Spec) bool {
	return s.CustomBuildID == other.CustomBuildID && maps.Equal(s.templateHashes, other.templateHashes)
}

// With returns the spec with newer metadata of the same generation, without parsing the spec again.
func (s Spec) With(metadata *metav1.ObjectMeta) Spec {
	s.HasFinalizer, s.Annotations = slices.Contains(metadata.Finalizers, Finalizer), metadata.Annotations
	s.Deletion = parseDeletion(metadata, s.deletionPolicy)
	if s.Deletion != nil {
		s.ScaledownDelay, s.DeleteDelay = 0, 0 // The delays exist for a rollback, which is no longer possible.
	}
	return s
}

// Group returns nil for a group that is not in the spec.
func (s Spec) Group(name workload.GroupName) *workload.Group {
	for i := range s.Groups {
		if s.Groups[i].Name == name {
			return &s.Groups[i]
		}
	}
	return nil
}

// Manual reports whether only a person may move traffic.
func (s Spec) Manual() bool { return s.Strategy == v1alpha1.StrategyManual }
