package e2e

import (
	"errors"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/test/intercept"
)

// rollcall runs a command as the administrator, and returns all that it printed and its exit code.
func (w *world) rollcall(stdin string, args ...string) (output string, code int) {
	w.Helper()
	output, err := w.cluster.Rollcall(w.ctx, stdin, append(args, "--namespace="+w.namespace)...)
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		_, stderr, _ := strings.Cut(err.Error(), ended.Error()+": ")
		return output + stderr, ended.ExitCode()
	}
	w.check(err)
	return output, 0
}

// expectCLI runs a rollcall command. It checks the exit code, and that the output contains all parts. Line
// wrapping in the output is ignored.
func (w *world) expectCLI(code int, command string, parts ...string) string {
	w.Helper()
	output, got := w.rollcall("", strings.Fields(command)...)
	if got != code {
		w.Fatalf("rollcall %s exits with %d, want %d:\n%s", command, got, code, output)
	}
	w.contains(strings.Join(strings.Fields(output), " "), parts...)
	return output
}

// expectWhy runs "rollcall why". It checks that the output suggests the command next, that the first three
// lines contain all parts, and that the output fits in 80 columns.
func (f *fixture) expectWhy(next string, parts ...string) {
	f.Helper()
	lines := strings.Split(f.expectCLI(0, "why "+f.id.Name, next), "\n")
	f.contains(strings.Join(strings.Fields(strings.Join(lines[:3], " ")), " "), parts...)
	for _, line := range lines {
		// A command's argument cannot be wrapped, so such a line may be wider.
		if utf8.RuneCountInString(line) > 80 && !strings.HasPrefix(line, "    --") {
			f.Errorf("a line is too wide: %s", line)
		}
	}
}

func TestWhyNamesTheRootCause(t *testing.T) {
	w := newWorld(t, alone)
	unconnected := w.apply("unconnected", connection("nowhere"))
	unpulled := w.apply("unpulled", image("v1-unpullable"), deadline(1))
	silent, gated := w.apply("silent", image("v1-silent")), w.apply("gated", image("v1-gatefails"), gate(""))
	waiting := w.apply("waiting", replicas(0), dependsOn("batch/v1", "Job", "migrate"))
	chained := w.apply("chained", replicas(0), dependsOn("temporal.io/v1alpha1", "WorkerDeployment", "unpulled"))

	unconnected.await(notReady(v1alpha1.ReasonConnectionNotFound))
	unconnected.expectWhy("kubectl get connections", `Connection "nowhere" does not exist`)
	unpulled.await(stalled(v1alpha1.ReasonProgressDeadlineExceeded), messageHas("cannot pull"))
	unpulled.expectWhy("kubectl describe pod", "cannot pull example.test/orders:v1-unpullable")
	chained.await(messageHas("unpulled"))
	chained.expectWhy("kubectl describe pod", `"unpulled"`, "cannot pull")
	silent.await(messageHas("no poll"))
	silent.expectWhy("rollcall logs silent", "has ready pods, but Temporal has seen no poll")
	gated.await(stalled(v1alpha1.ReasonGateWorkflowFailed))
	gated.expectWhy("temporal workflow show", "The gate", "the test order came to the wrong total")
	waiting.await(messageHas("migrate"))
	waiting.expectWhy("kubectl describe job.batch migrate", `Job "migrate" does not exist`)

	f, v1 := w.running()
	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	f.await(predicate{
		"what keeps v1", func(s status) bool { return strings.Contains(s.version(v1).KeptBy, pinned.GetID()) },
	})
	w.expectCLI(0, "why orders", "orders: Ready", v1+" is kept by open pinned workflows")
	lines := strings.Split(w.expectCLI(0, "list", "GateWorkflowFailed"), "\n")
	w.contains(lines[1]+lines[2], "gated", "unpulled")
	w.contains(lines[7], "orders", "Ready", v2)

	f.setManager("a-person")
	f.write(image("v3"))
	f.await(stalled(v1alpha1.ReasonManagedElsewhere))
	f.expectWhy("manager-identity unset", `managed by "a-person"`)
	f.setManager("")
	f.await(ready)
	w.kubectl("", "delete", "wd/orders", "--wait=false")
	f.await(notReady(v1alpha1.ReasonDeleting), messageHas(pinned.GetID()))
	f.expectWhy(`"deletionPolicy":"Force"`, "Deleting", v1+" is kept by open pinned workflows")

	w.killController()
	w.eventually("the Lease to expire", func() bool {
		output, _ := w.rollcall("", "why", "gated")
		return strings.Contains(output, "NoController")
	})
	gated.expectWhy("rollcall doctor", "No controller is running")
	w.startController()
}

