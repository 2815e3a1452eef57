package dependency

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
)

// objectWatch is the store of a Reflector that watches one object. It keeps only the object's readiness.
type objectWatch struct {
	target
	publish func(Readiness)
	// listed is the readiness from the first list. It is published only once the watch is established. Otherwise it would
	// alternate with an error if we may list the object, but not watch it.
	listed      Readiness
	established bool
}

// run returns after watchLength, or when the object can no longer be watched.
func (w *objectWatch) run(ctx context.Context, objects dynamic.ResourceInterface) error {
	// The Reflector's own log would repeat what the Readiness reports.
	ctx, cancel := context.WithTimeout(logr.NewContext(ctx, logr.Discard()), wait.Jitter(watchLength, 0.2))
	defer cancel()
	byName := fields.OneTermEqualSelector("metadata.name", w.Name).String()
	var watchErr error
	reflector := toolscache.NewReflector(listThenWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			// The Reflector's options would accept a stale list.
			return objects.List(ctx, metav1.ListOptions{FieldSelector: byName})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (changes apiwatch.Interface, _ error) {
			options.FieldSelector = byName
			changes, watchErr = objects.Watch(ctx, options)
			if watchErr != nil {
				cancel() // The Reflector would retry a refused connection for ever, and hide the outage.
			} else if !w.established {
				w.established = true
				w.publish(w.listed)
			}
			return changes, watchErr
		},
	}}, &unstructured.Unstructured{}, w, 0)
	err := reflector.ListAndWatchWithContext(ctx)
	return cmp.Or(watchErr, err)
}

// listThenWatch turns off the Reflector's streaming list, which objectWatch.listed does not allow for.
type listThenWatch struct{ *toolscache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *objectWatch) absent() Readiness {
	return w.is(metav1.ConditionUnknown, ReasonDoesNotExist, "does not exist")
}

func (w *objectWatch) Replace(objects []any, _ string) error {
	w.listed = w.absent()
	if len(objects) > 0 {
		w.listed = Evaluate(objects[0].(*unstructured.Unstructured))
	}
	return nil
}

func (w *objectWatch) Add(object any) error { return w.Update(object) }

func (w *objectWatch) Update(object any) error {
	w.publish(Evaluate(object.(*unstructured.Unstructured)))
	return nil
}

func (w *objectWatch) Delete(any) error {
	w.publish(w.absent())
	return nil
}

func (*objectWatch) Resync() error { return nil }
