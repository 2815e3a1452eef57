package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// QuietTime is how long the configuration must stay the same before Rollcall acts on it. So objects that are applied
// together cause one version or one restart, in whatever order they arrive.
const QuietTime = 10 * time.Second

// AllSources is the name in spec.configuration that stands for every object of a kind.
const AllSources = "*"

// PolicyOf returns the policy of a whole ConfigMap or Secret. It is empty if spec.configuration has none.
func (s Spec) PolicyOf(source workload.Source) v1alpha1.ConfigurationPolicy {
	return cmp.Or(s.policies[source], s.policies[workload.Source{Kind: source.Kind, Name: AllSources}])
}

// configuration parses spec.configuration into a spec that has its groups.
func (p *specParser) configuration(in []v1alpha1.ConfigurationSource, spec *Spec) {
	if len(in) == 0 {
		return
	}
	spec.policies, spec.Versioned = map[workload.Source]v1alpha1.ConfigurationPolicy{}, workload.SourceUses{}
	for i, entry := range in {
		source := workload.Source{Kind: workload.SourceKind(entry.Kind), Name: entry.Name}
		if entry.Policy == v1alpha1.ConfigurationVersioned && source.Kind != workload.ConfigMap {
			p.refuse(fmt.Sprintf("spec.configuration[%d].policy", i), "only a ConfigMap can be Versioned; use Restart")
			continue
		}
		spec.policies[source] = entry.Policy
	}
	spec.configuration = in
	for _, group := range spec.Groups {
		spec.Versioned.Add(&group.Spec.Template.Spec)
	}
	restarted := 0
	maps.DeleteFunc(spec.Versioned, func(source workload.Source, _ bool) bool {
		if spec.PolicyOf(source) == v1alpha1.ConfigurationRestart {
			restarted++
		}
		return spec.PolicyOf(source) != v1alpha1.ConfigurationVersioned || !workload.IsObjectName(source.Name)
	})
	if max(restarted, len(spec.Versioned)) > workload.MaxSources {
		p.refuse("spec.configuration", fmt.Sprintf(
			"a policy may apply to at most %d objects; name those that need it, instead of %q",
			workload.MaxSources, AllSources))
	}
}

// unusedConfiguration warns of the entries of spec.configuration that name an object which no pod refers to.
func (s *Snapshot) unusedConfiguration() (warnings []v1alpha1.Warning) {
	connection := s.Connections[s.Spec.Connection]
	if len(s.Spec.configuration) == 0 || !connection.Present() || s.Spec.Invalid != nil {
		return nil
	}
	used := workload.SourceUses{}
	maps.Copy(used, s.Spec.Versioned)
	maps.Copy(used, s.RestartSources(s.Versions...))
	for _, group := range s.Spec.Groups {
		used.Add(&s.Spec.Worker.Render(s.Target, group, connection.Value).Spec.Template.Spec)
	}
	for i, entry := range s.Spec.configuration {
		source := workload.Source{Kind: workload.SourceKind(entry.Kind), Name: entry.Name}
		if _, found := used[source]; !found && entry.Name != AllSources {
			warnings = append(warnings, v1alpha1.Warning{
				Reason: v1alpha1.ReasonFieldIgnored, Field: fmt.Sprintf("spec.configuration[%d]", i),
				Message: fmt.Sprintf("No pod refers to %s, so its changes do nothing. Correct the name, or remove the entry.",
					source),
			})
		}
	}
	return warnings
}

// Configuration is what was read for spec.configuration. It holds no content.
type Configuration struct {
	// Versioned has the name of the snapshot that each of Spec.Versioned would get now. VersionedSince is when those or
	// the spec last changed.
	Versioned      map[workload.Source]Reading[string]
	VersionedSince time.Time
	// Fingerprints has an entry for each of the RestartSources. FingerprintsSince is when they last changed.
	Fingerprints      map[workload.Source]Reading[Fingerprint]
	FingerprintsSince time.Time

	// Snapshots has the ConfigMap of each of the NeededSnapshots, by name. It is Absent unless it has the right content.
	// The value says whether it is immutable too.
	Snapshots map[string]Reading[bool]
	// Backups has the ControllerRevisions that hold a copy of a snapshot, by the snapshot's name. They belong to a cache.
	Backups map[string]*appsv1.ControllerRevision
}

func (c Configuration) readErrors() []*Error {
	errs := slices.Concat(errorsIn(c.Versioned), errorsIn(c.Fingerprints), errorsIn(c.Snapshots))
	slices.SortFunc(errs, func(a, b *Error) int { return cmp.Compare(a.Message, b.Message) })
	return errs
}

func errorsIn[K comparable, V any](readings map[K]Reading[V]) (errs []*Error) {
	for _, reading := range readings {
		if reading.Err != nil {
			errs = append(errs, reading.Err)
		}
	}
	return errs
}

// Snapshots returns the configuration snapshots that the version's Deployments read, or would read if restored.
func (v *Version) Snapshots() (all workload.ConfigSnapshots) {
	for _, g := range v.Groups {
		if own := g.snapshots(); all == nil {
			all = own
		} else {
			maps.Copy(all, own)
		}
	}
	return all
}

func (g *Group) snapshots() workload.ConfigSnapshots {
	if deployment := cmp.Or(g.Deployment, g.Saved); deployment != nil {
		return workload.SnapshotsIn(deployment.Spec.Template.Annotations)
	}
	return nil
}

// NeededSnapshots returns the configuration snapshots that must exist for a version.
func (s *Snapshot) NeededSnapshots(v *Version) (needed []workload.ConfigSnapshot) {
	for _, g := range v.Groups {
		needed = append(needed, g.snapshots().Sorted()...)
	}
	if v.Build == s.Target && s.DescribesTarget() {
		needed = append(needed, s.Spec.Snapshots.Sorted()...)
	}
	slices.SortFunc(needed, func(a, b workload.ConfigSnapshot) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(needed)
}

// HasTargetSnapshots reports whether the pods that the spec describes would find their configuration snapshots.
func (s *Snapshot) HasTargetSnapshots() bool {
	for _, name := range s.Spec.Snapshots {
		if !s.Configuration.Snapshots[name].Present() {
			return false
		}
	}
	return true
}
