package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Finalizer keeps a WorkerDeployment until its deletion policy is carried out, and a Connection
// while it is used.
const Finalizer = "temporal.io/delete-protection"

// Deletion is how an object is being deleted.
type Deletion struct {
	Policy v1alpha1.DeletionPolicy
	// Foreground is set while the garbage collector deletes every child that it finds.
	Foreground bool
	// NamespaceGone is set if the whole namespace is being deleted.
	NamespaceGone bool
	// WasRegistered is whether Temporal knew a version at the last look. With the namespace, the
	// revisions that would tell may be gone first.
	WasRegistered bool
	// WritesFailingSince is zero unless a write of the last pass failed.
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

func (d *decision) protect() {
	if !d.Spec.HasFinalizer {
		d.do(AddFinalizer{})
	}
}

// windDown is the whole decision about an object that has been deleted.
func (d *decision) windDown() {
	switch deletion := d.Spec.Deletion; {
	case deletion.NamespaceGone:
		d.release(d.leftBehind())
	case deletion.Policy == v1alpha1.DeletionOrphan, d.orphaned():
		d.disown()
	case !d.Spec.HasFinalizer, !d.everRan():
		d.release("")
	case deletion.Policy == v1alpha1.DeletionForce:
		// Only a Temporal that answers, and refuses for no longer than a blip, is waited for.
		d.unroute()
		if failing := deletion.WritesFailingSince; len(d.plan.Actions) == 0 || (!failing.IsZero() && d.Now.Sub(failing) >= FailureGracePeriod) {
			d.release("")
		}
	default:
		d.drain()
	}
	if len(d.plan.Holds) == 0 {
		d.hold(HoldDeleting, DeletingNotice)
	}
}

// The words around what a deletion waits for, which "rollcall why" takes from between them.
const (
	DeletingNotice = "This object is being deleted, so its spec will not take effect."
	ForceAdvice    = "To stop waiting:"
)

// release comes last, whatever became of the actions. The garbage collector does the rest.
func (d *decision) release(leftBehind string) {
	d.plan.FinalActions = []Action{RemoveFinalizer{LeftBehind: leftBehind}}
}

// everRan is false for an object that can have left nothing in either place.
func (d *decision) everRan() bool {
	return d.Routing.Present() || slices.ContainsFunc(d.Versions, func(v *Version) bool { return v.HasDeployment() || v.Record.Registered })
}

// leftBehind is for a namespace in which no worker can be started again, and whose Secret is going too.
func (d *decision) leftBehind() string {
	if !d.Spec.Deletion.WasRegistered {
		return ""
	}
	worker := d.Spec.Worker
	return fmt.Sprintf("WorkerDeployment %s went with its namespace, and Temporal was left as it was: it may still route to these workers, and have workflows pinned to them. See: temporal worker deployment describe --name %s --namespace %s",
		worker.Name, worker.TemporalName(), ShellQuote(worker.TemporalNamespace))
}

// orphaned finds the only trace that --cascade=orphan leaves, once the garbage collector is done.
func (d *decision) orphaned() bool {
	return slices.ContainsFunc(d.Versions, func(v *Version) bool {
		return slices.ContainsFunc(v.Groups, func(g *Group) bool { return g.Live() && metav1.GetControllerOfNoCopy(g.Deployment) == nil })
	})
}

// disown takes our name off the Deployments, so that they outlive the object. A deletion in the
// foreground may have taken them already, and then they come back without an owner.
//
// The revisions go with the object, so each Deployment carries its version's record to the next owner.
func (d *decision) disown() {
	waiting := d.Spec.Deletion.Foreground
	for _, v := range d.Versions {
		for _, g := range v.Groups {
			switch lost := d.Spec.Deletion.Policy == v1alpha1.DeletionOrphan && v.Record.RetiredAt.IsZero() && g.LastSeen() != nil; {
			case g.Live():
				to := v.withRecord(g.Deployment.DeepCopy())
				to.OwnerReferences = slices.DeleteFunc(to.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == d.Spec.Worker.UID })
				d.update(v, g, to)
			case lost && g.Deployment != nil:
				waiting = true
			case lost:
				d.create(v, g, v.withRecord(g.Restored()), d.replicas(v, g, RoleRouted))
			}
		}
	}
	if len(d.plan.Actions) == 0 && !waiting {
		d.release("")
	}
}

func (v *Version) withRecord(deployment *appsv1.Deployment) *appsv1.Deployment {
	record := v.Record
	record.Wait = Wait{} // It names a generation of this object.
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, workload.AnnotationRecord, record.Encode())
	return deployment
}

// unroute does not claim the manager identity, since nothing will be left to manage.
func (d *decision) unroute() {
	if routing := d.Routing.Value; !d.ManagedElsewhere() {
		if routing.HasRamp() {
			d.asManager(ClearRamp{})
		}
		if routing.Current != "" {
			d.asManager(UnsetCurrent{})
		}
	}
}

// drain retires every version as any old one is retired, and then removes what is left.
func (d *decision) drain() {
	d.unroute()
	for _, v := range d.Versions {
		d.reconcileVersion(v)
	}
	// Until the end, the revisions are how we know that there is something to clean up.
	d.plan.FinalActions = slices.DeleteFunc(d.plan.FinalActions, func(memo Action) bool { _, forgets := memo.(DeleteRevision); return forgets })

	worker := d.Spec.Worker
	force := fmt.Sprintf(`%s kubectl patch workerdeployment %s --namespace %s --type merge --patch '{"spec":{"sunset":{"deletionPolicy":"Force"}}}'`, ForceAdvice, worker.Name, worker.Namespace)
	switch awaited := d.awaited(); {
	case !d.Routing.Known():
		d.hold(HoldDeleting, "%s It waits for Temporal: %v. %s", DeletingNotice, d.Routing.Err, force)
	case len(awaited) > 0 && d.ManagedElsewhere():
		d.hold(HoldManager, "%s It cannot clean up while %.200q manages the routing. Hand that back with: %s. %s",
			DeletingNotice, d.Routing.Value.Manager, d.TemporalCommand("manager-identity unset"), force)
	case len(awaited) > 0:
		d.hold(HoldDeleting, "%s %s. %s", DeletingNotice, strings.Join(awaited[:min(len(awaited), maxQueuesListed)], ". "), force)
	case d.Routing.Present():
		d.asManager(DeleteWorkerDeployment{})
	default:
		d.release("")
	}
}

func (d *decision) awaited() (sentences []string) {
	for _, v := range d.Versions {
		if v.HasDeployment() || v.Registration.Presence != Absent || d.Role(v) != RoleRetired {
			sentences = append(sentences, fmt.Sprintf("Version %s is kept by %s", v.Build, cmp.Or(d.plan.KeptBy[v.Build], "work that it may still have")))
		}
	}
	return sentences
}
