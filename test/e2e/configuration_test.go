package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// putConfigMap creates or replaces a ConfigMap. pairs holds alternating keys and values.
func (w *world) putConfigMap(name string, pairs ...string) {
	w.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: w.meta(name), Data: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		configMap.Data[pair[0]] = pair[1]
	}
	if w.cluster.Client.Update(w.ctx, configMap) != nil {
		w.create(configMap)
	}
}

// variablesFrom gives the worker all keys of a ConfigMap or a Secret as variables.
func variablesFrom(kind workload.SourceKind, name string) change {
	return func(s *spec) {
		ref := corev1.LocalObjectReference{Name: name}
		from := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ref}}
		if kind == workload.Secret {
			from = corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref}}
		}
		s.Template.Spec.Containers[0].EnvFrom = append(s.Template.Spec.Containers[0].EnvFrom, from)
	}
}

func onChange(kind workload.SourceKind, name string, policy v1alpha1.ConfigurationPolicy) change {
	return func(s *spec) {
		s.Configuration = append(s.Configuration,
			v1alpha1.ConfigurationSource{Kind: string(kind), Name: name, Policy: policy})
	}
}

func versionedSettings(s *spec) {
	variablesFrom(workload.ConfigMap, "settings")(s)
	onChange(workload.ConfigMap, "settings", v1alpha1.ConfigurationVersioned)(s)
}

func targetIsNot(build string) predicate {
	return predicate{"a target other than " + build, func(s status) bool {
		return s.TargetVersion != nil && s.TargetVersion.BuildID != build
	}}
}

// variableOf returns a variable of a pod's process. It is empty if the pod does not run.
func variableOf(pod corev1.Pod, name string) string {
	if !isReady(pod) {
		return ""
	}
	pid := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "process://")
	environment, _ := os.ReadFile("/proc/" + pid + "/environ") // The process may have ended.
	for variable := range strings.SplitSeq(string(environment), "\x00") {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// awaitVariable waits until a version has exactly count pods, and all have this value.
func (f *fixture) awaitVariable(build string, count int, name, value string) {
	f.Helper()
	f.eventually(fmt.Sprintf("%d pods of %s with another %s", count, build, name), func() bool {
		pods := f.pods(build)
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return variableOf(pod, name) != value
		})
	})
}

func (f *fixture) snapshotOf(build string) string {
	return f.status().version(build).Configuration[0].Name
}

func (w *world) snapshotNames() string {
	return w.kubectl("", "get", "configmaps", "--selector="+workload.LabelName, "-o", "jsonpath={.items[*].metadata.name}")
}

func TestBadConfigMapChangeIsWithdrawn(t *testing.T) {
	w := newWorld(t, timingSensitive.option)
	w.putConfigMap("settings", "COLOUR", "red")
	f, v1 := w.running(versionedSettings, frequentHeartbeats, steps("5m", 25),
		func(s *spec) { s.Rollout.Analysis = &v1alpha1.Analysis{} })

	w.putConfigMap("settings", "COLOUR", "red", "PACKING_ERROR", "there is no such warehouse")
	v2 := f.await(ramping(25)).TargetVersion.BuildID
	ids := f.trickle("bad", order{}, withdrawn)
	w.contains(f.await(withdrawn).message(), v2, "there is no such warehouse")
	equal(t, "the current version", f.current(), v1)
	f.terminate(ids)

	// The pipeline that reverts the change must not fail because of the stall before it.
	w.putConfigMap("settings", "COLOUR", "red")
	w.expectCLI(0, "status orders --timeout=3m", "Version "+v1+" is current")
}

func TestEachVersionKeepsItsOwnConfiguration(t *testing.T) {
	w := newWorld(t, longRunning.option)
	w.putConfigMap("settings", "COLOUR", "red")
	f, v1 := w.running(versionedSettings, sunset("0s", "0s"))
	pinned, red := f.pin(v1), f.snapshotOf(v1)

	// The controller sees the ConfigMap first, and the image later.
	w.putConfigMap("settings", "COLOUR", "blue")
	f.await(notReady(v1alpha1.ReasonWaitingForConfiguration))
	v2 := f.release(image("v2"))
	f.expectEvents(v1alpha1.ReasonVersionCreated, 2)
	f.awaitVariable(v2, 1, "COLOUR", "blue")
	w.expectCLI(0, "get orders", "ConfigMap settings read from "+red)

	since := f.statusCount()
	w.kubectl("", "label", "configmap/settings", "team=shop")
	w.kubectl("", "delete", "configmap/settings")
	f.replacePod(v1)
	f.awaitVariable(v1, 1, "COLOUR", "red")
	w.restartController()
	f.stays(ready)
	f.always(since, ready)

	w.kubectl("", "delete", "configmap/"+red)
	w.kubectl("", "wait", "--for=create", "--timeout=3m", "configmap/"+red)
	// The write is refused if the controller has restored the snapshot first, so it is repeated.
	w.eventually("a snapshot with other content", func() bool {
		forged := &corev1.ConfigMap{ObjectMeta: w.meta(red), Data: map[string]string{"COLOUR": "forged"}}
		return w.cluster.Client.Delete(w.ctx, forged.DeepCopy()) == nil && w.cluster.Client.Create(w.ctx, forged) == nil
	})
	w.eventually("the content to be restored", func() bool {
		var restored corev1.ConfigMap
		return w.cluster.Client.Get(w.ctx, w.key(red), &restored) == nil && restored.Data["COLOUR"] == "red"
	})

	f.write(image("v3"))
	f.await(notReady(v1alpha1.ReasonConfigurationMissing), available)
	f.expectWhy("kubectl describe configmap settings", `needs ConfigMap "settings", which does not exist`)
	equal(t, "the release that a revert goes back to", f.release(image("v1")), v1)
	f.awaitVariable(v1, 1, "COLOUR", "red")
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	f.await(gone(v2))
	w.eventually("the snapshot of "+v2+" to go", func() bool { return w.snapshotNames() == red })

	f.write(func(s *spec) { s.Sunset.DeletionPolicy = v1alpha1.DeletionForce })
	f.remove(metav1.DeletePropagationBackground)
	f.awaitDeleted()
	equal(t, "what is left", w.kubectl("", "get", "configmaps,controllerrevisions", "-o", "name",
		"--selector="+workload.LabelName+"=orders"), "")
}

