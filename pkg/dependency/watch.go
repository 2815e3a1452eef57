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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	readTimeout = 10 * time.Second
	// watchLength is how often a watch starts over. A permission that was revoked is noticed then.
	watchLength = 10 * time.Minute
	// failureGrace is how long the last readiness stays while the API server fails.
	failureGrace = 15 * time.Second
)

var (
	retryBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 8 * time.Second, Steps: 6}

	errKindUnknown   = errors.New("the kind is not installed")
	errClusterScoped = errors.New("only a kind that lives in a namespace can be a dependency")
)

// run publishes the target's readiness until the context ends. Each attempt looks the kind up again, so no watch is
// needed for kinds that are installed or removed.
func (t *Tracker) run(ctx context.Context, needed target, publish func(Readiness)) {
	if err := needed.validate(); err != nil {
		publish(needed.is(metav1.ConditionFalse, ReasonReferenceError, "is malformed: %v", err))
		return
	}
	var lastGood time.Time
	for backoff := retryBackoff; ; {
		began := time.Now()
		w := &objectWatch{target: needed, publish: publish}
		resource, err := t.findResource(ctx, needed.Reference)
		if err == nil {
			err = w.run(ctx, t.client.Resource(resource).Namespace(needed.namespace))
		}
		if ctx.Err() != nil {
			return
		}
		if w.established {
			lastGood = time.Now()
			if lastGood.Sub(began) > time.Second {
				backoff = retryBackoff
			}
		} else if r := unreadable(needed, resource, err); r.Reason != ReasonGetFailed || time.Since(lastGood) > failureGrace {
			publish(r)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

func unreadable(needed target, resource schema.GroupVersionResource, err error) Readiness {
	switch {
	case errors.Is(err, errClusterScoped):
		return needed.is(metav1.ConditionFalse, ReasonReferenceError, "is malformed: %v", err)
	case errors.Is(err, errKindUnknown), apierrors.IsNotFound(err):
		return needed.is(metav1.ConditionUnknown, ReasonKindUnknown,
			"is of a kind that %s does not have in this cluster", needed.APIVersion)
	case apierrors.IsForbidden(err):
		return needed.is(metav1.ConditionFalse, ReasonForbidden,
			"may not be read by the controller. Grant it the rule {apiGroups: [%q], resources: [%s], verbs: [get, list, watch]}",
			resource.Group, resource.Resource)
	}
	// The text of the error has addresses and ports, which change from one attempt to the next.
	return needed.is(metav1.ConditionUnknown, ReasonGetFailed,
		"cannot be read from the API server (%s)", cmp.Or(apierrors.ReasonForError(err), "no answer"))
}

func (t *Tracker) findResource(ctx context.Context, ref Reference) (schema.GroupVersionResource, error) {
	version, root := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion(), "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	request := t.discovery.Get().AbsPath(path.Join(root, ref.APIVersion)).Timeout(readTimeout)
	if err := request.Do(ctx).Into(&served); err != nil {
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
