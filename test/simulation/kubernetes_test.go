package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/workload"
)

// id finds an object. All are in one namespace.
type id struct {
	kind reflect.Type
	name string
}

func idOf(object client.Object) id { return id{reflect.TypeOf(object), object.GetName()} }

// store holds objects that nobody changes: a write puts a new one in.
type store map[id]client.Object

// all are sorted by name.
func all[T client.Object](s store) (objects []T) {
	for _, object := range s {
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// kubernetes is the API server, and a cache of it that lags.
type kubernetes struct {
	live, cached store
	// news is what the cache has yet to hear. A nil object is a deletion.
	news    []change
	version int
}

type change struct {
	id     id
	object client.Object
}

func (k *kubernetes) put(object client.Object) {
	k.version++
	object.SetResourceVersion(strconv.Itoa(k.version))
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprint("uid-", k.version)))
		object.SetCreationTimestamp(metav1.NewTime(time.Now().Truncate(time.Second)))
	}
	k.live[idOf(object)], k.news = object, append(k.news, change{idOf(object), object})
}

// remove takes an object's children with it, as the garbage collector does.
func (k *kubernetes) remove(object client.Object) {
	delete(k.live, idOf(object))
	k.news = append(k.news, change{id: idOf(object)})
	for _, child := range all[*appsv1.Deployment](k.live) {
		if metav1.IsControlledBy(child, object) {
			k.remove(child)
		}
	}
}

// catchUp tells the cache of so many changes.
func (k *kubernetes) catchUp(count int) {
	for _, c := range k.news[:count] {
		if k.cached[c.id] = c.object; c.object == nil {
			delete(k.cached, c.id)
		}
	}
	k.news = k.news[count:]
}

func clone[T client.Object](object T) T { return object.DeepCopyObject().(T) }

// access is the controller's client. Reads come from the cache, or with isLive from the server.
type access struct {
	// Client is nil: a call of any other method is a change that the model must follow.
	client.Client
	*world
	isLive bool
}

var scheme = controller.NewScheme()

func (access) Scheme() *runtime.Scheme { return scheme }

func (a access) source() (store, error) {
	if !a.isLive {
		return a.cached, nil
	}
	return a.live, a.kubernetesFault()
}

func overwrite(into, from client.Object) {
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(clone(from)).Elem())
}

func (a access) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	source, err := a.source()
	if err != nil {
		return err
	}
	partial, onlyMetadata := into.(*metav1.PartialObjectMetadata)
	if object := source[id{reflect.TypeFor[*controller.Stored](), key.Name}]; onlyMetadata && object != nil {
		partial.ObjectMeta = object.(*controller.Stored).ObjectMeta
	} else if object := source[id{reflect.TypeOf(into), key.Name}]; object != nil {
		overwrite(into, object)
	} else {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return nil
}

func itemsOf[T any, P interface {
	*T
	client.Object
}](source store, worker string) (items []T) {
	for _, object := range all[P](source) {
		if object.GetLabels()[workload.LabelName] == worker {
			items = append(items, *object)
		}
	}
	return items
}

func (a access) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	source, err := a.source()
	var worker string
	for _, option := range options {
		switch option := option.(type) {
		case client.MatchingFields:
			worker = option[controller.IndexWorker]
		case client.MatchingLabels:
			worker = option[workload.LabelName]
		}
	}
	switch list := into.(type) {
	case *appsv1.DeploymentList:
		list.Items = itemsOf[appsv1.Deployment](source, worker)
	case *appsv1.ControllerRevisionList:
		list.Items = itemsOf[appsv1.ControllerRevision](source, worker)
	case *corev1.PodList:
		list.Items = itemsOf[corev1.Pod](source, worker)
	}
	return err
}

// write has the promises checked, and stores after in place of the object; nil deletes it.
func (a access) write(object client.Object, exists bool, apply func(before client.Object) (after client.Object, err error)) error {
	if err := a.kubernetesFault(); err != nil {
		return err
	}
	before := a.live[idOf(object)]
	if exists && before == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	} else if !exists && before != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, object.GetName())
	}
	after, err := apply(before)
	if err != nil {
		return err
	}
	a.checkKubernetesWrite(before, after)
	_, isEvent := object.(*corev1.Event)
	switch {
	case isEvent:
	case after == nil, after.GetDeletionTimestamp() != nil && len(after.GetFinalizers()) == 0:
		a.remove(before)
	default:
		a.put(after)
		overwrite(object, after)
	}
	if a.afterWrite() {
		return errUnreachable
	}
	return nil
}

var errUnreachable = errors.New("the API server is unreachable")

func unchanged(before, object client.Object) error {
	if before.GetResourceVersion() != object.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), errors.New("the object has been modified"))
	}
	return nil
}

func (a access) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	return a.write(object, false, func(client.Object) (client.Object, error) { return clone(object), nil })
}

func (a access) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	return a.write(object, true, func(before client.Object) (client.Object, error) {
		if before.GetUID() != object.GetUID() {
			return nil, unchanged(before, object)
		}
		return nil, nil
	})
}

// Patch knows the controller's two kinds: one that sets the replicas, and the difference from an object
// that must be unchanged, whose result is the object that it is given.
func (a access) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return a.write(object, true, func(before client.Object) (client.Object, error) {
		if reflect.TypeOf(patch) != reflect.TypeOf(client.RawPatch("", nil)) {
			return clone(object), unchanged(before, object)
		}
		after := clone(before)
		data, err := patch.Data(object)
		return after, errors.Join(err, json.Unmarshal(data, after))
	})
}

func (a access) Status() client.SubResourceWriter { return statusAccess{access: a} }

type statusAccess struct {
	client.SubResourceWriter
	access access
}

func (s statusAccess) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.access.write(object, true, func(before client.Object) (client.Object, error) { return clone(object), unchanged(before, object) })
}
