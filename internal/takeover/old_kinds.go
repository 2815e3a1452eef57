package takeover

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
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	labelMigrated      = "temporal.io/migrated-to-wd"
	migrationFinalizer = "temporal.io/migration-guard"
)

// OldKinds removes the finalizers from each TemporalWorkerDeployment and TemporalConnection that a new object of the
// same name has replaced. It polls instead of watching, because the CRDs of those kinds are meant to be deleted.
type OldKinds struct {
	Kubernetes kube.Client
	Guard      *Guard
	// Namespaces is empty for all.
	Namespaces []string
}

// Start implements manager.Runnable.
func (o *OldKinds) Start(ctx context.Context) error {
	for logged := ""; ; {
		pending, err := o.releaseAll(ctx)
		needsPerson := apierrors.IsForbidden(err) || apierrors.IsInternalError(err)
		if failure := kube.Classify(err); needsPerson && failure.Message != logged {
			logged = failure.Message
			log.FromContext(ctx).Error(failure, "Cannot release an object of the old kinds")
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

// releaseAll returns true if it found any old object that was not released yet.
func (o *OldKinds) releaseAll(ctx context.Context) (pending bool, err error) {
	namespaces := o.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	successors := map[string]client.Object{
		workload.OldKind: &kube.WorkerDeployment{}, "TemporalConnection": &v1alpha1.Connection{},
	}
	var errs []error
	for kind, successor := range successors {
		for _, namespace := range namespaces {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
			err := o.Kubernetes.Live.List(ctx, list, client.InNamespace(namespace))
			if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				break
			}
			errs = append(errs, err)
			for i := range list.Items {
				old := &list.Items[i]
				old.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
				released := old.DeepCopy()
				metav1.SetMetaDataLabel(&released.ObjectMeta, labelMigrated, "true")
				controllerutil.RemoveFinalizer(released, migrationFinalizer)
				controllerutil.RemoveFinalizer(released, state.Finalizer)
				if len(released.Finalizers) < len(old.Finalizers) || old.Labels[labelMigrated] != "true" {
					pending, errs = true, append(errs, o.release(ctx, old, released, successor))
				}
			}
		}
	}
	return pending, errors.Join(errs...)
}

// release waits until the old object owns nothing. Until then, only its finalizers keep the garbage collector from
// deleting the workers.
func (o *OldKinds) release(
	ctx context.Context, old, released *metav1.PartialObjectMetadata, successor client.Object,
) error {
	c, key := o.Kubernetes, client.ObjectKeyFromObject(old)
	if err := c.Cached.Get(ctx, key, successor); err != nil || o.Guard.Blocks(old.Namespace) {
		return client.IgnoreNotFound(err)
	}
	var deployments appsv1.DeploymentList
	if err := c.ListChildren(ctx, key, &deployments); err != nil {
		return err
	}
	isOld := func(owner metav1.OwnerReference) bool { return owner.UID == old.UID }
	for _, deployment := range deployments.Items {
		if slices.ContainsFunc(deployment.OwnerReferences, isOld) {
			return nil // The reconcile of the new object adopts it.
		}
	}
	templates, err := c.Templates(ctx, key)
	if err != nil {
		return err
	}
	for _, template := range templates {
		if i := slices.IndexFunc(template.OwnerReferences, isOld); i >= 0 {
			moved := template.DeepCopy()
			moved.OwnerReferences[i] = workload.Worker{Name: key.Name, UID: successor.GetUID()}.OwnerReference()
			if err := c.Patch(ctx, &template, moved); err != nil {
				return err
			}
		}
	}
	err = c.Patch(ctx, old, released)
	kube.LogWrite(ctx, fmt.Sprintf("release %s %s", old.Kind, key), kube.Classify(err))
	return err
}
