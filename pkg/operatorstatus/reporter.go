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

const lookInterval = 5 * time.Second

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
	// Object holds the status, and is created if need be. The Lease has its namespace and name.
	Object Object
	// ClusterOperator, if set, names an OpenShift ClusterOperator that mirrors it.
	ClusterOperator string
	// Identity is the Lease's holder.
	Identity string
	// Observe is called every five seconds.
	Observe func(context.Context) Observation
}

var errKindMissing = errors.New("the kind is not installed")

// Start reports until the context ends. A failure is logged once, and tried again.
func (r *Reporter) Start(ctx context.Context) error {
	client, err := dynamic.NewForConfig(r.Config)
	if err != nil {
		return err
	}
	heart, err := newHeartbeat(r)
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
		look, cancel := context.WithTimeout(ctx, 4*lookInterval)
		defer cancel()
		seen := r.Observe(look)
		// Where the object cannot be stored, the mirror still follows what is seen.
		last = last.Next(seen, time.Now())
		err := update(look, client, r.Object, func(stored Status) Status {
			last = stored.Next(seen, time.Now())
			return last
		})
		failing.note(ctx, r.Object.Kind, err)
		if mirror.Name != "" {
			failing.note(ctx, mirror.Kind, update(look, client, mirror, func(stored Status) Status { return stored.mirror(last) }))
		}
		// A fresh Lease vouches for the status, so it is not renewed over one that may be stale.
		if err == nil {
			failing.note(ctx, "Lease", heart.beat(look))
		}
	}, lookInterval)
	return nil
}

// update changes an object's status, from a fresh read each time that somebody else was faster.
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

// kindMissing tells the two kinds of 404 apart: for a path that it does not serve, the API server
// answers in plain text.
func kindMissing(err error) bool {
	return apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

// changeStatus leaves alone the fields of a status that Status does not have.
func changeStatus(object *unstructured.Unstructured, change func(Status) Status) (changed bool, err error) {
	fields, _ := object.Object["status"].(map[string]any)
	var stored Status
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &stored); err != nil {
		return false, fmt.Errorf("read the stored status: %w", err)
	}
	slices.SortFunc(stored.Conditions, byType) // Another writer's order is no reason to write.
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

// failureLog holds the kinds whose writes are failing, so that each spell is logged once.
type failureLog map[string]bool

func (l failureLog) note(ctx context.Context, kind string, err error) {
	switch logger := log.FromContext(ctx); {
	case err == nil, l[kind], ctx.Err() != nil:
	case errors.Is(err, errKindMissing):
		logger.Info("This cluster lacks a kind for the controller's status; carrying on without it", "kind", kind)
	default:
		logger.Error(err, "Cannot write the controller's status", "kind", kind)
	}
	l[kind] = err != nil
}
