package controller

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	// IndexWorker finds the children and the templates of a WorkerDeployment, by its name.
	IndexWorker = "worker"
	// indexConnection finds the WorkerDeployments and the revisions that name a Connection.
	indexConnection = "connection"
)

var workerDeploymentKind = v1alpha1.GroupVersion.WithKind("WorkerDeployment")

// NewScheme has the kinds that the controller reads and writes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(authorizationv1.AddToScheme(scheme))
	utilruntime.Must(coordinationv1.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(workerDeploymentKind, &Stored{})
	scheme.AddKnownTypeWithName(v1alpha1.GroupVersion.WithKind("WorkerDeploymentList"), &StoredList{})
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &v1alpha1.Connection{}, &v1alpha1.ConnectionList{},
		&v1alpha1.ClusterConnection{}, &v1alpha1.ClusterConnectionList{}, &v1alpha1.WorkerResourceTemplate{}, &v1alpha1.WorkerResourceTemplateList{})
	metav1.AddToGroupVersion(scheme, v1alpha1.GroupVersion)
	return scheme
}

func servedKinds() []client.Object {
	return []client.Object{&Stored{}, &v1alpha1.Connection{}, &v1alpha1.WorkerResourceTemplate{}}
}

func childKinds() []client.Object {
	return []client.Object{&appsv1.Deployment{}, &appsv1.ControllerRevision{}, &corev1.Pod{}}
}

func ourLabels() labels.Selector {
	selector, err := labels.Parse(workload.LabelName + "," + workload.LabelBuildID)
	utilruntime.Must(err)
	return selector
}

// cacheOptions keeps only our own children, so that memory does not grow with other people's.
func cacheOptions(namespaces []string) cache.Options {
	ours := ourLabels()
	options := cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&appsv1.Deployment{}:         {Label: ours},
			&appsv1.ControllerRevision{}: {Label: ours},
			&corev1.Pod{}:                {Label: ours, Transform: trimPod},
		},
		ReaderFailOnMissingInformer: true,
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// trimPod keeps what says which version a pod is of, and whether and why not it is ready.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
			Labels:      only(pod.Labels, workload.LabelName, workload.LabelBuildID, workload.LabelGroup),
			Annotations: only(pod.Annotations, workload.AnnotationTemplateHash, workload.AnnotationConnectionHash),
		},
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message, Conditions: pod.Status.Conditions,
			InitContainerStatuses: pod.Status.InitContainerStatuses, ContainerStatuses: pod.Status.ContainerStatuses,
		},
	}, nil
}

func only(all map[string]string, keys ...string) map[string]string {
	kept := make(map[string]string, len(keys))
	for _, key := range keys {
		if value, ok := all[key]; ok {
			kept[key] = value
		}
	}
	return kept
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	errs := []error{indexer.IndexField(ctx, &Stored{}, indexConnection, func(object client.Object) []string {
		return []string{object.(*Stored).placement().Connection.String()}
	}), indexer.IndexField(ctx, &appsv1.ControllerRevision{}, indexConnection, func(revision client.Object) []string {
		return []string{rollout.RecordOf(revision).Connection.String()}
	}), indexer.IndexField(ctx, &v1alpha1.WorkerResourceTemplate{}, IndexWorker, func(template client.Object) []string {
		return []string{workload.WorkerOf(template.(*v1alpha1.WorkerResourceTemplate))}
	})}
	for _, kind := range childKinds() {
		errs = append(errs, indexer.IndexField(ctx, kind, IndexWorker, func(child client.Object) []string {
			return []string{child.GetLabels()[workload.LabelName]}
		}))
	}
	return errors.Join(errs...)
}
