package workload

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// ResourceDecision says whether a template's rendered resource should exist for one Deployment.
type ResourceDecision int

// The decisions.
const (
	// ResourceUnchanged leaves the resource as it is, present or not, while the version's status is unknown.
	ResourceUnchanged ResourceDecision = iota
	ResourceWanted
	ResourceUnwanted
)

// Host is a Deployment for which templates may be rendered.
type Host struct {
	Place
	// Version is the entry in the WorkerDeployment's status. Known is set if that entry is up to date.
	Version         v1alpha1.DeprecatedVersion
	Known, IsTarget bool
}

// DecideResource decides whether a Deployment gets a template's resource. A retired version loses its autoscaler,
// which would otherwise start its pods again, or stop the pod that answers queries. The autoscaler returns when the
// version has work.
func DecideResource(template v1alpha1.WorkerResourceTemplateSpec, scales bool, host Host) ResourceDecision {
	if !selects(template, host.Group) {
		return ResourceUnwanted
	}
	limited := len(template.VersionStatuses) > 0
	retired := scales && (host.Version.EligibleForDeletion || host.Version.AwakeUntil != nil)
	switch {
	case !limited && !retired && (host.Known || host.IsTarget):
		return ResourceWanted
	case !host.Known:
		return ResourceUnchanged
	case !retired && slices.Contains(template.VersionStatuses, host.Version.Status):
		return ResourceWanted
	}
	return ResourceUnwanted
}

// namedGroups returns the groups that a template is limited to. A template that names none is for all groups.
func namedGroups(template v1alpha1.WorkerResourceTemplateSpec) []string {
	if template.WorkerGroup != "" {
		return []string{template.WorkerGroup}
	}
	return template.WorkerGroups
}

// inTemplate returns the name by which a template selects the group.
func (g GroupName) inTemplate() string { return cmp.Or(string(g), "default") }

func selects(template v1alpha1.WorkerResourceTemplateSpec, group GroupName) bool {
	named := namedGroups(template)
	return len(named) == 0 || slices.Contains(named, group.inTemplate())
}