// user creates a ServiceAccount that has only these verbs on WorkerDeployments, and returns its --kubeconfig
// flag.
func (w *world) user(verbs string) string {
	w.Helper()
	name := strings.ReplaceAll(verbs, ",", "-")
	w.kubectl("", "create", "serviceaccount", name)
	w.kubectl("", "create", "role", name, "--verb="+verbs, "--resource=workerdeployments.temporal.io")
	w.kubectl("", "create", "rolebinding", name, "--role="+name, "--serviceaccount="+w.namespace+":"+name)
	return w.kubeconfig(must(local.As(w.ctx, w.namespace, name))(w))
}

func (w *world) kubeconfig(config *rest.Config) (flag string) {
	path := filepath.Join(w.TempDir(), "kubeconfig")
	w.check(cluster.WriteKubeconfig(path, config))
	return " --kubeconfig=" + path
}

func TestStatusCommandExitCodes(t *testing.T) {
	w := newWorld(t, alone)
	f, _ := w.running(gate(""))
	w.expectCLI(0, "status wd/orders", "Ready")
	w.expectCLI(2, "status ordres", `did you mean "orders"?`)
	w.expectCLI(2, "status orders --until=done", "--until")
	w.expectCLI(2, "status orders"+w.user("list"), "forbidden")

	// With the controller stopped, the status still shows the success of the previous release.
	w.killController()
	f.write(image("v2"))
	stale := w.expectCLI(3, "status orders --timeout=2s", "has not seen generation 2")
	if strings.Contains(stale, "Ready") {
		t.Errorf("the output reports the previous release as Ready:\n%s", stale)
	}

	proxy := must(intercept.NewKubernetes(local.Config))(t)
	defer proxy.Close()
	var watches atomic.Int32
	proxy.OnWatch.Store(new(func(string, string) { watches.Add(1) }))
	var waiting sync.WaitGroup
	var output string
	var code int
	viaProxy := strings.TrimSpace(w.kubeconfig(proxy.Config))
	waiting.Go(func() { output, code = w.rollcall("", "status", "orders", "--timeout=3m", viaProxy) })
	for drops := range int32(2) {
		w.eventually("a watch", func() bool { return watches.Load() > drops })
		proxy.Drop()
	}
	w.startController()
	waiting.Wait()
	equal(t, "exit code after dropped watches", code, 0)
	w.contains(output, "Pending", "WaitingForPollers", "Ready: Version v2-")

	f.write(image("v3-gatefails"))
	w.expectCLI(1, "status orders --timeout=90s", "GateWorkflowFailed", "rollcall why orders")
	f.write(image("v4"), steps("1h", 10))
	w.expectCLI(0, "status orders --until=ramping --timeout=90s"+w.user("get"), "10%")
}

func TestCommandsDoNotActOnALaterRelease(t *testing.T) {
	w := newWorld(t, alone)
	f, v1 := w.running(steps("1h", 10))
	v2 := f.edit(image("v2"))
	f.await(ramping(10))

	proxy := must(intercept.NewKubernetes(local.Config))(t)
	defer proxy.Close()
	viaProxy := w.kubeconfig(proxy.Config)
	proxy.OnWatch.Store(new(func(string, string) { f.write(image("v1")) }))
	w.expectCLI(1, "status orders --timeout=3m"+viaProxy, "superseded")
	proxy.OnWatch.Store(nil)
	f.await(ready)
	w.expectCLI(1, "status orders --build "+v2, v1, "not "+v2)
	w.expectCLI(0, "status orders --build "+v1)

	// Somebody applies another release between the command's read and its write.
	f.write(image("v2"))
	f.await(ramping(10))
	var once sync.Once
	proxy.Use(func(r intercept.Request, forward func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if r.IsWrite() {
			once.Do(func() { f.edit(image("v3")) })
		}
		return forward()
	})
	w.expectCLI(1, "promote orders --full"+viaProxy)
	w.expectCLI(1, "promote orders --full --build "+v2, "not "+v2)
	f.await(ramping(10))
	f.stays(ramping(10), notReady(v1alpha1.ReasonRamping))
}

