package notifier

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/notify"
)

// maxSelectorSize is the most bytes of a selector.
const maxSelectorSize = 8 << 10

// selectors are nil if they are not set.
type selectors struct{ objects, namespaces labels.Selector }

func parseSelectors(spec rollcallv1alpha1.ClusterNotifierSpec) (s selectors, err error) {
	parse := func(field string, selector *metav1.LabelSelector) (labels.Selector, error) {
		if selector == nil {
			return nil, nil
		}
		if selector.Size() > maxSelectorSize {
			return nil, fmt.Errorf("spec.%s is larger than 8 KiB; give the objects a common label", field)
		}
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return nil, fmt.Errorf("spec.%s: %w", field, err)
		}
		return parsed, nil
	}
	if s.objects, err = parse("selector", spec.Selector); err == nil {
		s.namespaces, err = parse("namespaceSelector", spec.NamespaceSelector)
	}
	return s, err
}

// itemsFor returns all notices in the notifier's scope that are later than a time, and those of them that it selects.
func (r *Reconciler) itemsFor(
	ctx context.Context, n notifier, s selectors, after time.Time,
) (all, wanted []notify.Item, err error) {
	var workers kube.WorkerDeploymentList
	err = r.Kubernetes.Cached.List(ctx, &workers, client.InNamespace(n.GetNamespace()), client.UnsafeDisableDeepCopy)
	for i := 0; i < len(workers.Items) && err == nil; i++ {
		worker := &workers.Items[i]
		items := notify.ItemsAfter(worker, worker.Status.Notices, after)
		all = append(all, items...)
		selected := len(items) > 0 && (s.objects == nil || s.objects.Matches(labels.Set(worker.Labels)))
		if selected && s.namespaces != nil {
			var set labels.Set
			set, err = r.labelsOf(ctx, worker.Namespace)
			selected = s.namespaces.Matches(set)
		}
		for _, item := range items {
			if selected && (len(n.spec.Events) == 0 || slices.Contains(n.spec.Events, item.Event)) {
				wanted = append(wanted, item)
			}
		}
	}
	return all, wanted, err
}

// labelsOf may be a minute behind. Namespaces are not watched.
func (r *Reconciler) labelsOf(ctx context.Context, name string) (labels.Set, error) {
	if set, found := r.namespaceLabels.Get(name); found {
		return set.(labels.Set), nil
	}
	namespace := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	if err := r.Kubernetes.Live.Get(ctx, client.ObjectKey{Name: name}, namespace); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	r.namespaceLabels.Set(name, labels.Set(namespace.Labels), time.Minute)
	return namespace.Labels, nil
}
