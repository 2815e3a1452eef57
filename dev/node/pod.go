package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/dev/process"
)

const (
	// shutdownGrace is shorter than a pod's own, because the sample worker has nothing to finish.
	shutdownGrace = 2 * time.Second
	// startupTime is how long a container must stay up to be ready, as with a readiness probe.
	startupTime = 300 * time.Millisecond
	retryPause  = 500 * time.Millisecond
)

// pod is the state of one pod on the node.
type pod struct {
	*node
	*corev1.Pod
	// container is the state of the first container.
	container corev1.ContainerStatus
}

// manage runs the pod until podCtx ends, and then confirms the pod's deletion, as a kubelet does.
func (p *pod) manage(ctx, podCtx context.Context) {
	if len(p.Spec.NodeSelector) > 0 {
		p.reportUnschedulable(podCtx)
	} else if p.bind(podCtx) {
		p.run(podCtx)
	}
	<-podCtx.Done()
	if errors.Is(context.Cause(podCtx), errDeleted) {
		// It fails only if the pod is gone, or the cluster is stopping.
		_ = p.api.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(p.UID)),
		})
	}
}

func (p *pod) bind(ctx context.Context) bool {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: p.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	for p.Spec.NodeName == "" && p.api.CoreV1().Pods(p.Namespace).Bind(ctx, binding, metav1.CreateOptions{}) != nil {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	return true
}

func (p *pod) run(ctx context.Context) {
	image := p.Spec.Containers[0].Image
	fault := image[strings.LastIndexAny(image, ":-")+1:]
	if fault == "unpullable" {
		p.wait(ctx, "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", image))
		return
	}
	if fault == "done" {
		p.write(ctx, corev1.PodStatus{Phase: corev1.PodSucceeded})
		return
	}
	for backOff := time.Second; ; backOff = min(2*backOff, 30*time.Second) {
		env, ok := p.prepare(ctx)
		if !ok {
			return
		}
		exit := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
		if fault != "oom" {
			if exit = p.execute(ctx, append(env, "WORKER_FLAW="+fault)); exit == nil {
				return
			}
		}
		p.container.LastTerminationState = corev1.ContainerState{Terminated: exit}
		p.container.RestartCount++
		p.wait(ctx, "CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container", backOff))
		if !pause(ctx, backOff) {
			return
		}
	}
}

// prepare waits until all that the container refers to exists, and returns its variables.
func (p *pod) prepare(ctx context.Context) (env []string, ok bool) {
	for {
		if mounts, err := p.mount(ctx); err != nil {
			p.wait(ctx, "ContainerCreating", "")
		} else if env, err = p.environment(ctx, mounts); err != nil {
			p.wait(ctx, "CreateContainerConfigError", err.Error())
		} else {
			return env, true
		}
		if !pause(ctx, retryPause) {
			return nil, false
		}
	}
}

// execute runs the process and returns its exit state, or nil if the pod was stopped first.
func (p *pod) execute(ctx context.Context, env []string) *corev1.ContainerStateTerminated {
	command, err := p.command(ctx)
	var worker *process.Process
	if err == nil {
		log := p.logOf(p.Namespace, p.Name)
		worker, err = process.Start(log, append(env, command.env...), command.program, command.args...)
	}
	if err != nil {
		return &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: err.Error()}
	}
	p.container.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	p.container.ContainerID = fmt.Sprintf("process://%d", worker.PID())
	for probe := time.After(startupTime); ; {
		select {
		case <-probe:
			if p.container.Ready = command.ready(ctx); p.container.Ready {
				p.report(ctx)
			} else {
				probe = time.After(retryPause)
			}
		case <-worker.Done():
			return &corev1.ContainerStateTerminated{ExitCode: int32(worker.ExitCode()), Reason: "Error"}
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errDeleted) {
				worker.Stop(p.gracePeriod())
			}
			worker.Stop(0)
			return nil
		}
	}
}

// gracePeriod is the pod's own only for a worker that has been told to finish its activities.
func (p *pod) gracePeriod() time.Duration {
	if slices.ContainsFunc(p.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == "STOP_TIMEOUT" }) {
		return time.Duration(*p.Spec.TerminationGracePeriodSeconds) * time.Second
	}
	return shutdownGrace
}

func pause(ctx context.Context, length time.Duration) (finished bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
