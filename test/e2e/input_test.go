package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// No controller watches the namespaces of the test vectors, because their Connections name a server that is not
// ours. So this test reads each manifest back from the API server, asks Decide for the child objects, and
// applies the API server's defaults to those with a dry run.
func TestVectorsMatchExactly(t *testing.T) {
	regular.parallel(t)
	ctx := context.Background()
	inputs := must(filepath.Glob(filepath.Join(local.Programs.Root, "internal/workload/testdata/vectors/*.in.yaml")))(t)
	equal(t, "vectors", len(inputs), 15)
	for _, input := range inputs {
		name := strings.TrimSuffix(filepath.Base(input), ".in.yaml")
		t.Run(name, func(t *testing.T) {
			namespace := &corev1.Namespace{}
			namespace.Name = name
			must(0, local.Client.Create(ctx, namespace))(t)
			var object v1alpha1.WorkerDeployment
			var connection v1alpha1.Connection
			var templates []*v1alpha1.WorkerResourceTemplate
			for _, document := range documents(t, input) {
				kinds := map[string]client.Object{"WorkerDeployment": &object, "Connection": &connection}
				stored := kinds[document.GetKind()]
				if stored == nil {
					templates = append(templates, &v1alpha1.WorkerResourceTemplate{})
					stored = templates[len(templates)-1]
				}
				document.SetNamespace(name)
				must(0, local.Client.Create(ctx, document, client.FieldValidation("Strict")))(t)
				must(0, local.Client.Get(ctx, client.ObjectKeyFromObject(document), stored))(t)
			}

			s := &state.Snapshot{Spec: state.ParseSpec(&object), Settings: state.Settings{VersionLimit: 75}}
			s.Connections = map[state.ConnectionRef]state.Reading[v1alpha1.ConnectionSpec]{
				s.Spec.Connection: state.Found(connection.Spec, time.Now()),
			}
			s.ResolveTarget()
			planned := must(local.Rollcall(ctx, "", "plan", "--namespace="+name, "--filename="+input, "--output=json"))(t)
			equal(t, "plan gives the build ID "+string(s.Target),
				strings.Contains(planned, `"buildID": "`+string(s.Target)+`"`), true)
			// The first action adds the finalizer.
			got := rollout.Decide(s).Actions[1].(plan.CreateDeployment).Deployment
			must(0, local.Client.Create(ctx, got, client.DryRunAll))(t)

			var want appsv1.Deployment
			expected := documents(t, strings.Replace(input, ".in.", ".out.", 1))
			must(0, yaml.UnmarshalStrict(must(expected[0].MarshalJSON())(t), &want))(t)
			equal(t, "children", 1+len(templates), len(expected))
			for i, template := range templates {
				place := workload.Place{Worker: s.Spec.Worker, Build: s.Target, Deployment: got.Name}
				rendered := must(workload.RenderResource(template, place, false))(t)
				must(0, local.Client.Create(ctx, rendered.Unstructured, client.DryRunAll))(t)
				equal(t, "a rendered resource's name", rendered.GetName(), expected[i+1].GetName())
				equal(t, "a rendered resource's spec", string(must(yaml.Marshal(rendered.Object["spec"]))(t)),
					string(must(yaml.Marshal(expected[i+1].Object["spec"]))(t)))
			}
			equal(t, "name", got.Name, want.Name)
			if diff := cmp.Diff([]string{want.Spec.Selector.String(), string(must(yaml.Marshal(want.Spec.Template))(t))},
				[]string{got.Spec.Selector.String(), string(must(yaml.Marshal(got.Spec.Template))(t))}); diff != "" {
				t.Errorf("selector and template (-want +got):\n%s", diff)
			}
			equal(t, "labels", fmt.Sprint(got.Labels), fmt.Sprint(want.Spec.Selector.MatchLabels))
			equal(t, "annotations", fmt.Sprint(got.Annotations), fmt.Sprint(want.Spec.Template.Annotations))
		})
	}
}

