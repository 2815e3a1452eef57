package kube

import (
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

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// The indexes of the cache.
const (
	// IndexWorker finds the children and the templates of a WorkerDeployment, by its name.
	IndexWorker = "worker"
	// IndexConnection finds the WorkerDeployments and the revisions that name a Connection.
	IndexConnection = "connection"
)

// NewScheme returns the kinds that the controller reads and writes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(authorizationv1.AddToScheme(scheme))
	utilruntime.Must(coordinationv1.AddToScheme(scheme))
	utilruntime.Must(rollcallv1alpha1.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(WorkerDeploymentKind, &WorkerDeployment{})
	scheme.AddKnownTypeWithName(v1alpha1.GroupVersion.WithKind("WorkerDeploymentList"), &WorkerDeploymentList{})
	scheme.AddKnownTypes(v1alpha1.GroupVersion,
		&v1alpha1.Connection{}, &v1alpha1.ConnectionList{},
		&v1alpha1.ClusterConnection{}, &v1alpha1.ClusterConnectionList{},
		&v1alpha1.WorkerResourceTemplate{}, &v1alpha1.WorkerResourceTemplateList{})
	metav1.AddToGroupVersion(scheme, v1alpha1.GroupVersion)
	return scheme
}

// ChildSelector matches the objects that belong to a version of any WorkerDeployment.
func ChildSelector() labels.Selector {
	selector, err := labels.Parse(workload.LabelName + "," + workload.LabelBuildID)
	utilruntime.Must(err)
	return selector
}

// CacheOptions caches only our own children, so that memory does not grow with other people's objects. With no
// namespaces, it watches all.
func CacheOptions(namespaces []string) cache.Options {
	children := ChildSelector()
	options := cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&appsv1.Deployment{}:         {Label: children},
			&appsv1.ControllerRevision{}: {Label: children, Transform: trimRevision},
			&corev1.Pod{}:                {Label: children, Transform: trimPod},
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

// trimRevision drops the content from the backup of a configuration snapshot. It is needed only for a restore.
func trimRevision(object any) (any, error) {
	if revision, ok := object.(*appsv1.ControllerRevision); ok {
		if revision.ManagedFields = nil; workload.BuildOf(revision) == "" {
			revision.Data = runtime.RawExtension{}
		}
	}
	return object, nil
}

// trimPod keeps only the fields that say which version a pod belongs to, whether it is ready, and why not.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
			Labels: only(pod.Labels, workload.LabelName, workload.LabelBuildID, workload.LabelGroup),
			Annotations: only(pod.Annotations, workload.AnnotationTemplateHash, workload.AnnotationConnectionHash,
				workload.AnnotationRestart, workload.AnnotationSnapshots),
		},
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message,
			Conditions:            pod.Status.Conditions,
			InitContainerStatuses: pod.Status.InitContainerStatuses,
			ContainerStatuses:     pod.Status.ContainerStatuses,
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

// Index is one index of the cache, for one kind.
type Index struct {
	Kind    client.Object
	Field   string
	Extract client.IndexerFunc
}

// Indexes returns every index that Client needs.
func Indexes() []Index {
	byLabel := func(child client.Object) []string { return []string{child.GetLabels()[workload.LabelName]} }
	return []Index{
		{&WorkerDeployment{}, IndexConnection, func(object client.Object) []string {
			return []string{object.(*WorkerDeployment).ParseLocation().Connection.String()}
		}},
		{&appsv1.ControllerRevision{}, IndexConnection, func(revision client.Object) []string {
			return []string{state.RecordOf(revision).Connection.String()}
		}},
		{&v1alpha1.WorkerResourceTemplate{}, IndexWorker, func(template client.Object) []string {
			return []string{workload.WorkerOf(template.(*v1alpha1.WorkerResourceTemplate))}
		}},
		{&appsv1.Deployment{}, IndexWorker, byLabel},
		{&appsv1.ControllerRevision{}, IndexWorker, byLabel},
		{&corev1.Pod{}, IndexWorker, byLabel},
	}
}
