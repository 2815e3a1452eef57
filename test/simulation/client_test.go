package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
)

// fakeClient is the controller's Kubernetes client. It reads from the cache, or from the API server if isLive
// is set.
type fakeClient struct {
	// Client is nil, so a call of a method that is not implemented here panics. Add such a method to the fake.
	client.Client
	isLive bool
}

var (
	scheme         = kube.NewScheme()
	errUnreachable = errors.New("the API server is unreachable")
)

func (fakeClient) Scheme() *runtime.Scheme                         { return scheme }
func (fakeClient) IsObjectNamespaced(runtime.Object) (bool, error) { return true, nil }

func (a fakeClient) source(ctx context.Context) (store, error) {
	w := worldOf(ctx)
	if !a.isLive {
		return w.cached, nil
	}
	return w.live, w.kubernetesFault()
}

func overwrite(into, from client.Object) {
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(from).Elem())
}

func (a fakeClient) Get(
	ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption,
) error {
	source, err := a.source(ctx)
	if err != nil {
		return err
	}
	if scaler, ok := into.(*unstructured.Unstructured); ok { // Only a ScaledObject is read like this. KEDA always works.
		ready := map[string]any{"type": "Ready", "status": "True"}
		return unstructured.SetNestedSlice(scaler.Object, []any{ready}, "status", "conditions")
	}
	found := source.lookup(into, key.Name)
	if partial, ok := into.(*metav1.PartialObjectMetadata); ok && partial.Kind == "WorkerDeployment" {
		if object := get[*kube.WorkerDeployment](source, key.Name); object != nil {
			found = &metav1.PartialObjectMetadata{ObjectMeta: object.ObjectMeta}
		}
	}
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	if !slices.Contains(options, client.GetOption(client.UnsafeDisableDeepCopy)) {
		found = clone(found)
	}
	overwrite(into, found)
	return nil
}

func itemsOf[T any, P interface {
	*T
	client.Object
}](source store) []T {
	stored := source[reflect.TypeFor[P]()]
	items := make([]T, len(stored))
	for i, object := range stored {
		items[i] = *object.(P)
	}
	return items
}

// List ignores selectors, because all objects of a world belong to its one WorkerDeployment.
func (a fakeClient) List(ctx context.Context, into client.ObjectList, _ ...client.ListOption) error {
	source, err := a.source(ctx)
	switch list := into.(type) {
	case *appsv1.DeploymentList:
		list.Items = itemsOf[appsv1.Deployment](source)
	case *appsv1.ControllerRevisionList:
		list.Items = itemsOf[appsv1.ControllerRevision](source)
	case *corev1.PodList:
		list.Items = itemsOf[corev1.Pod](source)
	case *v1alpha1.WorkerResourceTemplateList:
		list.Items = itemsOf[v1alpha1.WorkerResourceTemplate](source)
	case *metav1.PartialObjectMetadataList:
		list.Items = slices.DeleteFunc(itemsOf[metav1.PartialObjectMetadata](source),
			func(rendered metav1.PartialObjectMetadata) bool { return rendered.Kind+"List" != list.Kind })
	}
	return err
}

// write performs one write of the controller, and checks the promises on it. apply returns the object to store,
// or nil to delete the object.
func write(
	ctx context.Context, object client.Object, exists bool,
	apply func(before client.Object) (after client.Object, err error),
) error {
	w := worldOf(ctx)
	if err := w.kubernetesFault(); err != nil {
		return err
	}
	before := w.live.lookup(object, object.GetName())
	if exists && before == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	} else if !exists && before != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, object.GetName())
	}
	after, err := apply(before)
	if err != nil {
		return err
	}
	w.checkKubernetesWrite(before, after)
	_, isEvent := object.(*corev1.Event)
	switch {
	case isEvent:
	case after == nil, after.GetDeletionTimestamp() != nil && len(after.GetFinalizers()) == 0:
		w.remove(before)
	default:
		w.put(after)
		object.SetUID(after.GetUID())
		object.SetResourceVersion(after.GetResourceVersion())
		object.SetCreationTimestamp(after.GetCreationTimestamp())
	}
	if w.afterWrite() {
		return errUnreachable
	}
	return nil
}

func checkResourceVersion(before, object client.Object) error {
	if before.GetResourceVersion() != object.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), errors.New("the object has been modified"))
	}
	return nil
}

func (fakeClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if slices.Contains(options, client.CreateOption(client.DryRunAll)) {
		return worldOf(ctx).kubernetesFault()
	}
	return write(ctx, object, false, func(client.Object) (client.Object, error) { return clone(object), nil })
}

func (fakeClient) Delete(ctx context.Context, object client.Object, _ ...client.DeleteOption) error {
	return write(ctx, object, true, func(before client.Object) (client.Object, error) {
		if before.GetUID() != object.GetUID() {
			return nil, checkResourceVersion(before, object)
		}
		return nil, nil
	})
}

var optimisticLockPatch = reflect.TypeOf(client.MergeFromWithOptions(nil))

// Patch supports only a merge patch with an optimistic lock. The result of such a patch is the given object, so
// Patch stores that object.
func (fakeClient) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	if _, isPod := object.(*corev1.Pod); isPod {
		return worldOf(ctx).kubernetesFault() // The simulated ReplicaSet ignores the deletion cost.
	}
	worldOf(ctx).require(reflect.TypeOf(patch) == optimisticLockPatch,
		9, "a patch of %s may overwrite somebody else's write", object.GetName())
	return replace(ctx, object)
}

func replace(ctx context.Context, object client.Object) error {
	return write(ctx, object, true, func(before client.Object) (client.Object, error) {
		return clone(object), checkResourceVersion(before, object)
	})
}

// Apply is called only for the resources that are rendered from WorkerResourceTemplates.
func (fakeClient) Apply(ctx context.Context, configuration runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	rendered := &metav1.PartialObjectMetadata{}
	data, err := json.Marshal(configuration)
	if err := errors.Join(err, json.Unmarshal(data, rendered)); err != nil {
		return err
	}
	exists := worldOf(ctx).live.lookup(rendered, rendered.Name) != nil
	return write(ctx, rendered, exists, func(before client.Object) (client.Object, error) {
		if before != nil {
			rendered.UID = before.GetUID()
		}
		return rendered, nil
	})
}

func (fakeClient) Status() client.SubResourceWriter { return fakeStatusWriter{} }

type fakeStatusWriter struct{ client.SubResourceWriter }

func (fakeStatusWriter) Update(ctx context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return replace(ctx, object)
}
