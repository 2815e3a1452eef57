package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/intercept"
)

const (
	hpaTemplate = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {}, maxReplicas: 9}}`
	pdbTemplate = `{apiVersion: policy/v1, kind: PodDisruptionBudget, ` +
		`spec: {minAvailable: 1, selector: {matchLabels: {}}}}`
)

var (
	hpaKind  = schema.FromAPIVersionAndKind("autoscaling/v2", "HorizontalPodAutoscalerList")
	pdbKind  = schema.FromAPIVersionAndKind("policy/v1", "PodDisruptionBudgetList")
	allKinds = variables("ALLOWED_KINDS=HorizontalPodAutoscaler, PodDisruptionBudget,VerticalPodAutoscaler,ScaledObject")
)

func templateManifest(name, template, more string) string {
	return fmt.Sprintf("apiVersion: temporal.io/v1alpha1\nkind: WorkerResourceTemplate\nmetadata: {name: %s}\n"+
		"spec: {workerDeploymentRef: {name: orders}, template: %s, %s}", name, template, more)
}

func (w *world) template(name, template, more string) {
	w.Helper()
	w.kubectl(templateManifest(name, template, more), "apply", "--server-side", "-f", "-")
}

func (w *world) awaitTemplate(name, want, wantMessage string) {
	w.Helper()
	w.eventually("template "+name+" to be "+want+": "+wantMessage, func() bool {
		var template v1alpha1.WorkerResourceTemplate
		w.check(local.Client.Get(w.ctx, w.key(name), &template))
		all := template.Status.Conditions
		return template.Status.ObservedGeneration == template.Generation && summary(all, "Ready") == want &&
			strings.Contains(meta.FindStatusCondition(all, "Ready").Message, wantMessage)
	})
}

// awaitRendered waits until exactly these builds have a rendered resource of a kind, and returns those
// resources.
func (w *world) awaitRendered(kind schema.GroupVersionKind, builds ...string) []unstructured.Unstructured {
	w.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	w.eventually(fmt.Sprintf("a %s of %v", kind.Kind, builds), func() bool {
		w.check(w.cluster.Client.List(w.ctx, list, client.InNamespace(w.namespace)))
		var have []string
		for _, item := range list.Items {
			have = append(have, item.GetLabels()[workload.LabelBuildID])
		}
		return slices.Equal(slices.Sorted(slices.Values(have)), builds)
	})
	return list.Items
}

func TestRenderedResourcesFollowTheVersionsAndTheAutoscalerKeepsItsReplicas(t *testing.T) {
	w := newWorld(t, allKinds)
	w.template("scaler", hpaTemplate, "")
	w.template("budget", pdbTemplate, "")
	w.awaitTemplate("scaler", "False WorkerDeploymentNotFound", `"orders"`)
	applies := w.countingRequests(func(r intercept.Request) bool {
		return r.Method == http.MethodPatch && r.Resource == "horizontalpodautoscalers"
	})
	scales := w.countingRequests(func(r intercept.Request) bool {
		return r.Method == http.MethodPatch && r.Resource == "deployments"
	})
	f, v1 := w.running(autoscaled, sunset("0s", "1h"))
	w.awaitTemplate("scaler", "True AllVersionsApplied", "")
	first := w.awaitRendered(hpaKind, v1)[0]
	w.contains(fmt.Sprint(first.Object["spec"]), "name:"+f.deployment(v1).Name)

	f.scale(v1, 2)
	f.await(podsOf(v1, 2))
	w.restartController()
	f.stays(podsOf(v1, 2))
	equal(t, "applies of an unchanged rendered resource", applies.Load(), 1)
	w.check(local.Client.Delete(w.ctx, &first))
	w.eventually("the rendered resource to come back", func() bool {
		return w.awaitRendered(hpaKind, v1)[0].GetUID() != first.GetUID()
	})

	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	w.awaitRendered(hpaKind, v1, v2)
	f.scale(v1, 1)
	f.scale(v2, 3)
	f.await(podsOf(v1, 1), podsOf(v2, 3))
	f.stays(podsOf(v1, 1), podsOf(v2, 3))
	equal(t, "the controller's writes of replicas, after it sized v2", scales.Load(), 1)

	f.approve(pinned)
	w.awaitRendered(hpaKind, v2)
	w.awaitRendered(pdbKind, v1, v2)
	f.release(image("v1"))
	w.awaitRendered(hpaKind, v1)
	f.scale(v1, 1)
	f.await(podsOf(v1, 1), podsOf(v2, 0))
	f.stays(podsOf(v1, 1))
	equal(t, "the writes of replicas, after it also stopped v1, started v1 and stopped v2", scales.Load(), 4)

	f.write(sunset("0s", "0s"))
	w.awaitRendered(pdbKind, v1)
	w.template("budget", hpaTemplate, "workerGroups: [none]")
	w.awaitRendered(pdbKind)
}

func TestVersionMovesBetweenTemplatesAndKEDAMayHoldItAtZero(t *testing.T) {
	w := newWorld(t, allKinds)
	const scaledObject = `{apiVersion: keda.sh/v1, kind: ScaledObject,
metadata: {finalizers: [dropped.test/by-us], annotations: {build: "{{temporal_worker_build_id}}"}},
spec: {scaleTargetRef: {},
triggers: [{type: temporal, metadata: {workerDeploymentName: "", workerDeploymentBuildId: "", namespace: ""}}]}}`
	f, v1 := w.running(autoscaled)
	w.template("serving", hpaTemplate, "versionStatuses: [Current, Ramping]")
	w.template("draining", scaledObject, "versionStatuses: [Draining]")
	w.template("sizer", `{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, spec: {targetRef: {}}}`,
		"versionStatuses: [Current]")
	w.awaitTemplate("draining", "False ApplyFailed", "ScaledObject")
	w.install(crdOf("keda.sh", "ScaledObject", "Namespaced"))
	w.install(strings.Replace(crdOf("autoscaling.k8s.io", "VerticalPodAutoscaler", "Namespaced"),
		"metadata: {", "metadata: {annotations: {api-approved.kubernetes.io: unapproved}, ", 1))
	w.awaitTemplate("draining", "True AllVersionsApplied", "")
	vpaKind := schema.FromAPIVersionAndKind("autoscaling.k8s.io/v1", "VerticalPodAutoscalerList")
	w.contains(fmt.Sprint(w.awaitRendered(vpaKind, v1)[0].Object["spec"]), "name:"+f.deployment(v1).Name)

	slow, keda := w.awaitRendered(hpaKind, v1)[0], schema.FromAPIVersionAndKind("keda.sh/v1", "ScaledObjectList")
	w.check(local.Client.Patch(w.ctx, &slow, mergePatch([]byte(`{"metadata":{"finalizers":["example.test/slow"]}}`))))
	f.pin(v1)
	v2 := f.release(image("v2"))
	w.awaitRendered(hpaKind, v1, v2)
	f.awaitReconciles(2)
	w.awaitRendered(keda)
	w.check(local.Client.Patch(w.ctx, &slow, mergePatch([]byte(`{"metadata":{"finalizers":null}}`))))
	rendered := w.awaitRendered(keda, v1)[0]
	w.contains(fmt.Sprint(rendered.Object), "workerDeploymentBuildId:"+v1,
		"workerDeploymentName:"+f.temporalName(), "namespace:default", "build:"+v1)
	w.eventually("the template to list it", func() bool {
		return w.kubectl("", "get", "wrt", "draining", "-o", "jsonpath={.status.versions[*].buildID}") == v1
	})

	// Only a ScaledObject that is ready, and not paused, is trusted to start a pod.
	name, condition := "scaledobject/"+rendered.GetName(), `{"type": "Ready", "status": "True"}`
	for _, conditions := range []string{"", condition + `, {"type": "Paused", "status": "True"}`} {
		w.setStatus(name, `{"conditions": [`+conditions+`]}`)
		f.scale(v1, 0)
		w.eventually("a pod", func() bool { return *f.deployment(v1).Spec.Replicas == 1 })
	}
	w.setStatus(name, `{"conditions": [`+condition+`]}`)
	f.scale(v1, 0)
	f.await(podsOf(v1, 0))
	f.stays(podsOf(v1, 0), notDegraded)
	f.startPinned(v1)
	w.contains(f.await(degraded(v1alpha1.ReasonVersionWithoutWorkers)).Problems[0].Message, "its autoscaler starts none")
	w.kubectl("", "delete", "wrt", "draining")
	f.await(podsOf(v1, 1))
}

func TestTemplateThatPresetsAFieldOrIsOfAKindNotAllowed(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	w.template("preset", strings.Replace(hpaTemplate, "scaleTargetRef: {}", "scaleTargetRef: {name: other}", 1), "")
	w.template("budget", pdbTemplate, "")
	w.awaitTemplate("preset", "False InvalidSpec", "leave these empty: scaleTargetRef")
	w.awaitTemplate("budget", "False InvalidSpec", "PodDisruptionBudget is not allowed")
	w.template("preset", strings.Replace(hpaTemplate, "maxReplicas: 9", "maxReplicas: -1", 1), "")
	w.awaitTemplate("preset", "False ApplyFailed", "spec.maxReplicas")
	w.awaitRendered(hpaKind)
	w.awaitRendered(pdbKind)
	w.template("preset", hpaTemplate, "")
	w.awaitRendered(hpaKind, v1)
	f.stays(ready)

	moved := strings.Replace(templateManifest("preset", hpaTemplate, ""), "name: orders", "name: other", 1)
	_, err := local.Kubectl(w.ctx, moved, "apply", "--server-side", "-n", w.namespace, "-f", "-")
	w.contains(fmt.Sprint(err), "cannot be changed")
}

func TestAuthorWhoMayNotCreateAKindCannotGetOneThroughATemplate(t *testing.T) {
	w := newWorld(t, alone)
	w.kubectl("", "create", "role", "author", "--verb=*", "--resource=workerresourcetemplates,horizontalpodautoscalers")
	w.kubectl("", "create", "rolebinding", "author", "--role=author", "--user=author")
	asAuthor := func(manifest string, args ...string) string {
		_, err := local.Kubectl(w.ctx, manifest, append([]string{"--as=author", "--namespace", w.namespace}, args...)...)
		return fmt.Sprint(err)
	}
	apply := func(name, template string) string {
		return asAuthor(templateManifest(name, template, ""), "apply", "-f", "-")
	}
	w.eventually("the role to take effect", func() bool { return apply("scaler", hpaTemplate) == "<nil>" })
	w.contains(apply("budget", pdbTemplate), "you may not create a PodDisruptionBudget")
	w.contains(apply("scaler", pdbTemplate), "you may not create a PodDisruptionBudget")
	w.contains(apply("account", `{apiVersion: v1, kind: ServiceAccount}`), "not in the allow-list")

	w.template("theirs", pdbTemplate, "")
	equal(t, "a label on an administrator's template", asAuthor("", "label", "wrt", "theirs", "team=shop"), "<nil>")
	w.contains(asAuthor("", "patch", "wrt", "theirs", "--type=merge",
		"--patch", `{"spec":{"template":{"spec":{"minAvailable":9}}}}`), "you may not create")
}
