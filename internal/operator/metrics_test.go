package operator

import (
	"maps"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
)

type statusCollector struct{ object *kube.WorkerDeployment }

func (statusCollector) Describe(chan<- *prometheus.Desc)       {}
func (c statusCollector) Collect(out chan<- prometheus.Metric) { collectStatus(c.object, out) }

// values returns the sum of each metric.
func values(t *testing.T, collector prometheus.Collector) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	sums := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			sums[family.GetName()] += metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return sums
}

func TestGaugesComeFromTheStatus(t *testing.T) {
	unpolled := func(build string, status v1alpha1.VersionStatus) v1alpha1.Version {
		queues := []v1alpha1.TaskQueue{{Name: build, Activity: v1alpha1.PollingNone}}
		return v1alpha1.Version{BuildID: build, Status: status, TaskQueues: queues}
	}
	object := &kube.WorkerDeployment{Status: v1alpha1.WorkerDeploymentStatus{
		TargetVersion: &v1alpha1.TargetVersion{
			Version: unpolled("v2", v1alpha1.VersionRamping), RampPercentage: new(float32(5)),
		},
		DeprecatedVersions: []v1alpha1.DeprecatedVersion{{Version: unpolled("v0", v1alpha1.VersionDrained)}},
		Problems: []v1alpha1.Problem{
			{Reason: v1alpha1.ReasonActivitiesFailing, BuildID: "v2", Count: 300},
			{Reason: v1alpha1.ReasonWorkflowsStuck, BuildID: "v1", Count: 20},
			{Reason: v1alpha1.ReasonWorkflowsStuck, BuildID: "v2", Count: 1},
		},
	}}
	want := map[string]float64{
		"rollcall_versions": 2, "rollcall_ramp_percentage": 5, "rollcall_task_queues_without_pollers": 1,
		"rollcall_problems": 3, "rollcall_stuck_workflows": 21,
	}
	if got := values(t, statusCollector{object}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachRolloutIsCountedOnce(t *testing.T) {
	m, object := NewMetrics(nil, nil), &kube.WorkerDeployment{}
	running := v1alpha1.RolloutRecord{BuildID: "v1", Outcome: v1alpha1.RolloutInProgress}
	object.Status.History = []v1alpha1.RolloutRecord{
		{BuildID: "v1", Outcome: v1alpha1.RolloutCompleted, EndedAt: new(metav1.Now())},
	}
	m.CountRollouts(object, []v1alpha1.RolloutRecord{running})
	m.CountRollouts(object, object.Status.History)
	if got := values(t, m)["rollcall_rollouts_total"]; got != 1 {
		t.Errorf("counted %g rollouts", got)
	}
	if m.Forget(client.ObjectKey{}); values(t, m)["rollcall_rollouts_total"] != 0 {
		t.Error("the counter outlives its object")
	}
}