func TestGetHistoryLogsAndRestart(t *testing.T) {
	w := newWorld(t, alone)
	f, v1 := w.running()
	f.pin(v1)
	v2 := f.release(image("v2"))
	v3 := f.edit(image("v3"), steps("1h", 10, 50), gate(""), analysed(v1alpha1.Analysis{}))
	f.await(ramping(10))
	w.expectCLI(0, "get orders", "Ramping", "Gate SmokeTest", "10% for 1h: 59m",
		"90% "+v2, "workflows: NoData, 0/0 bad on "+v3, "pod "+f.pods(v1)[0].Name)
	w.expectCLI(0, "get workerdeployment orders"+w.user("get"), "10% "+v3, "You may not list pods")
	var object v1alpha1.WorkerDeployment
	w.check(yaml.UnmarshalStrict([]byte(w.expectCLI(0, "get orders -o yaml")), &object))
	equal(t, "the printed object", object.Kind+" "+object.Status.TargetVersion.BuildID, "WorkerDeployment "+v3)
	w.expectCLI(0, "history orders", v3+" InProgress", v2+" Completed")
	equal(t, "the output for an empty list", w.expectCLI(0, "list -l no=such"), "")
	w.contains(must(local.Rollcall(w.ctx, "", "__complete", "get", "-n", w.namespace, "wd/or"))(t), "wd/orders\n")

	w.expectCLI(0, "logs orders", "BuildID="+v3)
	w.expectCLI(0, "logs orders --version "+v1+" --tail 100", "BuildID="+v1)
	w.expectCLI(2, "logs orders --version v0", "has no version", v1)

	before := map[string]types.UID{v1: f.pods(v1)[0].UID, v2: f.pods(v2)[0].UID, v3: f.pods(v3)[0].UID}
	w.expectCLI(1, "restart orders --build v0", "has no version")
	w.expectCLI(0, "restart orders -o json --build "+v1, `"deployments": [ "`+f.deployment(v1).Name+`" ]`)
	equal(t, "a restart has waited for the new pod", slices.ContainsFunc(f.pods(v1), func(pod corev1.Pod) bool {
		return pod.UID != before[v1] && isReady(pod)
	}), true)
	equal(t, "the pod of another version", f.pods(v2)[0].UID, before[v2])
	f.await(predicate{"the restart", func(s status) bool { return s.version(v1).RestartedAt != nil }})
	w.expectCLI(0, "history orders", "The pods of "+v1+" were restarted")
	w.expectCLI(0, "status orders --until=ramping -o json", `"kind": "WorkerDeployment"`)
	w.expectCLI(1, "resume orders -o json", `"accepted": false`)

	equal(t, "Deployments restarted", strings.Count(w.expectCLI(0, "restart orders"), "restarted"), 3)
	for build, old := range before {
		w.eventually("a new pod of "+build, func() bool {
			pods := f.pods(build)
			return len(pods) == 1 && pods[0].UID != old
		})
	}
	f.await(ramping(10), available, notDegraded)
	f.stays(ramping(10))
	equal(t, "versions", f.status().VersionCount, 3)
}

func TestPlanSaysWhatApplyingWouldDo(t *testing.T) {
	w := newWorld(t, alone)
	plan := func(changes []change, parts ...string) (build string) {
		t.Helper()
		object := w.manifest("orders", changes...)
		object.APIVersion, object.Kind = "temporal.io/v1alpha1", "WorkerDeployment"
		output, code := w.rollcall(string(must(yaml.Marshal(object))(t)), "plan", "-f", "-")
		equal(t, "the exit code of "+output, code, 0)
		w.contains(strings.Join(strings.Fields(output), " "), parts...)
		return strings.Fields(output)[2]
	}
	planned := plan(nil, "starts the first version")
	f, v1 := w.running()
	equal(t, "the first build", v1, planned)
	plan(nil, "does nothing")
	plan([]change{replicas(2)}, "replaces no pod", "from 1 to 2")
	next := []change{image("v2"), env("PASSWORD", "hunter2"), steps("1h", 10), gate("")}
	planned = plan(next, "starts a rollout from "+v1, "image: example.test/orders:v1 → example.test/orders:v2",
		"env[1]: added", "Run the gate", "10% of new workflows for 1h")
	equal(t, "the second build", f.edit(next...), planned)
	plan(next, "does nothing")
	plan(append(next, strategy(v1alpha1.StrategyAllAtOnce)), "may move traffic at once")
	plan(nil, "calls the rollout of "+planned+" off")
	f.release(customBuild("fixed"), strategy(v1alpha1.StrategyAllAtOnce))
	plan([]change{customBuild("fixed"), image("v3")}, "changes pods in place", "orders-fixed are replaced")
	f.release(w.groups("flows", "v1", "gpu", "v1-activitiesonly"), customBuild("grouped"))
	plan([]change{w.groups("flows", "v1"), customBuild("grouped")},
		"changes pods in place", "orders-gpu-grouped-", "is deleted")
}
