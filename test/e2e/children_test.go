package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/test/intercept"
)

// In these tests, another client changes a version's Deployments, or deletes something that its pods need.

const rollingOnly = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicy, metadata: {name: NAMESPACE}, spec: {
reinvocationPolicy: Never, matchConstraints: {
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}},
  resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]},
mutations: [{patchType: JSONPatch, jsonPatch: {
  expression: "[JSONPatch{op: 'add', path: '/spec/strategy', value: Object.spec.strategy{type: 'RollingUpdate'}}]"}}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: NAMESPACE},
spec: {policyName: NAMESPACE}}`

func TestPolicyRewritesTheStrategy(t *testing.T) {
	w := newWorld(t, alone)
	w.kubectl(strings.ReplaceAll(rollingOnly, "NAMESPACE", w.namespace), "apply", "-f", "-")
	w.eventually("the policy to take effect", func() bool {
		const probe = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "probe"},
"spec": {"strategy": {"type": "Recreate"},
"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}},
"spec": {"containers": [{"name": "a", "image": "a"}]}}}}`
		return w.kubectl(probe, "create", "--dry-run=server", "-f", "-",
			"-o", "jsonpath={.spec.strategy.type}") == "RollingUpdate"
	})
	w.promises.allowNoopPatch = true
	patches := w.countingRequests(func(r intercept.Request) bool {
		return r.Method == http.MethodPatch && r.Resource == "deployments"
	})
	f, _ := w.running(func(s *spec) {
		s.Deployment = &v1alpha1.DeploymentSpec{
			Replicas: s.Replicas, Template: *s.Template,
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		}
		s.Template, s.Replicas = nil, nil
	})
	f.awaitReconciles(2)
	before := patches.Load()
	w.restartController()
	f.stays(ready, notDegraded)
	equal(t, "patches that the policy undoes again", patches.Load()-before, 0)
}

func TestAutoscalerWritesJustBeforeTheController(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(autoscaled, steps("1h", 50))
	f.scale(v1, 3)
	f.await(podsOf(v1, 3))
	var first sync.Once
	w.api.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.Method == http.MethodPatch && r.Resource == "deployments" && bytes.Contains(r.Body, []byte(`"replicas":2`)) {
			first.Do(func() {
				patch := mergePatch([]byte(`{"spec":{"replicas":3}}`))
				if err := local.Client.Patch(w.ctx, &appsv1.Deployment{ObjectMeta: w.meta(r.Name)}, patch); err != nil {
					t.Error(err)
				}
			})
		}
		return forward()
	})
	v2 := f.edit(image("v2"))
	f.await(ramping(50))
	equal(t, "the autoscaler's count", *f.deployment(v2).Spec.Replicas, 3)
	equal(t, "warnings", strings.Join(f.warnings(), " "), "")
}

func TestConfigurationOfAStoppedVersionIsPruned(t *testing.T) {
	w := newWorld(t)
	from := func(name string) change {
		w.create(&corev1.ConfigMap{ObjectMeta: w.meta(name), Data: map[string]string{"colour": "red"}})
		return func(s *spec) {
			c := &s.Template.Spec.Containers[0]
			c.Env = append(c.Env[:1], corev1.EnvVar{Name: "COLOUR", ValueFrom: &corev1.EnvVarSource{
				ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
					LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: "colour",
				},
			}})
		}
	}
	f, v1 := w.running(from("settings-1"), sunset("0s", "1h"))
	v2 := f.release(from("settings-2"))
	f.await(podsOf(v1, 0), notDegraded)
	missing := func(build, what string) predicate {
		return predicate{what + " to be missing", func(s status) bool {
			return slices.ContainsFunc(s.Problems, func(p v1alpha1.Problem) bool {
				return p.Reason == v1alpha1.ReasonConfigurationMissing && p.BuildID == build && strings.Contains(p.Message, what)
			})
		}}
	}
	w.kubectl("", "delete", "configmap/settings-1")
	w.kubectl("", "patch", "configmap/settings-2", "--patch", `{"data": {"colour": null, "color": "red"}}`)
	f.await(ready, missing(v1, `ConfigMap "settings-1"`), missing(v2, `key "colour"`))
	from("settings-1")
	w.kubectl("", "patch", "configmap/settings-2", "--patch", `{"data": {"colour": "red"}}`)
	f.await(notDegraded)
}

func TestPodsThatAreOnlyStartingRaiseNoAlarm(t *testing.T) {
	w := newWorld(t, productionTimings)
	f, v1 := w.running(autoscaled, env("START_DELAY", "5s"))
	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	f.scale(v2, 0)
	f.await(is(v1alpha1.ConditionAvailable, "True", v1alpha1.ReasonScaledToZero))
	w.eventually("its pod to stop", func() bool { return len(f.pods(v2)) == 0 })
	f.awaitReconciles(1)
	since := f.statusCount()

	f.scale(v2, 1)
	f.replacePod(v1)
	f.await(available, podsOf(v2, 1))
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	f.always(since, ready, notDegraded)
	equal(t, "warnings", strings.Join(f.warnings(), " "), "")
}

func TestPausedWorkflowKeepsItsVersion(t *testing.T) {
	w := newWorld(t, on(secondTemporal))
	f, v1 := w.running(sunset("0s", "1h"))
	run := f.pin(v1)
	must(w.direct.WorkflowService().PauseWorkflowExecution(w.ctx, &workflowservice.PauseWorkflowExecutionRequest{
		Namespace: "default", WorkflowId: run.GetID(), RequestId: "pause",
	}))(t)
	w.eventually("visibility to show the pause", func() bool {
		query := fmt.Sprintf("ExecutionStatus = 'Paused' AND WorkflowId = '%s'", run.GetID())
		request := &workflowservice.CountWorkflowExecutionsRequest{Query: query}
		return must(w.direct.CountWorkflow(w.ctx, request))(t).GetCount() == 1
	})
	f.release(image("v2"))
	w.throughout(2*cluster.FastPollerFreshness, "the workers of "+v1, func() bool {
		return f.status().shows(podsOf(v1, 1))
	})
	w.contains(f.status().version(v1).KeptBy, run.GetID())
	must(w.direct.WorkflowService().UnpauseWorkflowExecution(w.ctx, &workflowservice.UnpauseWorkflowExecutionRequest{
		Namespace: "default", WorkflowId: run.GetID(), RequestId: "unpause",
	}))(t)
	equal(t, "it finishes on", f.approve(run), v1)
}

func TestEachWriteHasALineInTheLog(t *testing.T) {
	w := newWorld(t, alone, flags("--zap-log-level=debug"))
	w.promises.expectErrors = true
	f, v1 := w.running(sunset("0s", "1h"))
	v2 := f.release(image("v2"))
	f.await(podsOf(v1, 0))
	lines := map[string]int{}
	for _, line := range w.logLines() {
		if line.Name == "orders" {
			lines[strings.TrimSpace(line.Level+" "+line.Message+" "+line.Action)]++
		}
	}
	for _, action := range []string{
		"create Deployment " + f.deployment(v2).Name, "make " + v2 + " current",
		"scale Deployment " + f.deployment(v1).Name + " to 0",
	} {
		equal(t, "lines for "+action, lines["info Write succeeded "+action], 1)
	}
	if lines["debug Decided"] == 0 {
		t.Errorf("the log has no decision: %v", lines)
	}
}
