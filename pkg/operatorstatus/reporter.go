package operatorstatus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const observeInterval = 5 * time.Second

// Object names where a status is stored. Its kind must have the status subresource.
type Object struct {
	Resource        schema.GroupVersionResource
	Kind            string
	Namespace, Name string
}

// Reporter keeps a controller's status up to date. Add it to a manager, which runs it on the leader.
// While nothing changes it writes only the Lease.
type Reporter struct {
	Config *rest.Config
	// Object holds the status, and is created if it does not exist. The Lease has the same namespace and name.
	Object Object
	// ClusterOperator, if set, names an OpenShift ClusterOperator that gets a copy of the status.
	ClusterOperator string
	// NotMirrored are the types of inputs that do not affect the ClusterOperator. Use it for faults that are outside
	// the cluster administrator's control.
	NotMirrored []string
	// Identity is the Lease's holder.
	Identity string
	// Observe is called every five seconds.
	Observe func(context.Context) Observation
}

var errKindMissing = errors.New("the kind is not installed")

// Start reports the status until the context ends. A failed write is retried, and is logged only the first time.
func (r *Reporter) Start(ctx context.Context) error {
	client, err := dynamic.NewForConfig(r.Config)
	if err != nil {
		return err
	}
	lease, err := newHeartbeat(r)
	if err != nil {
		return err
	}
	mirror := Object{
		Resource: schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "clusteroperators"},
		Kind:     "ClusterOperator", Name: r.ClusterOperator,
	}
	failing := failureLog{}
	var last Status
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		timeoutCtx, cancel := context.WithTimeout(ctx, 4*observeInterval)
		defer cancel()
		observed := r.Observe(timeoutCtx)
		// Compute the status in memory first, so that the ClusterOperator is updated even if Object cannot be read.
		last = last.Next(observed, time.Now())
		err := update(timeoutCtx, client, r.Object, func(stored Status) Status {
			last = stored.Next(observed, time.Now())
			return last
		})
		failing.record(ctx, r.Object.Kind, err)
		if mirror.Name != "" {
			own := last.Next(observed.without(r.NotMirrored), time.Now())
			mirrorErr := update(timeoutCtx, client, mirror, func(stored Status) Status { return stored.mirror(own) })
			failing.record(ctx, mirror.Kind, mirrorErr)
		}
		// Readers trust the status while the Lease is valid, so renew the Lease only if the status was stored.
		if err == nil {
			failing.record(ctx, "Lease", lease.renew(timeoutCtx))
		}
	}, observeInterval)
	return nil
}

// update changes an object's status, and creates the object if needed. After a conflict it reads the object
// again and retries.
func update(ctx context.Context, client dynamic.Interface, at Object, change func(Status) Status) error {
	objects := client.Resource(at.Resource).Namespace(at.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		object, err := objects.Get(ctx, at.Name, metav1.GetOptions{})
		if kindMissing(err) {
			return errKindMissing
		}
		if apierrors.IsNotFound(err) {
			object = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
			object.SetGroupVersionKind(at.Resource.GroupVersion().WithKind(at.Kind))
			object.SetName(at.Name)
			object, err = objects.Create(ctx, object, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		changed, err := changeStatus(object, change)
		if changed {
			_, err = objects.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		}
		return err
	})
}

// kindMissing distinguishes a missing kind from a missing object. Both give a 404, but for a path that it does
// not serve, the API server replies in plain text and not with a Status object.
func kindMissing(err error) bool {
	return apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

// changeStatus applies change to an object's status, and keeps any fields that the type Status does not have.
func changeStatus(object *unstructured.Unstructured, change func(Status) Status) (changed bool, err error) {
	fields, _ := object.Object["status"].(map[string]any)
	var stored Status
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &stored); err != nil {
		return false, fmt.Errorf("read the stored status: %w", err)
	}
	slices.SortFunc(stored.Conditions, byType) // A different order alone must not cause a write.
	next := change(stored)
	if equality.Semantic.DeepEqual(stored, next) {
		return false, nil
	}
	ours, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	if err != nil {
		return false, err
	}
	merged := map[string]any{}
	maps.Copy(merged, fields)
	maps.Copy(merged, ours)
	object.Object["status"] = merged
	return true, nil
}

// failureLog holds the kinds whose last write failed, so that consecutive failures are logged only once.
type failureLog map[string]bool

func (l failureLog) record(ctx context.Context, kind string, err error) {
	switch logger := log.FromContext(ctx); {
	case err == nil, l[kind], ctx.Err() != nil:
	case errors.Is(err, errKindMissing):
		logger.Info("This cluster lacks a kind for the controller's status; continuing without it", "kind", kind)
	default:
		logger.Error(err, "Cannot write the controller's status", "kind", kind)
	}
	l[kind] = err != nil
}
