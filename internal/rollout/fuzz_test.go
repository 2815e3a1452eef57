package rollout_test

import (
	"encoding/json"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// runReconciles takes a snapshot through the pure part of the loop. The fuzzer itself finds a panic or a hang.
func runReconciles(t *testing.T, s *state.Snapshot) {
	for range 2 {
		plan.Apply(s, Succeed(rollout.Decide(s).Actions))
		s.StoredStatus = report.Status(s.StoredStatus, report.Input{Snapshot: s, Plan: rollout.Decide(s)})
		if err := report.Conditions.Check(s.StoredStatus.Conditions, s.Spec.Generation); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzSpec(f *testing.F) {
	for _, quantity := range []string{`"500m"`, `"1e-2000000000"`, `1e99`, `"1e1.5"`} {
		pod := `{"spec":{"containers":[{"name":"w","image":"orders:v2","resources":{"limits":{"cpu":` + quantity +
			`}}}],"volumes":[{"name":"v","emptyDir":{"sizeLimit":"1Gi"}}]}}`
		rest := `,"workerOptions":{"connectionRef":{"name":"temporal"},"temporalNamespace":"default",
"ignoreTaskQueues":["a*b"]},"sunset":{"deleteDelay":"7d1h"},
"rollout":{"strategy":"Progressive","steps":[{"rampPercentage":5,"pauseDuration":"1m"}],
"analysis":{"ignoreWorkflowTypes":["A"]},"gate":{"workflowType":"G","timeout":"5m","input":{"a":1}}}}`
		f.Add([]byte(`{"replicas":2,"template":` + pod + rest))
		f.Add([]byte(`{"workerGroups":[{"name":"gpu","deployment":{"strategy":{"rollingUpdate":{"maxSurge":"5%"}},
"template":` + pod + `}}]` + rest))
	}
	f.Fuzz(func(t *testing.T, spec []byte) {
		s := NewScene()
		s.V("v2").Ramps(25, 0)
		s.StoredStatus = s.ReportStatus(v1alpha1.WorkerDeploymentStatus{})
		s.Target, s.Spec = "",
			state.ParseStoredSpec(metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "uid", Generation: 2}, spec)
		s.ResolveTarget()
		runReconciles(t, s.Snapshot)
	})
}

func FuzzRevisionAndRequest(f *testing.F) {
	data, err := json.Marshal(revision.Data{Deployments: []*appsv1.Deployment{NewScene().V("v2").Groups[0].LastSeen()}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"connection":{"name":"temporal"},"steering":{"aborted":true,"rollbackTo":"v1"},"replicas":{"":3}}`, data,
		uint8(0), "v2 at=1")
	f.Add(`{"verdict":{"message":"Bad.","counts":{}},"gates":[{"queue":"orders","status":"Failed"}],
"windows":[{"share":5,"since":"2026-01-05T11:00:00.000000Z"}]}`, data, uint8(5), "v2 to=v1")
	f.Add(`{"steering":{"promotion":{"from":25}}`,
		[]byte(`{"deployments":[null,{"spec":{"template":{"spec":{"overhead":{"cpu":"1e-2000000000"}}}}}]}`), uint8(2),
		"v2 full")
	f.Fuzz(func(t *testing.T, record string, data []byte, verb uint8, request string) {
		s := NewScene()
		s.Counted(0, 0)
		s.Spec.CustomBuildID = "v2"
		// With a status from the first release, a revision is decoded before we know that it is ours.
		s.StoredStatus.TargetVersion = &v1alpha1.TargetVersion{Version: v1alpha1.Version{BuildID: "v2", Image: "orders:1"}}
		s.V("v2").Groups = nil
		revision.Load(s.Snapshot, revision.Group([]appsv1.ControllerRevision{{
			ObjectMeta: metav1.ObjectMeta{
				Labels: s.Spec.Worker.Selector("v2", ""), Annotations: map[string]string{workload.AnnotationRecord: record},
			},
			Data: runtime.RawExtension{Raw: data},
		}}), nil)
		s.ResolveTarget()
		s.Asks(steering.Verbs[int(verb)%len(steering.Verbs)].Name, request)
		runReconciles(t, s.Snapshot)
	})
}
