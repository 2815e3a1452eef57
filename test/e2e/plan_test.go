package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const plannedWorker = `apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: orders}
spec:
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: default}
  rollout: {strategy: AllAtOnce}
  deployment: {%s template: {spec: {%s containers: [{name: worker, image: "example.test/orders:v1", %s}]}}}
`

// A Deployment has the same spec as the field deployment, so the API server can say what the right answer is.
func TestOfflinePlanAgreesWithTheAPIServerAboutDeployments(t *testing.T) {
	w := newWorld(t, alone)
	for _, c := range []struct{ field, deployment, pod, container string }{
		{"", "strategy: {type: Recreate},", "volumes: [{name: a}], restartPolicy: Always,",
			"volumeMounts: [{name: a, mountPath: /a}], resources: {limits: {cpu: 1}, requests: {memory: 1Gi}}"},
		{field: "", container: "env: [{name: a.b}], ports: [{containerPort: 80}], startupProbe: {grpc: {port: 1}}"},
		{field: "strategy.rollingUpdate", deployment: "strategy: {type: Recreate, rollingUpdate: {}},"},
		{field: "strategy", deployment: "strategy: {type: Canary},"},
		{field: "progressDeadlineSeconds", deployment: "minReadySeconds: 600,"},
		{field: "restartPolicy", pod: "restartPolicy: Never,"},
		{field: "dnsPolicy", pod: "dnsPolicy: Cluster,"},
		{field: "activeDeadlineSeconds", pod: "activeDeadlineSeconds: 5,"},
		{field: "ephemeralContainers", pod: "ephemeralContainers: [{name: a, image: a}],"},
		{field: "nodeSelector", pod: "nodeSelector: {zone: a b},"},
		{field: "serviceAccountName", pod: "serviceAccountName: Orders,"},
		{field: "tolerations[0].effect", pod: "tolerations: [{key: a, effect: Never}],"},
		{field: "volumes[0].name", pod: "volumes: [{name: a_b}],"},
		{field: "volumes[0]", pod: "volumes: [{name: a, emptyDir: {}, configMap: {name: a}}],"},
		{field: "initContainers[0].name", pod: "initContainers: [{name: worker, image: a}],"},
		{field: "initContainers[0].image", pod: "initContainers: [{name: a}],"},
		{field: "imagePullPolicy", container: "imagePullPolicy: always"},
		{field: "volumeMounts[0].name", container: "volumeMounts: [{name: a, mountPath: /a}]"},
		{field: "ports[0].containerPort", container: "ports: [{containerPort: 70000}]"},
		{field: "ports[0].name", container: "ports: [{containerPort: 80, name: prometheus-metrics}]"},
		{field: "ports[0].protocol", container: "ports: [{containerPort: 80, protocol: tcp}]"},
		{field: "env[0].name", container: "env: [{name: a=b}]"},
		{field: "env[0].valueFrom", container: "env: [{name: a, value: b, valueFrom: {secretKeyRef: {name: a, key: b}}}]"},
		{field: "resources.requests", container: "resources: {limits: {cpu: 1}, requests: {cpu: 2}}"},
		{field: "livenessProbe", container: "livenessProbe: {periodSeconds: 5}"},
	} {
		manifest := fmt.Sprintf(plannedWorker, c.deployment, c.pod, c.container)
		_, spec, _ := strings.Cut(manifest, "deployment: ")
		spec = strings.Replace(spec, "template: {",
			"selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, ", 1)
		_, refusal := local.Kubectl(w.ctx, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: "+spec,
			"create", "--dry-run=server", "-f", "-")
		output, code := w.rollcall(manifest, "plan", "--offline", "-f", "-")
		if valid := c.field == ""; valid != (refusal == nil) || valid != (code == 0) ||
			!strings.Contains(output, c.field) || !strings.Contains(fmt.Sprint(refusal), c.field) {
			t.Errorf("%+v\nthe API server says: %v\nplan exits with %d: %s", c, refusal, code, output)
		}
	}
}