func documents(t *testing.T, path string) (all []*unstructured.Unstructured) {
	for text := range strings.SplitSeq(string(must(os.ReadFile(path))(t)), "\n---\n") {
		document := &unstructured.Unstructured{}
		must(0, yaml.Unmarshal([]byte(text), &document.Object))(t)
		all = append(all, document)
	}
	return all
}

const plainManifest = `
apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: orders, namespace: default}
spec:
  replicas: 1
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: default}
  rollout: {strategy: AllAtOnce}
  sunset: {deleteDelay: 1h}
  template: {spec: {containers: [{name: worker, image: "example.test/orders:v1"}]}}
`

const plainConnection = `
apiVersion: temporal.io/v1alpha1
kind: Connection
metadata: {name: temporal, namespace: default}
spec: {hostPort: "temporal.example.test:7233"}
`

// admit creates a manifest with a dry run. It returns the API server's error, or "" if the manifest is
// accepted.
func admit(t *testing.T, manifest string) string {
	object := &unstructured.Unstructured{}
	must(0, yaml.Unmarshal([]byte(manifest), &object.Object))(t)
	err := local.Client.Create(context.Background(), object, client.DryRunAll, client.FieldValidation("Strict"))
	if err != nil {
		return err.Error()
	}
	return ""
}

