package dependency

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

const (
	shortestRetry = 250 * time.Millisecond
	longestRetry  = 8 * time.Second
	readTimeout   = 10 * time.Second
	// watchLength is when a watch is renewed, and so when a right that was revoked is noticed.
	watchLength = 10 * time.Minute
	// failureGrace is how long the last reading stands while the API server fails.
	failureGrace = 15 * time.Second
)

var (
	errKindUnknown   = errors.New("the kind is not installed")
	errClusterScoped = errors.New("only a kind that lives in a namespace can be a dependency")
)

// run publishes the target's readiness until the context ends. Each round finds the kind anew, so
// none of its comings and goings needs a watch of its own.
func (t *Tracker) run(ctx context.Context, needed target, publish func(Readiness)) {
	if err := needed.validate(); err != nil {
		publish(needed.is(metav1.ConditionFalse, ReasonReferenceError, "is malformed: %v", err))
		return
	}
	var lastGood time.Time
	for retry := shortestRetry; ; retry = min(2*retry, longestRetry) {
		began := time.Now()
		resource, err := t.findResource(ctx, needed.Reference)
		if err == nil {
			err = t.listAndWatch(ctx, resource, needed, publish)
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			if lastGood = time.Now(); lastGood.Sub(began) > time.Second {
				retry = shortestRetry
			}
		} else if r := obstacle(needed, resource, err); r.Reason != ReasonGetFailed || time.Since(lastGood) > failureGrace {
			publish(r)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(retry, 0.2)):
		}
	}
}

func obstacle(needed target, resource schema.GroupVersionResource, err error) Readiness {
	switch {
	case errors.Is(err, errClusterScoped):
		return needed.is(metav1.ConditionFalse, ReasonReferenceError, "is malformed: %v", err)
	case errors.Is(err, errKindUnknown), apierrors.IsNotFound(err):
		return needed.is(metav1.ConditionUnknown, ReasonKindUnknown, "is of a kind that %s does not have in this cluster", needed.APIVersion)
	case apierrors.IsForbidden(err):
		return needed.is(metav1.ConditionFalse, ReasonForbidden,
			"may not be read by the controller. Grant it the rule {apiGroups: [%q], resources: [%s], verbs: [get, list, watch]}", resource.Group, resource.Resource)
	}
	// The error's own text has addresses and ports that change from one try to the next.
	return needed.is(metav1.ConditionUnknown, ReasonGetFailed, "cannot be read from the API server (%s)", cmp.Or(apierrors.ReasonForError(err), "no answer"))
}

func (t *Tracker) findResource(ctx context.Context, ref Reference) (schema.GroupVersionResource, error) {
	version, root := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion(), "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	if err := t.discovery.Get().AbsPath(path.Join(root, ref.APIVersion)).Timeout(readTimeout).Do(ctx).Into(&served); err != nil {
		return schema.GroupVersionResource{}, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind != ref.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		if !resource.Namespaced {
			return schema.GroupVersionResource{}, errClusterScoped
		}
		return version.WithResource(resource.Name), nil
	}
	return schema.GroupVersionResource{}, errKindUnknown
}

// listAndWatch returns nil once a watch that worked has ended.
func (t *Tracker) listAndWatch(ctx context.Context, resource schema.GroupVersionResource, needed target, publish func(Readiness)) error {
	objects := t.client.Resource(resource).Namespace(needed.namespace)
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", needed.Name).String()}
	listing, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	list, err := objects.List(listing, options)
	if err != nil {
		return err
	}
	watching, cancel := context.WithTimeout(ctx, wait.Jitter(watchLength, 0.2))
	defer cancel()
	options.ResourceVersion = list.GetResourceVersion()
	changes, err := objects.Watch(watching, options)
	if err != nil {
		return err
	}
	defer changes.Stop()

	absent := needed.is(metav1.ConditionUnknown, ReasonDoesNotExist, "does not exist")
	if len(list.Items) == 0 {
		publish(absent)
	} else {
		publish(Evaluate(&list.Items[0]))
	}
	for change := range changes.ResultChan() {
		object, ok := change.Object.(*unstructured.Unstructured)
		switch {
		case !ok, change.Type == apiwatch.Error:
			return nil
		case change.Type == apiwatch.Deleted:
			publish(absent)
		default:
			publish(Evaluate(object))
		}
	}
	return nil
}