func TestPlanHasTheClusterCheckTheChildrenAndChangesNothing(t *testing.T) {
	w := newWorld(t, alone)
	plan := func(code int, manifest, flag string, parts ...string) {
		t.Helper()
		output, got := w.rollcall(manifest, strings.Fields("plan -f -"+flag)...)
		equal(t, "the exit code of "+output, got, code)
		w.contains(output, parts...)
	}
	valid := fmt.Sprintf(plannedWorker, "", "", "")
	invalid := fmt.Sprintf(plannedWorker, "", "hostname: Not_Valid,", "")
	withTemplate := func(template string) string { return valid + "---\n" + templateManifest("scaler", template, "") }
	plan(0, withTemplate(hpaTemplate), "", "starts the first version")
	plan(0, invalid, " --offline")
	plan(1, invalid, "", "-:7: spec.deployment.template.spec.hostname: Invalid value")
	plan(1, withTemplate(strings.Replace(pdbTemplate, "minAvailable: 1", "minAvailable: -1", 1)), "",
		"spec.template.spec.minAvailable")
	plan(1, withTemplate("{apiVersion: example.test/v1, kind: ScaledObject}"), "", "does not have the kind ScaledObject")
	equal(t, "objects", w.kubectl("", "get", "workerdeployments,workerresourcetemplates,deployments,hpa", "-o", "name"),
		"")

	reader := w.user("get")
	w.kubectl("", "create", "role", "reader", "--verb=get,list", "--resource=deployments,connections.temporal.io")
	w.kubectl("", "create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+w.namespace+":get")
	w.eventually("a plan for a user who may only read", func() bool {
		_, code := w.rollcall(invalid, strings.Fields("plan -f -"+reader)...)
		return code == 0
	})
	w.kubectl("", "create", "quota", "none", "--hard=count/deployments.apps=0")
	w.setStatus("resourcequota/none", `{"hard": {"count/deployments.apps": "0"}, "used": {"count/deployments.apps": "0"}}`)
	w.eventually("the quota to refuse the Deployment", func() bool {
		output, code := w.rollcall(valid, "plan", "-f", "-")
		return code == 1 && strings.Contains(output, "exceeded quota")
	})
}

func TestKustomizeRenamesEveryReference(t *testing.T) {
	dir := t.TempDir()
	const pod = `{spec: {serviceAccountName: old-account, imagePullSecrets: [{name: old-secret}],
      initContainers: [{name: a, image: a,
        envFrom: [{secretRef: {name: old-secret}}, {configMapRef: {name: old-map}}]}],
      containers: [{name: b, image: "orders:v1", envFrom: [{configMapRef: {name: old-map}}], env: [
        {name: A, valueFrom: {configMapKeyRef: {name: old-map, key: a}}},
        {name: B, valueFrom: {secretKeyRef: {name: old-secret, key: a}}}]}],
      volumes: [{name: a, configMap: {name: old-map}}, {name: b, secret: {secretName: old-secret}},
        {name: c, projected: {sources: [{configMap: {name: old-map}}, {secret: {name: old-secret}}]}}]}}`
	object := func(kind, name, spec string) string {
		return fmt.Sprintf("---\napiVersion: temporal.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name,
			spec)
	}
	worker := func(name, ref, pods string) string {
		return object("WorkerDeployment", name, pods+", workerOptions: {temporalNamespace: a, connectionRef: "+ref+`},
  configuration: [{kind: ConfigMap, name: old-map, policy: Versioned},
    {kind: Secret, name: old-secret, policy: Restart}],
  rollout: {strategy: AllAtOnce, gate: {workflowType: A, inputFrom: {configMapKeyRef: {name: old-map, key: a}}}}`)
	}
	for name, text := range map[string]string{
		"kustomization.yaml": `{namePrefix: new-, resources: [all.yaml], components: [rollcall],
configMapGenerator: [{name: old-map, literals: [a=b]}], secretGenerator: [{name: old-secret, literals: [a=b]}],
images: [{name: orders, newTag: v2}]}`,
		"all.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: old-account}\n" +
			object("Connection", "old-connection", `hostPort: "a:1", apiKeySecretRef: {name: old-secret, key: a},
  tls: {caCertSecretRef: {name: old-secret}}, workers: {mutualTLSSecretRef: {name: old-secret}}`) +
			object("ClusterConnection", "old-shared", `hostPort: "a:1", mutualTLSSecretRef: {name: old-secret}`) +
			worker("old-a", "{name: old-connection}", "template: "+pod) +
			worker("old-b", "{objectRef: {kind: ClusterConnection, name: old-shared}}", "deployment: {template: "+pod+"}") +
			worker("old-c", "{name: old-connection}", "workerGroups: [{name: g, deployment: {template: "+pod+"}}],\n"+
				"  dependsOn: [{apiVersion: temporal.io/v1alpha1, kind: WorkerDeployment, name: old-a}]") +
			object("WorkerResourceTemplate", "scaler", "workerDeploymentRef: {name: old-a}, template: "+hpaTemplate),
	} {
		equal(t, "the error", os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600), nil)
	}
	component := os.DirFS(filepath.Join(local.Programs.Root, "config", "kustomize"))
	equal(t, "the error", os.CopyFS(filepath.Join(dir, "rollcall"), component), nil)
	built := must(local.Kubectl(t.Context(), "", "kustomize", dir))(t)
	if strings.Contains(built, " old-") || strings.Contains(built, "orders:v1") ||
		!strings.Contains(built, "new-old-map-") {
		t.Errorf("something was not renamed:\n%s", built)
	}
	plans := must(local.Rollcall(t.Context(), built, "plan", "--offline", "-f", "-"))(t)
	equal(t, "valid manifests", strings.Count(plans, "The manifest is valid"), 3)
}
