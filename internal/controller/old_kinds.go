package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	labelMigrated  = "temporal.io/migrated-to-wd"
	migrationGuard = "temporal.io/migration-guard"
)

// oldKinds releases each TemporalWorkerDeployment and TemporalConnection that a new object of the
// same name has replaced. It asks instead of watching, since their CRDs are meant to be removed.
type oldKinds struct {
	cluster
	rivals *rivals
	// namespaces are those that we serve; none means all.
	namespaces []string
}

func (o *oldKinds) Start(ctx context.Context) error {
	for told := ""; ; {
		pending, err := o.sweep(ctx)
		if fault := kubernetesFault(err); (apierrors.IsForbidden(err) || apierrors.IsInternalError(err)) && fault.Message != told {
			told = fault.Message
			log.FromContext(ctx).Error(fault, "Cannot release an object of the old kinds")
		}
		interval := 5 * time.Minute
		if pending || err != nil {
			interval = 3 * time.Second
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// sweep reports whether any old object has yet to be released.
func (o *oldKinds) sweep(ctx context.Context) (pending bool, err error) {
	namespaces := o.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var errs []error
	for kind, successor := range map[string]client.Object{workload.OldKind: &Stored{}, "TemporalConnection": &v1alpha1.Connection{}} {
		for _, namespace := range namespaces {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
			if err := o.live.List(ctx, list, client.InNamespace(namespace)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				break
			} else if err != nil {
				errs = append(errs, err)
			}
			for i := range list.Items {
				old := &list.Items[i]
				old.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
				released := old.DeepCopy()
				metav1.SetMetaDataLabel(&released.ObjectMeta, labelMigrated, "true")
				guarded, protected := controllerutil.RemoveFinalizer(released, migrationGuard), controllerutil.RemoveFinalizer(released, rollout.Finalizer)
				if guarded || protected || old.Labels[labelMigrated] != "true" {
					pending, errs = true, append(errs, o.release(ctx, old, released, successor))
				}
			}
		}
	}
	return pending, errors.Join(errs...)
}

// release comes last: until the old object owns nothing, its finalizers are all that keeps the garbage
// collector from the workers.
func (o *oldKinds) release(ctx context.Context, old, released *metav1.PartialObjectMetadata, successor client.Object) error {
	key := client.ObjectKeyFromObject(old)
	if err := o.cached.Get(ctx, key, successor); err != nil || o.rivals.bars(old.Namespace) {
		return client.IgnoreNotFound(err)
	}
	isOld := func(owner metav1.OwnerReference) bool { return owner.UID == old.UID }
	var deployments appsv1.DeploymentList
	if err := o.cached.List(ctx, &deployments, client.InNamespace(key.Namespace), client.MatchingFields{IndexWorker: key.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool { return slices.ContainsFunc(d.OwnerReferences, isOld) }) {
		return nil // The successor's own pass adopts them.
	}
	templates, err := o.templatesOf(ctx, key)
	if err != nil {
		return err
	}
	for _, template := range templates {
		if i := slices.IndexFunc(template.OwnerReferences, isOld); i >= 0 {
			moved := template.DeepCopy()
			moved.OwnerReferences[i] = workload.Worker{Name: key.Name, UID: successor.GetUID()}.OwnerReference()
			if err := o.cached.Patch(ctx, moved, client.MergeFromWithOptions(&template, client.MergeFromWithOptimisticLock{})); err != nil {
				return err
			}
		}
	}
	err = o.cached.Patch(ctx, released, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
	logWrite(ctx, fmt.Sprintf("release %s %s", old.Kind, key), kubernetesFault(err))
	return err
}
