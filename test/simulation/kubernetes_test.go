package simulation

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store holds the objects of one namespace by type, sorted by name. A stored object is never modified: a write
// replaces it. For a resource that is rendered from a template, only the metadata is stored.
type store map[reflect.Type][]client.Object

func (s store) find(kind reflect.Type, name string) (int, bool) {
	return slices.BinarySearchFunc(s[kind], name, func(o client.Object, name string) int {
		return strings.Compare(o.GetName(), name)
	})
}

// lookup returns the stored object that has the type of object and the given name, or nil.
func (s store) lookup(object client.Object, name string) client.Object {
	if i, found := s.find(reflect.TypeOf(object), name); found {
		return s[reflect.TypeOf(object)][i]
	}
	return nil
}

func get[T client.Object](s store, name string) (object T) {
	object, _ = s.lookup(object, name).(T)
	return object
}

func all[T client.Object](s store) []T {
	stored := s[reflect.TypeFor[T]()]
	objects := make([]T, len(stored))
	for i, object := range stored {
		objects[i] = object.(T)
	}
	return objects
}

type change struct {
	object  client.Object
	deleted bool
}

func (s store) apply(c change) {
	kind := reflect.TypeOf(c.object)
	switch i, found := s.find(kind, c.object.GetName()); {
	case found && c.deleted:
		s[kind] = slices.Delete(s[kind], i, i+1)
	case found:
		s[kind][i] = c.object
	case !c.deleted:
		s[kind] = slices.Insert(s[kind], i, c.object)
	}
}

// kubernetes models the API server, and an informer cache that lags behind it.
type kubernetes struct {
	live, cached store
	// pending holds the changes that have not reached the cache yet.
	pending []change
	version int
}

func newKubernetes() kubernetes { return kubernetes{live: store{}, cached: store{}} }

func (k *kubernetes) put(object client.Object) {
	k.version++
	object.SetResourceVersion(strconv.Itoa(k.version))
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprint("uid-", k.version)))
		object.SetCreationTimestamp(metav1.NewTime(time.Now().Truncate(time.Second)))
	}
	k.record(change{object: object})
}

func (k *kubernetes) record(c change) {
	k.live.apply(c)
	k.pending = append(k.pending, c)
}

// remove deletes an object and the Deployments that it owns, as the garbage collector does.
func (k *kubernetes) remove(object client.Object) {
	k.record(change{object, true})
	for _, child := range all[*appsv1.Deployment](k.live) {
		if metav1.IsControlledBy(child, object) {
			k.remove(child)
		}
	}
}

// catchUp delivers the oldest count pending changes to the cache.
func (k *kubernetes) catchUp(count int) {
	for _, c := range k.pending[:count] {
		k.cached.apply(c)
	}
	k.pending = k.pending[count:]
}

func clone[T client.Object](object T) T { return object.DeepCopyObject().(T) }
