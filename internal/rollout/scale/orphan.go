package scale

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Orphan removes our owner reference from every Deployment, so that they outlive the deleted object. A foreground
// deletion may have deleted some already. Those are created again, without an owner. done is set when nothing is left
// to do or to wait for.
//
// The revisions are deleted with the object, so each Deployment carries its version's record to the next owner.
func Orphan(s *state.Snapshot) (result plan.Result, done bool) {
	waiting := s.Spec.Deletion.Foreground
	isOurs := func(owner metav1.OwnerReference) bool { return owner.UID == s.Spec.Worker.UID }
	for _, v := range s.Versions {
		mustSurvive := s.Spec.Deletion.Policy == v1alpha1.DeletionOrphan && v.Record.RetiredAt.IsZero()
		for _, g := range v.Groups {
			switch {
			case g.Live():
				to := withRecord(g.Deployment.DeepCopy(), v.Record)
				to.OwnerReferences = slices.DeleteFunc(to.OwnerReferences, isOurs)
				result.Add(update(v, g, to))
			case mustSurvive && g.Deployment != nil:
				waiting = true // It is being deleted, and its name is not free yet.
			case mustSurvive && g.Saved != nil:
				replicas := wantedReplicas(s, v, g, state.RoleRouted, nil)
				result.Add(create(s, v, g, withRecord(g.Restored(), v.Record), replicas))
			}
		}
	}
	return result, len(result.Actions) == 0 && !waiting
}

func withRecord(deployment *appsv1.Deployment, record state.Record) *appsv1.Deployment {
	record.Wait = state.Wait{} // It names a generation of the deleted object.
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, workload.AnnotationRecord, record.Encode())
	return deployment
}
