// Package node stands in for a scheduler and a kubelet. It runs each pod as a real process of the
// sample worker, with the pod's own variables and mounts, and reports its status as a kubelet would.
//
// The part of the first container's image tag after its last "-" chooses what happens:
//
//	unpullable   the image cannot be pulled
//	oom          the container is OOM-killed
//	done         the pod succeeds at once, as a Job's would
//	other        the worker runs, with that text in WORKER_FLAW
//
// A pod whose image is named rollcall, and that has arguments, runs the controller with them.
// A pod with AnnotationRunCommand runs its own command.
// A pod with a nodeSelector cannot be scheduled. Containers after the first only appear to run.
package node

import (
	"context"
	"errors"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const nodeName = "local"

// Options say where the node finds and puts things.
type Options struct {
	// Dir holds each pod's mounted files, and its output as NAMESPACE_NAME.log.
	Dir string
	// Worker is the path of the sample worker, and Controller that of rollcall.
	Worker, Controller string
	// WriteKubeconfig stands in for the mount of a ServiceAccount's token.
	WriteKubeconfig func(ctx context.Context, path, namespace, account string) error
	FreePort        func() (string, error)
}

type node struct {
	Options
	api kubernetes.Interface

	running sync.WaitGroup
	// pods is used only by the informer's handlers, which run one at a time.
	pods map[types.UID]context.CancelCauseFunc
}

// errDeleted ends a pod gracefully. Any other cause kills it.
var errDeleted = errors.New("the pod is being deleted")

// Start runs the node until stop is called, which kills every pod's process and waits for it.
func Start(ctx context.Context, config *rest.Config, options Options) (stop func(), err error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	n := &node{Options: options, api: api, pods: map[types.UID]context.CancelCauseFunc{}}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopLogs, err := n.serveLogs(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(api, 0)
	stop = func() {
		cancel()
		stopLogs()
		factory.Shutdown()
		n.running.Wait()
	}
	if _, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { n.sync(ctx, pod.(*corev1.Pod)) },
		UpdateFunc: func(_, pod any) { n.sync(ctx, pod.(*corev1.Pod)) },
		DeleteFunc: n.remove,
	}); err != nil {
		stop()
		return nil, err
	}
	factory.Start(ctx.Done())
	return stop, nil
}

func (n *node) sync(ctx context.Context, object *corev1.Pod) {
	if n.pods[object.UID] == nil {
		podCtx, end := context.WithCancelCause(ctx)
		n.pods[object.UID] = end
		p := &pod{node: n, Pod: object}
		n.running.Go(func() { p.manage(ctx, podCtx) })
	}
	if object.DeletionTimestamp != nil {
		n.pods[object.UID](errDeleted)
	}
}

func (n *node) remove(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if pod, ok := object.(*corev1.Pod); ok && n.pods[pod.UID] != nil {
		n.pods[pod.UID](nil)
		delete(n.pods, pod.UID)
	}
}
