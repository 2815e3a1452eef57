package rollout

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// decideConfigSnapshots keeps a snapshot and its backup for as long as a version may start a pod that reads it.
func decideConfigSnapshots(s *state.Snapshot) (result plan.Result) {
	needed, saved := sets.New[string](), sets.New[string]()
	for _, v := range s.Versions {
		for _, snapshot := range s.NeededSnapshots(v) {
			needed.Insert(snapshot.Name)
			found, hasBackup := s.Configuration.Snapshots[snapshot.Name], s.Configuration.Backups[snapshot.Name] != nil
			source := s.Configuration.Versioned[workload.Source{Kind: workload.ConfigMap, Name: snapshot.Source}]
			switch {
			case !found.Known(), found.Value && hasBackup, saved.Has(snapshot.Name):
			case found.Present(), hasBackup, source.Value == snapshot.Name:
				saved.Insert(snapshot.Name)
				result.Add(plan.Do(plan.SaveConfigSnapshot{Subject: plan.Of(v), Snapshot: snapshot}))
			default:
				result.Add(plan.Problem(v1alpha1.ReasonConfigurationMissing, v.Build,
					"Version %s cannot start a new pod: its snapshot of ConfigMap %q and the backup are both gone. "+
						"Create the ConfigMap %s with the content that this version had.",
					v.Build, snapshot.Source, snapshot.Name))
			}
		}
	}
	result.Add(deleteUnusedSnapshots(s, needed))
	return result
}

func deleteUnusedSnapshots(s *state.Snapshot, needed sets.Set[string]) (result plan.Result) {
	// A restore from backup may bring the snapshots and the revisions before the Deployments.
	beingRestored := func(v *state.Version) bool { return v.HasRevision && len(v.Groups) == 0 }
	if len(s.Configuration.Backups) == 0 || !s.Routing.Known() || !s.DescribesTarget() && !s.LacksSource() ||
		slices.ContainsFunc(s.Versions, beingRestored) {
		return result
	}
	stillRead := snapshotsStillRead(s)
	for _, name := range slices.Sorted(maps.Keys(s.Configuration.Backups)) {
		backup := s.Configuration.Backups[name]
		switch oldEnough := backup.CreationTimestamp.Add(s.Settings.PollerFreshness); {
		case needed.Has(name), stillRead.Has(name):
		case s.Now.Before(oldEnough):
			result.Add(plan.RequeueIfFuture(s, oldEnough))
		default:
			result.Add(plan.Do(plan.DeleteConfigSnapshot{Backup: backup}))
		}
	}
	return result
}

// snapshotsStillRead returns those of pods that are being replaced in place, and those of unmanaged Deployments.
func snapshotsStillRead(s *state.Snapshot) sets.Set[string] {
	names := sets.New[string]()
	add := func(annotations map[string]string) {
		names.Insert(slices.Collect(maps.Values(workload.SnapshotsIn(annotations)))...)
	}
	for _, deployment := range s.Unmanaged {
		add(deployment.Spec.Template.Annotations)
	}
	for _, v := range s.Versions {
		for _, pod := range v.ActivePods() {
			add(pod.Annotations)
		}
	}
	return names
}
