package state

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Finalizer keeps a WorkerDeployment until its deletion policy is carried out. It also keeps a Connection that is in
// use.
const Finalizer = "temporal.io/delete-protection"

// Deletion says how an object is being deleted.
type Deletion struct {
	Policy v1alpha1.DeletionPolicy
	// Foreground is set while the garbage collector deletes every child that it finds.
	Foreground bool
	// NamespaceGone is set if the whole namespace is being deleted.
	NamespaceGone bool
	// WritesFailingSince is zero unless a write of the last reconcile failed.
	WritesFailingSince time.Time
}

func parseDeletion(wd *metav1.ObjectMeta, policy v1alpha1.DeletionPolicy) *Deletion {
	if wd.DeletionTimestamp == nil {
		return nil
	}
	deletion := &Deletion{
		Policy:     policy,
		Foreground: slices.Contains(wd.Finalizers, metav1.FinalizerDeleteDependents),
	}
	if slices.Contains(wd.Finalizers, metav1.FinalizerOrphanDependents) {
		deletion.Policy = v1alpha1.DeletionOrphan
	}
	return deletion
}

// ForceDeletionPatch is the argument of kubectl patch that makes a deletion stop waiting. It is quoted for a shell.
const ForceDeletionPatch = `'{"spec":{"sunset":{"deletionPolicy":"Force"}}}'`
