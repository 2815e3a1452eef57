package cli

import (
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/manifest"
)

// dryRun asks the API server whether it would store an object, with its validation, admission and quotas. An existing
// object is given the new spec. unchecked says why the API server could not be asked, and then there are no problems.
func (c *cluster) dryRun(
	ctx context.Context, typed runtime.Object,
) (problems []manifest.Problem, unchecked string, err error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed.DeepCopyObject())
	if err != nil {
		return nil, "", err
	}
	object, live := &unstructured.Unstructured{Object: content}, &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	verb, strict := "create", client.FieldValidation("Strict")
	if err = c.Get(ctx, client.ObjectKeyFromObject(object), live); err == nil {
		verb, live.Object["spec"] = "update", object.Object["spec"]
		err = c.Update(ctx, live, client.DryRunAll, strict)
	} else if apierrors.IsNotFound(err) {
		object.SetResourceVersion("")
		err = c.Create(ctx, object, client.DryRunAll, strict)
	} else {
		verb = "get"
	}
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case meta.IsNoMatchError(err):
		return []manifest.Problem{{Detail: fmt.Sprintf("the cluster does not have the kind %s in %s",
			object.GetKind(), object.GetAPIVersion())}}, "", nil
	case !refused:
		return nil, "", err
	case apierrors.IsForbidden(err) && !c.may(ctx, verb, object):
		return nil, fmt.Sprintf("you may not %s it", verb), nil
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
		return problemsOf(object.GetKind(), refusal), "", nil
	}
	return nil, refusal.Error(), nil // For example, its namespace does not exist yet.
}

// may tells a refusal by RBAC from one by admission. Both have the same status code.
func (c *cluster) may(ctx context.Context, verb string, object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return false
	}
	attributes := &authorizationv1.ResourceAttributes{Verb: verb, Group: kind.Group, Resource: mapping.Resource.Resource}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		attributes.Namespace = object.GetNamespace()
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = attributes
	return c.Create(ctx, review) == nil && review.Status.Allowed
}

func problemsOf(kind string, refusal *apierrors.StatusError) (problems []manifest.Problem) {
	if details := refusal.Status().Details; details != nil {
		for _, cause := range details.Causes {
			if cause.Field != "" && cause.Field != "<nil>" {
				problems = append(problems, manifest.Problem{Field: cause.Field, Detail: cause.Message})
			}
		}
	}
	if len(problems) == 0 {
		return []manifest.Problem{{Detail: fmt.Sprintf("the API server refuses the %s: %v", kind, refusal)}}
	}
	return problems
}
