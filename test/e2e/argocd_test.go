package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

var healthScripts = sync.OnceValues(func() (map[string]string, error) {
	var patch struct{ Data map[string]string }
	file, err := os.ReadFile(filepath.Join(local.Programs.Root, "config", "argocd", "health.yaml"))
	if err == nil {
		err = yaml.Unmarshal(file, &patch)
	}
	return patch.Data, err
})

// argoHealth runs the health script for an object in the Lua interpreter that Argo CD uses. Only Lua's base
// library is loaded.
func argoHealth(stored []byte) (health, message, kind string, err error) {
	var object unstructured.Unstructured
	scripts, err := healthScripts()
	if err == nil {
		err = object.UnmarshalJSON(stored)
	}
	if err != nil {
		return "", "", "", err
	}
	interpreter := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer interpreter.Close()
	lua.OpenBase(interpreter)
	interpreter.SetGlobal("obj", toLua(interpreter, object.Object))
	key := "resource.customizations.health." + object.GroupVersionKind().Group + "_" + object.GetKind()
	err = interpreter.DoString(scripts[key])
	field := func(name string) string { return interpreter.GetField(interpreter.Get(-1), name).String() }
	return field("status"), field("message"), object.GetKind(), err
}

func toLua(interpreter *lua.LState, value any) lua.LValue {
	table := interpreter.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			table.RawSetString(key, toLua(interpreter, inner))
		}
	case []any:
		for _, inner := range value {
			table.Append(toLua(interpreter, inner))
		}
	case int64:
		return lua.LNumber(value)
	default:
		return lua.LString(fmt.Sprint(value))
	}
	return table
}

// checkArgoHealth checks the result of the health script. It runs on every status that a controller writes in
// any test.
func checkArgoHealth(stored []byte) error {
	got, message, kind, err := argoHealth(stored)
	var shown struct {
		Status struct {
			Conditions []metav1.Condition
			Problems   []v1alpha1.Problem
		}
	}
	if err := errors.Join(err, json.Unmarshal(stored, &shown)); err != nil {
		return err
	}
	s := status{v1alpha1.WorkerDeploymentStatus{Conditions: shown.Status.Conditions}}
	is := func(conditionType v1alpha1.ConditionType) metav1.ConditionStatus {
		return s.condition(conditionType).Status
	}
	want := "Progressing"
	switch own := kind == "ControllerStatus"; {
	case own && (is("Available") == "False" || is("Degraded") == "True"), is("Stalled") == "True", s.shows(noPollers):
		want = "Degraded"
	case own && is("Available") == "True" && is("Progressing") != "True", is("Ready") == "True":
		want = "Healthy"
	case s.shows(notReady(v1alpha1.ReasonPaused)), s.shows(notReady(v1alpha1.ReasonWaitingForApproval)):
		want = "Suspended"
	case kind != "WorkerDeployment" && is("Ready") == "False" &&
		!s.shows(notReady(v1alpha1.ReasonWorkerGroupNotFound)) && !s.shows(notReady(v1alpha1.ReasonEndpointInvalid)) &&
		!s.shows(notReady(v1alpha1.ReasonWorkerDeploymentNotFound)) && !s.shows(notReady(v1alpha1.ReasonAuthSecretInvalid)):
		want = "Degraded"
	}
	if got != want {
		return fmt.Errorf("the script for Argo CD gives %s, not %s", got, want)
	}
	for _, p := range shown.Status.Problems {
		if slices.Contains(state.HealthReasons, p.Reason) && !strings.Contains(message, string(p.Reason)+": ") {
			return fmt.Errorf("the script for Argo CD does not show %s: %s", p.Reason, message)
		}
	}
	return nil
}

func TestArgoCDReportsProgressingUntilTheControllerHasSeenTheObject(t *testing.T) {
	w := newWorld(t, alone)
	f, _ := w.running()
	health := func(object string) string {
		stored := []byte(w.kubectl("", "get", object, "-o", "json"))
		health, _, _, err := argoHealth(stored)
		w.check(err)
		return fmt.Sprint(health, " ", must(computeKstatus(stored))(t))
	}
	equal(t, "a finished rollout", health("wd/orders"), "Healthy "+string(kstatus.CurrentStatus))
	w.killController()
	f.write(image("v2"))
	w.apply("unseen")
	w.create(&v1alpha1.Connection{
		ObjectMeta: w.meta("unseen"), Spec: v1alpha1.ConnectionSpec{HostPort: w.temporal.Address},
	})
	w.create(&v1alpha1.ClusterConnection{
		ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Spec: v1alpha1.ConnectionSpec{HostPort: w.temporal.Address},
	})
	for _, object := range []string{"wd/orders", "wd/unseen", "connection/unseen"} {
		equal(t, object, health(object), "Progressing InProgress")
	}
	equal(t, "a ClusterConnection", health("clusterconnection/"+w.namespace), "Healthy Current")
	w.startController()
	f.await(ready)
}

func TestArgoCDReadsTheValueOfStalled(t *testing.T) {
	for value, want := range map[string]string{"True": "Degraded", "False": "Progressing", "Unknown": "Progressing"} {
		got, _, _, err := argoHealth(fmt.Appendf(nil, `{"apiVersion": "temporal.io/v1alpha1", "kind": "WorkerDeployment",
"metadata": {"generation": 1}, "status": {"observedGeneration": 1,
"conditions": [{"type": "Ready", "status": "False"}, {"type": "Stalled", "status": %q}]}}`, value))
		equal(t, "the health with Stalled="+value, must(got, err)(t), want)
	}
}

// Argo CD compares a list that is replaced as a whole, such as resourceRules, with its stored value.
func TestAdmissionPoliciesAreStoredAsTheyAreWritten(t *testing.T) {
	specs := func(dryRun string) string {
		manifests := must(local.Kubectl(t.Context(), "", "create", "--dry-run=client", "-o", "yaml", "-Rf",
			"config/policy"))(t)
		renamed := strings.ReplaceAll(manifests, "  name: rollcall-", "  name: copy-")
		return must(local.Kubectl(t.Context(), renamed, "create", "--dry-run="+dryRun, "-o", "jsonpath={.spec}", "-f",
			"-"))(t)
	}
	written := specs("client")
	equal(t, "policies", strings.Count(written, "matchConstraints"), 5)
	equal(t, "the stored specs", specs("server"), written)
}