func TestBadInputIsRefusedOnApplyAndNamed(t *testing.T) {
	regular.parallel(t)
	const address, progressive = `"temporal.example.test:7233"`, "strategy: Progressive, steps: "
	const pod = `template: {spec: {containers: [{name: worker, image: "example.test/orders:v1"}]}}`
	grouped := strings.NewReplacer(
		"  replicas: 1\n", "",
		pod, "workerGroups: [{name: gpu, deployment: {"+pod+"}}]",
	).Replace(plainManifest)
	for _, c := range []struct{ base, from, to, wantError string }{
		{plainManifest, "", "", ""},
		{plainManifest, "  sunset: {deleteDelay: 1h}\n", "", ""},
		{plainManifest, "template: {", "template: {metadata: {creationTimestamp: null, labels: {a: b}}, ", ""},
		{plainManifest, "name: orders", "name: orders.v2", "must not contain '.'"},
		{plainManifest, "name: orders", "name: " + strings.Repeat("o", 64), "at most 63"},
		{plainManifest, "replicas: 1", "replicas: -1", "spec.replicas"},
		{plainManifest, `[{name: worker, image: "example.test/orders:v1"}]`, "[]", "at least one container"},
		{plainManifest, "Namespace: default", `Namespace: "default "`, "white space"},
		{plainManifest, "Namespace: default", `Namespace: default, unsafeCustomBuildID: "it's"`, "such as 2.4.0"},
		{plainManifest, "AllAtOnce", "Progressive", "needs at least one step"},
		{plainManifest, "AllAtOnce", "allAtOnce", `"AllAtOnce"`},
		{plainManifest, "strategy: AllAtOnce",
			progressive + "[{rampPercentage: 5, pauseDuration: 30s}, {rampPercentage: 50, pauseDuration: 1d}]", ""},
		{plainManifest, "strategy: AllAtOnce",
			progressive + "[{rampPercentage: 50, pauseDuration: 1m}, {rampPercentage: 5, pauseDuration: 1m}]", "must rise"},
		{plainManifest, "strategy: AllAtOnce",
			progressive + "[{rampPercentage: 5, pauseDuration: 1m}, {rampPercentage: 5, pauseDuration: 1m}]", "must rise"},
		{plainManifest, "strategy: AllAtOnce", progressive + "[{rampPercentage: 100, pauseDuration: 1m}]",
			"less than or equal to 99"},
		{plainManifest, "strategy: AllAtOnce", progressive + "[{rampPercentage: 5, pauseDuration: 29s}]", "at least 30s"},
		{plainManifest, "strategy: AllAtOnce", progressive + "[{rampPercentage: 5, pauseDuration: 0d}]", "at least 30s"},
		{plainManifest, "strategy: AllAtOnce", progressive + "[{rampPercentage: 5, pauseDuration: 60}]",
			"pauseDuration in body must be of type string"},
		{plainManifest, "AllAtOnce", "AllAtOnce, gate: {workflowType: T, input: [1, {a: b}]}", ""},
		{plainManifest, "AllAtOnce", "AllAtOnce, gate: {workflowType: T, inputFrom: {secretKeyRef: {name: s, key: k}}}", ""},
		{plainManifest, "AllAtOnce",
			"AllAtOnce, gate: {workflowType: T, input: {a: b}, inputFrom: {secretKeyRef: {name: s, key: k}}}", "not both"},
		{plainManifest, "AllAtOnce",
			"AllAtOnce, gate: {workflowType: T, input: 1, inputFrom: {secretKeyRef: {name: s, key: k}}}", "not both"},
		{plainManifest, "AllAtOnce", "AllAtOnce, gate: {workflowType: T, inputFrom: {}}", "exactly one"},
		{plainManifest, "AllAtOnce", "AllAtOnce, gate: {workflowType: T, encoding: binary/plain, input: a}",
			"needs inputFrom"},
		{plainManifest, "AllAtOnce",
			"AllAtOnce, gate: {workflowType: T, encoding: binary/protobuf, inputFrom: {secretKeyRef: {name: s, key: k}}}",
			"needs messageType"},
		{plainManifest, "{name: temporal}", "{objectRef: {apiGroup: temporal.io, kind: ClusterConnection, name: a}}", ""},
		{plainManifest, "{name: temporal}", "{name: a, objectRef: {kind: Connection, name: a}}",
			"exactly one of name and objectRef"},
		{plainManifest, "replicas: 1", "deployment: {" + pod + "}", "exactly one of template, deployment and workerGroups"},
		{grouped, "", "", ""},
		{grouped, "name: gpu", "name: default", "not default"},
		{grouped, "  workerGroups:", "  replicas: 1\n  workerGroups:", ""},
		{plainManifest, "strategy: AllAtOnce", progressive + "[{rampPercentage: 5, pauseDuration: 1w}]", "a week as 7d"},
		{grouped, "  workerGroups:", "  minReadySeconds: 0\n  progressDeadlineSeconds: 600\n  workerGroups:", ""},

		{plainConnection, address, `"[2001:db8::1]:7233"`, ""},
		{plainConnection, address, `"dns:///temporal-headless.temporal:7233"`, ""},
		{plainConnection, address, `"passthrough:///temporal:7233"`, ""},
		{plainConnection, address, `"https://temporal.example.test:7233"`, "must be HOST:PORT"},
		{plainConnection, address, `"temporal.example.test:7233 "`, "must be HOST:PORT"},
		{plainConnection, address, `"temporal.example.test:7233\n"`, "must be HOST:PORT"},
		{plainConnection, address, `"temporal.example.test"`, "must be HOST:PORT"},
		{plainConnection, address, `"temporal.example.test:72330"`, "must be HOST:PORT"},
		{plainConnection, address, `"2001:db8::1:7233"`, "[2001:db8::1]:7233"},
		{plainConnection, address, `"xds:///temporal"`, "xds:// targets are not supported"},
		{plainConnection, address, address + ", mutualTLSSecretRef: {name: a}, apiKeySecretRef: {name: b, key: k}",
			"not both"},
		{plainConnection, address, address + ", mutualTLSSecretRef: {name: a}, tls: {caCertSecretRef: {name: b}}",
			"put ca.crt"},
	} {
		gotError := admit(t, strings.Replace(c.base, c.from, c.to, 1))
		if (gotError == "") != (c.wantError == "") || !strings.Contains(gotError, c.wantError) {
			t.Errorf("with %s: the server said %q, want %q", c.to, gotError, c.wantError)
		}
	}
}

