package workerdeployment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/pkg/dependency"
)

// DependencyTracker watches the objects that WorkerDeployments depend on. dependency.Tracker implements it.
type DependencyTracker interface {
	Check(ctx context.Context, dependent client.ObjectKey, refs ...dependency.Reference) []dependency.Readiness
	Forget(dependent client.ObjectKey)
}

// dependenciesOf returns the references of the spec and of the annotation, each once. The error is about the
// annotation.
func dependenciesOf(
	object *kube.WorkerDeployment, inSpec []dependency.Reference,
) (refs []dependency.Reference, err error) {
	annotated, err := dependency.FromAnnotation(object)
	for _, ref := range slices.Concat(inSpec, annotated) {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// checkDependencies is not a part of observing, because it has effects. It starts and stops watches, and the tracker
// reports a Job that has finished and was deleted only once.
func (r *Reconciler) checkDependencies(ctx context.Context, it item) (all []state.Dependency) {
	refs, err := dependenciesOf(it.object, it.cache.dependsOn)
	results := r.Dependencies.Check(ctx, it.key(), refs...)
	if err != nil {
		results = append(results, dependency.Malformed(err))
	}
	for _, result := range results {
		ref := result.Reference
		if cycle := r.findCycle(ctx, it.object.Namespace, ref, []string{it.object.Name}, sets.New[string]()); cycle != nil {
			result.Status, result.Reason = metav1.ConditionFalse, string(v1alpha1.ReasonDependencyCycle)
			result.Message = fmt.Sprintf("The dependencies form a cycle: %s. Remove one of them.", strings.Join(cycle, " -> "))
		}
		if result.Reason == dependency.ReasonForbidden {
			result.Message += ` A ClusterRole with the label rollcall.dev/dependency: "true" does that.`
		}
		absent := result.Reason == dependency.ReasonDoesNotExist
		d := state.Dependency{
			Key:       ref.GroupKind().String() + "/" + ref.Name,
			Readiness: result.Condition(string(v1alpha1.ConditionDependenciesReady)),
			Finished:  result.Finished,
			Absent:    absent,
			Seen:      !absent && result.Reason != dependency.ReasonGetFailed && result.Reason != dependency.ReasonForbidden,
		}
		if result.Reason != dependency.ReasonReferenceError {
			d.Object = &v1alpha1.HoldObject{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
		}
		all = append(all, d)
	}
	return all
}

// findCycle follows ref from the last WorkerDeployment in path. If that leads back to the first one, it returns all
// names along the way. Otherwise it returns nil.
func (r *Reconciler) findCycle(
	ctx context.Context, namespace string, ref dependency.Reference, path []string, visited sets.Set[string],
) []string {
	if ref.GroupKind() != kube.WorkerDeploymentKind.GroupKind() || visited.Has(ref.Name) {
		return nil
	}
	visited.Insert(ref.Name)
	path = append(slices.Clone(path), ref.Name)
	if ref.Name == path[0] {
		return path
	}
	next := r.kubernetes().CachedWorkerDeployment(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name})
	if next == nil {
		return nil
	}
	refs, _ := dependenciesOf(next, next.ParseDependsOn()) // A malformed annotation adds no reference.
	for _, ref := range refs {
		if cycle := r.findCycle(ctx, namespace, ref, path, visited); cycle != nil {
			return cycle
		}
	}
	return nil
}
