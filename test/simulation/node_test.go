package simulation

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

// runPods simulates one step of the Deployment controller and the kubelet. It also lets the workers finish the
// gate workflows.
func (w *world) runPods() {
	pods := all[*corev1.Pod](w.live)
	for _, deployment := range all[*appsv1.Deployment](w.live) {
		template, ready, count := &deployment.Spec.Template, int32(0), int32(0)
		wanted, inTrial := *deployment.Spec.Replicas, workload.InTrial(deployment)
		if inTrial && wanted > 0 {
			// The old pods stay. One new pod is added, which never counts as available.
			pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
				old := maps.Equal(pod.Labels, template.Labels) && !maps.Equal(pod.Annotations, template.Annotations)
				if old = old && wanted > 0; old {
					if wanted--; w.start(pod) {
						ready++
					}
				}
				return old
			})
			wanted++
		}
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			if count == wanted || !maps.Equal(pod.Labels, template.Labels) ||
				!maps.Equal(pod.Annotations, template.Annotations) {
				return false
			}
			if count++; w.start(pod) && !inTrial {
				ready++
			}
			return true
		})
		for ; count < wanted; count++ {
			pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Status: corev1.PodStatus{Phase: corev1.PodPending}}
			pod.Namespace, pod.Name = w.namespace, deployment.Name+"-5d9c7b4f6-"+w.nextPodSuffix()
			w.put(pod)
		}
		if deployment.Status.AvailableReplicas != ready {
			changed := *deployment
			changed.Status.AvailableReplicas = ready
			w.put(&changed)
		}
	}
	for _, pod := range pods {
		w.kill(pod)
	}
	w.finishGates()
}

// nextPodSuffix returns a unique suffix for a pod's name, made of characters that Kubernetes uses.
func (w *world) nextPodSuffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz"
	w.pods++
	suffix := make([]byte, 5)
	for i, n := 0, w.pods; i < len(suffix); i, n = i+1, n/len(alphabet) {
		suffix[i] = alphabet[n%len(alphabet)]
	}
	return string(suffix)
}

// start starts a pending pod, and reports whether the pod is ready. The worker in an unready pod still polls.
func (w *world) start(pod *corev1.Pod) bool {
	build := string(workload.BuildOf(pod))
	defect := defectOf(build)
	if pod.Status.Phase != corev1.PodPending {
		return defect != "unready"
	}
	running := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Status: corev1.PodStatus{
		Phase: corev1.PodRunning,
		ContainerStatuses: []corev1.ContainerStatus{
			{Name: "worker", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}},
		},
	}}
	if defect != "unready" {
		running.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		}
	}
	if w.put(running); w.configured {
		w.passwordOf[pod.Name] = w.password
	}
	queues := w.queuesOf[tagOf(build)]
	if workload.GroupOf(pod) == packing {
		queues = []string{packing}
	}
	for _, queue := range queues {
		if defect != "silent" && w.password != wrongPassword {
			worker := w.temporal.StartWorker(w.versionOf(build),
				strings.Replace(queue, ownQueue, pod.Name, 1), "1@"+pod.Name, w.heartbeats)
			w.workers[pod.Name] = append(w.workers[pod.Name], worker)
		}
	}
	return defect != "unready"
}

func (w *world) disconnect(pod *corev1.Pod) {
	for _, worker := range w.workers[pod.Name] {
		worker.Kill()
	}
}

func (w *world) kill(pod *corev1.Pod) {
	w.disconnect(pod)
	w.remove(pod)
}