func TestDurationsWorkOrAreRefusedWithAnExample(t *testing.T) {
	regular.parallel(t)
	for spelling, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "1h30m": 90 * time.Minute,
		"1.5h": 90 * time.Minute, "24h0m0s": 24 * time.Hour,
		`"0"`: 0, "0s": 0, "0d": 0, "500ms": time.Second / 2,
		"7 days": -1, "7D": -1, "1w": -1, "1.5d": -1, "3600": -1, `"3600"`: -1, "-1h": -1,
		"1h 30m": -1, "PT1H": -1, `""`: -1, "9999999999h": -1,
	} {
		gotError := admit(t, strings.Replace(plainManifest, "deleteDelay: 1h", "deleteDelay: "+spelling, 1))
		if want < 0 {
			if !strings.Contains(gotError, "spec.sunset.deleteDelay") || !strings.Contains(gotError, "such as 90s") {
				t.Errorf("%s: the server said %q, want the field and an example", spelling, gotError)
			}
			continue
		}
		got, err := v1alpha1.Duration(strings.Trim(spelling, `"`)).Parse()
		if gotError != "" || err != nil || got != want {
			t.Errorf("%s: the server said %q, and it means %s (%v), want %s", spelling, gotError, got, err, want)
		}
	}
}

func TestCRDsExplainEveryFieldOfOurs(t *testing.T) {
	regular.parallel(t)
	var check func(path string, schema apiextensionsv1.JSONSchemaProps)
	check = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			schema = *schema.Items.Schema
		}
		if _, podTemplate := schema.Properties["spec"].Properties["containers"]; podTemplate {
			equal(t, path+".spec's description", schema.Properties["spec"].Description, "")
			return
		}
		if _, objectReference := schema.Properties["fieldPath"]; objectReference {
			return
		}
		for name, property := range schema.Properties {
			if property.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			check(path+"."+name, property)
		}
	}
	for _, file := range must(filepath.Glob(filepath.Join(local.Programs.Root, "config/crd/*")))(t) {
		var crd apiextensionsv1.CustomResourceDefinition
		must(0, yaml.UnmarshalStrict(must(os.ReadFile(file))(t), &crd))(t)
		check(crd.Name, *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}

func TestTemporalNamespaceCannotChangeAndMustExist(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", replicas(0), func(s *spec) { s.WorkerOptions.TemporalNamespace = "misspelt" })
	w.contains(f.await(notReady(v1alpha1.ReasonTemporalNamespaceNotFound)).message(), `"misspelt"`, "temporalNamespace")
	err := local.Client.Patch(w.ctx, f.get(),
		mergePatch([]byte(`{"spec":{"workerOptions":{"temporalNamespace":"default"}}}`)))
	w.contains(fmt.Sprint(err), "spec.workerOptions.temporalNamespace", "cannot be changed")
}

func TestStoredValueThatWeCannotParseStallsOnlyItsObject(t *testing.T) {
	w := newWorld(t)
	// The schema's pattern for a quantity accepts this value, but Go's parser rejects it.
	unreadable := strings.NewReplacer(
		"name: orders, namespace: default", "name: unreadable",
		"name: worker,", `name: worker, resources: {limits: {cpu: "1e1.5"}},`,
	).Replace(plainManifest)
	w.kubectl(unreadable, "apply", "-f", "-")
	w.restartController()
	f, _ := w.running()
	f.release(image("v2"))
	waited := w.kubectl("", "wait", "--for=condition=Stalled", "wd/unreadable")
	w.contains(waited+w.kubectl("", "get", "wd", "unreadable", "-o", "wide"), "InvalidSpec", "cannot be read")
	w.kubectl("", "delete", "wd", "unreadable")
}

func TestAPIServerRefusesThePodTemplate(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	f.write(func(s *spec) { s.Template.Spec.Containers[0].Name = "Not_A_Name" })
	w.contains(f.await(stalled(v1alpha1.ReasonInvalidSpec), available, podsOf(v1, 1)).message(),
		`containers[0].name: Invalid value: "Not_A_Name"`)
	f.stays(stalled(v1alpha1.ReasonInvalidSpec))
	f.expectEvents(v1alpha1.ReasonInvalidSpec, 1)
	f.release(func(s *spec) { s.Template.Spec.Containers[0].Name = "worker" })
}

func TestGateInputIsMissingOrBadAndThenCorrected(t *testing.T) {
	w := newWorld(t)
	w.promises.forbidInOutput("hunter2")
	f := w.apply("orders", gate(""), func(s *spec) {
		s.Rollout.Gate.InputFrom = &v1alpha1.GateInputSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "input"}, Key: "order",
		}}
	})
	f.await(messageHas(`key "order" of Secret "input" does not exist`),
		is(v1alpha1.ConditionReconciling, "True", v1alpha1.ReasonPlanGenerationFailed))

	secret := &corev1.Secret{ObjectMeta: w.meta("input")}
	w.create(secret)
	set := func(value string) {
		secret.Data = map[string][]byte{"order": []byte(value)}
		w.check(local.Client.Update(w.ctx, secret))
		f.triggerReconcile()
	}
	set("password=hunter2")
	f.await(stalled(v1alpha1.ReasonInvalidSpec), messageHas("is not JSON"))
	set(`"hunter2` + strings.Repeat("x", 256<<10) + `"`)
	f.await(stalled(v1alpha1.ReasonInvalidSpec), messageHas("over 256 KiB"))
	set(`{"fail": "hunter2"}`)
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), messageHas("[redacted]"))
	set("\uFEFF{\r\n}\r\n")
	f.await(ready)
}