func TestLargestConfigMapIsVersionedInPlaceAndOutlivesItsOwner(t *testing.T) {
	w := newWorld(t)
	large := strings.Repeat(`<"`, 512*1024-8) // JSON needs four times the space for this.
	w.putConfigMap("settings", "COLOUR", "red")
	w.putConfigMap("files", "large.xml", large)
	f, build := w.running(customBuild("2.4"), variablesFrom(workload.ConfigMap, "settings"),
		onChange(workload.ConfigMap, "*", v1alpha1.ConfigurationVersioned), func(s *spec) {
			s.Sunset.DeletionPolicy = v1alpha1.DeletionOrphan
			s.Template.Spec.Volumes = []corev1.Volume{{Name: "files",
				VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
					Sources: []corev1.VolumeProjection{{
						ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "files"}},
					}},
				}}}}
		})
	w.putConfigMap("settings", "COLOUR", "blue")
	w.expectCLI(0, "status orders --timeout=3m")
	f.awaitVariable(build, 1, "COLOUR", "blue")

	files, manifest, pod := f.snapshotOf(build), f.get(), f.pods(build)[0].UID
	f.remove(metav1.DeletePropagationBackground)
	f.awaitDeleted()
	w.kubectl("", "delete", "configmaps", "files", files)
	w.create(&v1alpha1.WorkerDeployment{ObjectMeta: w.meta("orders"), Spec: manifest.Spec})
	f.await(ready)
	var restored corev1.ConfigMap
	w.eventually("the snapshot", func() bool { return w.cluster.Client.Get(w.ctx, w.key(files), &restored) == nil })
	equal(t, "the restored content is the same", restored.Data["large.xml"] == large, true)
	equal(t, "the pod", f.pods(build)[0].UID, pod)
}

func TestForgedBackupDeletesNoOtherConfigMap(t *testing.T) {
	w := newWorld(t)
	w.putConfigMap("precious", "a", "b")
	w.running()
	forged := &appsv1.ControllerRevision{ObjectMeta: w.meta("precious")}
	forged.Labels = workload.Worker{Name: "orders"}.Selector("", "")
	forged.Annotations, forged.Data.Raw = map[string]string{"rollcall.dev/snapshot-of": "precious"}, []byte("{}")
	w.create(forged)
	w.awaitAbsent(w.key("precious"), forged)
	w.kubectl("", "get", "configmap/precious")
}

func TestPlanShowsAChangeOfConfiguration(t *testing.T) {
	w := newWorld(t, alone)
	w.putConfigMap("settings", "COLOUR", "red")
	w.putSecret(w.key("database"), "PASSWORD", "first")
	f, v1 := w.running(versionedSettings, restartedDatabase)
	worker := w.manifestYAML(versionedSettings, restartedDatabase)
	const blue = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {COLOUR: blue}}"
	plan := func(input string, args ...string) string {
		t.Helper()
		output, code := w.rollcall("---\n"+input, append([]string{"plan", "-f", "-"}, args...)...)
		equal(t, "the exit code with "+output, code, 0)
		return strings.Join(strings.Fields(output), " ")
	}
	w.contains(plan(worker), "build "+v1, "This does nothing")
	online, alone, offline := plan(worker+"---\n"+blue), plan(blue), plan(worker+"---\n"+blue, "--offline")
	rotation := plan("{apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {PASSWORD: second}}")
	w.contains(rotation, "build "+v1, "Secret/database, key PASSWORD: changed", "restarted in turn")
	equal(t, "the plan quotes a password", strings.Contains(rotation, "first") || strings.Contains(rotation, "second"),
		false)

	w.kubectl("---\n"+blue, "replace", "-f", "-")
	v2 := f.await(ready, targetIsNot(v1)).TargetVersion.BuildID
	for _, output := range []string{online, alone} {
		w.contains(output, "build "+v2, "This starts a rollout from "+v1, "ConfigMap/settings, key COLOUR: changed")
	}
	w.contains(offline, "build "+v2, "name: "+f.snapshotOf(v2))
}