func TestGateInputComesFromAConfigMap(t *testing.T) {
	w := newWorld(t)
	input := &corev1.ConfigMap{
		ObjectMeta: w.meta("input"), Data: map[string]string{"order": `{"fail": "as the ConfigMap says"}`},
	}
	w.create(input)
	f := w.apply("orders", gate(""), func(s *spec) {
		s.Rollout.Gate.InputFrom = &v1alpha1.GateInputSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "input"}, Key: "order",
		}}
	})
	f.await(stalled(v1alpha1.ReasonGateWorkflowFailed), messageHas("as the ConfigMap says"))
	input.Data["order"] = "{}"
	w.check(local.Client.Update(w.ctx, input))
	f.await(ready)
}

func TestBuildIDAndQueueNameWithQuotesAndEscapesStayText(t *testing.T) {
	w := newWorld(t)
	const queue, build = "it's \x1b[31m\"red\"", `x') OR ('1'='1`
	f, v1 := w.running(w.queues("orders", queue), sunset("0s", "1h"))
	f.await(predicate{"both queues", func(s status) bool { return len(s.CurrentVersion.TaskQueues) == 2 }})
	// Such a build ID can only come from a worker that somebody runs by hand.
	must(local.Run(w.namespace+"-stranger", []string{
		"TEMPORAL_ADDRESS=" + w.temporal.Address, "HOME=" + local.Dir, "TASK_QUEUES=" + w.queue("orders"),
		"TEMPORAL_DEPLOYMENT_NAME=" + f.temporalName(), "TEMPORAL_WORKER_BUILD_ID=" + build,
	}, local.Programs.Worker))(t)
	w.eventually("the unmanaged worker to register", func() bool {
		request := &workflowservice.DescribeWorkerDeploymentVersionRequest{
			Namespace:         "default",
			DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{DeploymentName: f.temporalName(), BuildId: build},
		}
		_, err := w.direct.WorkflowService().DescribeWorkerDeploymentVersion(w.ctx, request)
		return err == nil
	})
	f.write(image("v2"), env("QUEUE_DELAY", "3s"))
	f.await(messageHas(`it's \x1b[31m\"red\""`))
	f.await(ready)
	pinned := f.startPinned(build)

	f.await(podsOf(v1, 0), notDegraded, predicate{"the unmanaged worker's workflow", func(s status) bool {
		return strings.Contains(s.version(build).KeptBy, pinned.GetID())
	}})
}
